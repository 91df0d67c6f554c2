//! Accepting or refusing refreshes. Every refusal happens before the response.

use std::time::Duration;

use doorkeep_policy::refresh::{Refusal, Turn};
use doorkeep_text::truncate_text;
use doorkeep_tmux::Name;

use super::registry::SessionManager;
use crate::{
    actor::{Command, RESTART_DELAY},
    context::ServiceContext,
    error::{ArgumentError, RefreshRefusal, Result, SessionError},
    model::{
        cause::Cause,
        refresh::{RefreshRecord, RefreshRequest},
    },
    store::{RefreshConditions, refreshes, sessions},
};

/// Replaces [`RESTART_DELAY`] when the caller is, or may be, the session.
const SELF_RESTART_DELAY: Duration = Duration::from_millis(500);
/// The time between two restarts of `RestartAll`.
const RESTART_INTERVAL: Duration = Duration::from_millis(500);
/// How long to wait for a start to end, after which the turn counts as unknown.
const IDLE_WAIT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_REASON_CHARS: usize = 1000;
const MAX_FOLLOW_UP_CHARS: usize = 500_000;
const MAX_QUOTED_NAME_CHARS: usize = 200;

pub enum RestartOutcome {
    Accepted { refresh_id: String },
    Excluded,
    Failed(SessionError),
}

/// Returns the stored refresh, or `None` for a check. `caller` is the tmux name of a calling session.
pub async fn refresh_session(
    manager: &SessionManager,
    request: RefreshRequest,
    caller: Option<&Name>,
) -> Result<Option<RefreshRecord>> {
    if request.tmux_name.is_empty() {
        return Err(ArgumentError::Missing.in_field("tmux_session"));
    }
    ensure_own_session(caller, &request.tmux_name)?;
    validate_lengths(&request)?;
    let delay = if caller.is_some() { SELF_RESTART_DELAY } else { RESTART_DELAY };
    let request = RefreshRequest { is_self_request: caller.is_some(), ..request };
    match accept_refresh(manager, request, delay).await? {
        Some(id) => get_refresh(&manager.context, &id, false, caller).await.map(Some),
        None => Ok(None),
    }
}

/// Applies `template` to every active session except `excluded_name`.
pub async fn restart_all(
    manager: &SessionManager,
    template: RefreshRequest,
    excluded_name: &str,
) -> Result<Vec<(Name, RestartOutcome)>> {
    validate_lengths(&template)?;
    validate_excluded_name(&manager.context, excluded_name).await?;
    // The caller may be one of the sessions, and gets no response until all have been handled.
    let _barrier = manager.context.restart_barrier.begin_work();
    let (mut outcomes, mut delay) = (Vec::new(), SELF_RESTART_DELAY);
    for record in manager.context.store.run_query(sessions::list_active).await? {
        let request = RefreshRequest { tmux_name: record.tmux_name.to_string(), ..template.clone() };
        let outcome = if request.tmux_name == excluded_name {
            RestartOutcome::Excluded
        } else {
            let result = accept_refresh(manager, request, delay).await.inspect(|_| delay += RESTART_INTERVAL);
            result.map_or_else(RestartOutcome::Failed, |id| RestartOutcome::Accepted {
                refresh_id: id.unwrap_or_default(),
            })
        };
        outcomes.push((record.tmux_name, outcome));
    }
    Ok(outcomes)
}

/// With `should_wait`, returns only once the refresh has ended.
pub async fn get_refresh(
    context: &ServiceContext,
    id: &str,
    should_wait: bool,
    caller: Option<&Name>,
) -> Result<RefreshRecord> {
    let mut completions = context.refresh_completed.subscribe();
    loop {
        let id = id.to_owned();
        let refresh = context.store.run_query(move |db| refreshes::find_refresh(db, &id)).await?;
        let refresh = refresh.ok_or(SessionError::RefreshNotFound)?;
        ensure_own_session(caller, &refresh.tmux_name)?;
        if !should_wait || refresh.finished_at.is_some() || completions.changed().await.is_err() {
            return Ok(refresh);
        }
    }
}

