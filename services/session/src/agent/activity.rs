//! Classifying a program's activity from its supervisor's state, its hooks and its screen.

use std::time::Duration;

use doorkeep_domain::Timestamp;
use doorkeep_policy::refresh::Turn;
use doorkeep_supervisor::SupervisorState;

use super::hook_state::{HookState, Phase};
use crate::settings::{Hooks, LaunchProfile, Pattern};

/// Without a `ready` pattern, a program that has not enabled bracketed paste is ready after this uptime.
const ASSUME_READY_DELAY: Duration = Duration::from_secs(1);
/// No hook reports an interrupted turn, and not every failed one. A screen that has not changed for this
/// long, and does not match `busy`, overrides the hooks.
const OUTPUT_IDLE_TIMEOUT: Duration = Duration::from_secs(3);
/// A hook can report a prompt this long before the supervisor detects that it was read.
const HOOK_TIME_TOLERANCE: Duration = Duration::from_millis(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Neither ready nor busy: it is starting, or its screen matches no pattern of the profile.
    NotReady,
    Dialog,
    Busy,
    /// It has just read a prompt, and may report that it is busy within `remaining`.
    Settling {
        remaining: Duration,
    },
    /// A user has typed a line and not submitted it.
    Draft,
    Idle,
}

pub struct Observation {
    pub activity: Activity,
    pub supervisor: SupervisorState,
    /// `None` if the profile has no hooks.
    pub hook_state: Option<HookState>,
    /// The profile has a `busy` pattern or hooks.
    pub can_detect_turns: bool,
}

impl Observation {
    pub fn get_turn(&self) -> Turn {
        match self.activity {
            Activity::Busy | Activity::Settling { .. } => Turn::InFlight,
            Activity::Idle | Activity::Draft if self.can_detect_turns => Turn::Idle,
            _ => Turn::Unknown,
        }
    }

    /// Whether stopping the program is known to interrupt neither a turn nor a user.
    pub fn is_known_idle(&self) -> bool {
        self.activity == Activity::Idle && self.can_detect_turns
    }

    pub fn get_idle_time(&self) -> Duration {
        match self.get_turn() {
            Turn::InFlight => Duration::ZERO,
            Turn::Idle => self.supervisor.since_input,
            Turn::Unknown => self.supervisor.since_input.min(self.supervisor.since_output),
        }
    }
}

pub fn classify_activity(
    profile: &LaunchProfile,
    supervisor: &SupervisorState,
    hook_state: Option<&HookState>,
    screen: &str,
    now: Timestamp,
) -> Activity {
    let match_screen = |pattern: &Option<Pattern>| pattern.as_ref().map(|pattern| pattern.is_match(screen));
    let has_started = profile.hooks != Hooks::All || hook_state.is_some_and(|hooks| hooks.has_started);
    let is_assumed_ready = supervisor.accepts_bracketed_paste || supervisor.uptime >= ASSUME_READY_DELAY;
    let is_ready = has_started && match_screen(&profile.ready).unwrap_or(is_assumed_ready);
    let phase = match (hook_state, match_screen(&profile.busy)) {
        (None, Some(true)) => Phase::InTurn,
        (None, _) => Phase::Idle,
        (Some(_), Some(false)) if is_ready && supervisor.since_output > OUTPUT_IDLE_TIMEOUT => Phase::Idle,
        // The screen shows that the dialog has been answered.
        (Some(hooks), Some(true)) if hooks.phase == Phase::Dialog => Phase::InTurn,
        (Some(hooks), _) => hooks.phase,
    };
    let since_unreported_submit = supervisor.since_submit.filter(|&elapsed| {
        hook_state.is_none_or(|hooks| hooks.prompted_at < Some(now - (elapsed + HOOK_TIME_TOLERANCE)))
    });
    if supervisor.is_terminating {
        Activity::NotReady
    } else if phase == Phase::Dialog || match_screen(&profile.dialog) == Some(true) {
        Activity::Dialog
    } else if phase == Phase::InTurn {
        Activity::Busy
    } else if !is_ready {
        Activity::NotReady
    } else if supervisor.has_unread_input {
        Activity::Busy
    } else if let Some(remaining) =
        since_unreported_submit.and_then(|elapsed| profile.settle.checked_sub(elapsed))
    {
        Activity::Settling { remaining }
    } else if supervisor.has_draft {
        Activity::Draft
    } else {
        Activity::Idle
    }
}

