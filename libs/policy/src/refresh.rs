//! Whether a session may be refreshed. A `check` request and a real request use the same function.

use std::time::Duration;

use doorkeep_domain::Timestamp;

pub const MAX_ATTEMPTS: usize = 5;
pub const ATTEMPT_WINDOW: Duration = Duration::from_mins(10);

/// Where a session's conversation comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Platform {
    Relay,
    Telegram,
    Slack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Idle,
    InFlight,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct RefreshContext {
    /// The binding of the session with the requested tmux name.
    pub bound_platform: Option<Platform>,
    pub has_slack_respawner: bool,
    pub is_running: bool,
    pub is_refreshing: bool,
    /// When this session's earlier refreshes were accepted, oldest first.
    pub attempts: Vec<Timestamp>,
    /// Its profile, its workspace and the programs that a restart runs all exist.
    pub can_start: bool,
    pub turn: Turn,
    pub force: bool,
    /// The caller is the session, so the turn in flight is the one that made the request.
    pub is_self_request: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotBound,
    SlackRespawnerUnwired,
    NotFound,
    InProgress,
    RateLimited { retry_after: Duration },
    CannotStart,
    Busy { turn_in_flight: bool },
}

impl Refusal {
    /// instar's spelling, which its hooks match on. Only `cannot_start` is ours.
    pub fn get_code(self) -> &'static str {
        match self {
            Self::NotBound => "not_telegram_bound",
            Self::SlackRespawnerUnwired => "slack_respawner_unwired",
            Self::NotFound => "session_not_found",
            Self::InProgress => "refresh_in_progress",
            Self::RateLimited { .. } => "rate_limited",
            Self::CannotStart => "cannot_start",
            Self::Busy { .. } => "session-busy",
        }
    }
}

pub fn authorize_refresh(context: &RefreshContext, now: Timestamp) -> Result<(), Refusal> {
    let platform = context.bound_platform.ok_or(Refusal::NotBound)?;
    if platform == Platform::Slack && !context.has_slack_respawner {
        return Err(Refusal::SlackRespawnerUnwired);
    }
    if !context.is_running && !context.is_refreshing {
        return Err(Refusal::NotFound);
    }
    if context.is_refreshing {
        return Err(Refusal::InProgress);
    }
    if let Some(&oldest) = context.attempts.iter().rev().nth(MAX_ATTEMPTS - 1)
        && oldest + ATTEMPT_WINDOW > now
    {
        return Err(Refusal::RateLimited { retry_after: (oldest + ATTEMPT_WINDOW).duration_since(now) });
    }
    if !context.can_start {
        return Err(Refusal::CannotStart);
    }
    if context.turn != Turn::Idle && !context.force && !context.is_self_request {
        return Err(Refusal::Busy { turn_in_flight: context.turn == Turn::InFlight });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use doorkeep_domain::MINUTE;

    use super::*;

    const NOW: Timestamp = Timestamp::from_millis(60_000);

    fn create_context_with_every_refusal() -> RefreshContext {
        RefreshContext {
            bound_platform: None,
            has_slack_respawner: false,
            is_running: false,
            is_refreshing: false,
            attempts: [0, 1, 2, 3, 4].map(Timestamp::from_millis).into(),
            can_start: false,
            turn: Turn::InFlight,
            force: false,
            is_self_request: false,
        }
    }

    #[test]
    fn refusals_come_in_order_and_force_overrides_only_the_last() {
        type Repair = fn(&mut RefreshContext);
        let repairs: [(&str, Repair); 7] = [
            ("not_telegram_bound", |context| context.bound_platform = Some(Platform::Slack)),
            ("slack_respawner_unwired", |context| context.has_slack_respawner = true),
            ("session_not_found", |context| context.is_refreshing = true),
            ("refresh_in_progress", |context| (context.is_running, context.is_refreshing) = (true, false)),
            ("rate_limited", |context| context.attempts.truncate(4)),
            ("cannot_start", |context| context.can_start = true),
            ("session-busy", |context| context.turn = Turn::Idle),
        ];
        let mut context = create_context_with_every_refusal();
        for (code, repair) in repairs {
            assert_eq!(authorize_refresh(&context, NOW).unwrap_err().get_code(), code);
            let forced = authorize_refresh(&RefreshContext { force: true, ..context.clone() }, NOW);
            assert_eq!(forced.is_ok(), code == "session-busy");
            repair(&mut context);
        }
        assert_eq!(authorize_refresh(&context, NOW), Ok(()));
    }

    #[test]
    fn the_budget_returns_when_the_oldest_attempt_leaves_the_window() {
        let context = RefreshContext {
            bound_platform: Some(Platform::Relay),
            is_running: true,
            can_start: true,
            is_self_request: true,
            ..create_context_with_every_refusal()
        };
        assert_eq!(
            authorize_refresh(&context, Timestamp::EPOCH + 9 * MINUTE),
            Err(Refusal::RateLimited { retry_after: MINUTE })
        );
        assert_eq!(authorize_refresh(&context, Timestamp::EPOCH + 10 * MINUTE), Ok(()));
    }
}