async fn accept_refresh(
    manager: &SessionManager,
    request: RefreshRequest,
    delay: Duration,
) -> Result<Option<String>> {
    let (context, name) = (&manager.context, request.tmux_name.clone());
    let lookup_name = name.clone();
    let Some(record) =
        context.store.run_query(move |db| sessions::find_by_tmux_name(db, &lookup_name)).await?
    else {
        return Err(create_refusal(context, Refusal::NotBound, name, None).await?);
    };
    // Every refusal except that for a turn in flight is decided without waiting for the actor.
    let restart_error = context.find_restart_error(&record).await;
    let conditions = RefreshConditions {
        has_slack_respawner: context.settings.respawners.slack.is_some(),
        can_start: restart_error.is_none(),
        turn: Turn::Idle,
    };
    if let Err(refusal) = context.store.try_accept_refresh(record.id, &request, conditions, None).await? {
        return Err(create_refusal(context, refusal, name, restart_error).await?);
    }
    // The peer could dictate the prompt, which would return as the operator's, exempt from the turn limits.
    if request.is_self_request && record.thread.is_some() && !request.follow_up_prompt.is_empty() {
        return Err(ArgumentError::SetByPeerSession.in_field("follow_up_prompt"));
    }
    // A session's own turn is ignored, so its check is complete. No limit applies to checks, and in the
    // actor's queue they would delay a stop.
    if request.is_self_request && request.is_check {
        return Ok(None);
    }
    manager.wait_until_idle(record.id, IDLE_WAIT_TIMEOUT).await;
    match manager.send_command(record.id, |reply| Command::Refresh { request, delay, reply }).await? {
        Ok(refresh_id) => Ok(refresh_id),
        Err(refusal) => Err(create_refusal(context, refusal, name, None).await?),
    }
}

async fn create_refusal(
    context: &ServiceContext,
    refusal: Refusal,
    name: String,
    restart_error: Option<Cause>,
) -> Result<SessionError> {
    let requested_name = truncate_text(&name, MAX_QUOTED_NAME_CHARS).into();
    let display_name_match =
        context.store.run_query(move |db| sessions::find_display_name_match(db, &name)).await?;
    let refusal = RefreshRefusal { refusal, requested_name, display_name_match, restart_error };
    Ok(SessionError::RefreshRefused(refusal.into()))
}

/// A session may act on no other session.
fn ensure_own_session(caller: Option<&Name>, tmux_name: &str) -> Result<()> {
    caller.is_none_or(|caller| caller.as_str() == tmux_name).ok_or(SessionError::NotOwnSession)
}

/// A mistyped name would restart the session that was to be excluded.
async fn validate_excluded_name(context: &ServiceContext, name: &str) -> Result<()> {
    let name = name.to_owned();
    let error = context.store.run_query(move |db| {
        if name.is_empty() || sessions::find_by_tmux_name(db, &name)?.is_some() {
            return Ok(None);
        }
        Ok(Some(ArgumentError::UnknownTmuxName {
            display_name_match: sessions::find_display_name_match(db, &name)?,
            name: truncate_text(&name, MAX_QUOTED_NAME_CHARS).into(),
        }))
    });
    error.await?.map_or(Ok(()), |error| Err(error.in_field("exclude_session")))
}

fn validate_lengths(request: &RefreshRequest) -> Result<()> {
    for (field, text, maximum) in [
        ("reason", &request.reason, MAX_REASON_CHARS),
        ("follow_up_prompt", &request.follow_up_prompt, MAX_FOLLOW_UP_CHARS),
    ] {
        let character_count = text.chars().count();
        if character_count > maximum {
            return Err(ArgumentError::TooManyCharacters { character_count, maximum }.in_field(field));
        }
    }
    Ok(())
}