#[cfg(test)]
mod tests {
    use Activity::{Busy, Dialog, Draft, Idle, NotReady, Settling};

    use super::*;

    const NOW: Timestamp = Timestamp::from_millis(100_000);
    const PATTERNS: &str = "ready = 'READY'\nbusy = 'WORKING'\ndialog = 'Proceed'\nsettle = '2s'";
    const SECOND: Duration = Duration::from_secs(1);

    type Setup = fn(&mut SupervisorState, &mut HookState);

    #[track_caller]
    fn assert_activities(profile_keys: &str, cases: &[(&str, Setup, Activity)]) {
        let profile: LaunchProfile = toml::from_str(&format!("command = ['agent']\n{profile_keys}")).unwrap();
        for (index, &(screen, setup, expected)) in cases.iter().enumerate() {
            let mut supervisor = SupervisorState::default();
            let mut hook_state = HookState { has_started: true, ..HookState::default() };
            setup(&mut supervisor, &mut hook_state);
            let hook_state = profile.has_hooks().then_some(&hook_state);
            assert_eq!(
                classify_activity(&profile, &supervisor, hook_state, screen, NOW),
                expected,
                "case {index}"
            );
        }
    }

    #[test]
    fn screen_patterns_and_supervisor_state_apply_in_priority_order() {
        assert_activities(
            PATTERNS,
            &[
                ("", |_, _| (), NotReady),
                ("", |state, _| state.accepts_bracketed_paste = true, NotReady),
                ("", |state, _| state.has_unread_input = true, NotReady),
                ("READY", |_, _| (), Idle),
                ("WORKING", |_, _| (), Busy),
                ("READY WORKING Proceed", |_, _| (), Dialog),
                ("READY Proceed", |state, _| state.is_terminating = true, NotReady),
                ("READY", |state, _| state.has_draft = true, Draft),
                ("READY", |state, _| (state.has_draft, state.has_unread_input) = (true, true), Busy),
                ("READY", |state, _| state.since_submit = Some(SECOND), Settling { remaining: SECOND }),
                ("READY", |state, _| state.since_submit = Some(3 * SECOND), Idle),
            ],
        );
    }

    #[test]
    fn without_patterns_bracketed_paste_or_uptime_means_ready() {
        assert_activities(
            "",
            &[
                ("", |_, _| (), NotReady),
                ("", |state, _| state.accepts_bracketed_paste = true, Idle),
                ("", |state, _| state.uptime = ASSUME_READY_DELAY, Idle),
            ],
        );
    }

    #[test]
    fn hooks_decide_unless_the_screen_contradicts_them() {
        assert_activities(
            &format!("{PATTERNS}\nhooks = 'all'"),
            &[
                ("READY", |_, hooks| hooks.has_started = false, NotReady),
                ("READY WORKING", |_, _| (), Idle),
                ("READY", |_, hooks| hooks.phase = Phase::Failed, Idle),
                ("READY", |_, hooks| hooks.phase = Phase::InTurn, Busy),
                ("READY", |_, hooks| hooks.phase = Phase::Dialog, Dialog),
                ("WORKING", |_, hooks| hooks.phase = Phase::Dialog, Busy),
                (
                    "READY",
                    |state, hooks| (state.since_output, hooks.phase) = (4 * SECOND, Phase::InTurn),
                    Idle,
                ),
                ("", |state, hooks| (state.since_output, hooks.phase) = (4 * SECOND, Phase::InTurn), Busy),
                (
                    "READY",
                    |state, hooks| {
                        (state.since_submit, hooks.prompted_at) = (Some(SECOND), Some(NOW - 2 * SECOND))
                    },
                    Settling { remaining: SECOND },
                ),
                (
                    "READY",
                    |state, hooks| {
                        state.since_submit = Some(SECOND);
                        hooks.prompted_at = Some(NOW - SECOND - HOOK_TIME_TOLERANCE);
                    },
                    Idle,
                ),
            ],
        );
    }
}
