//! The operations that change nothing.

use std::{path::PathBuf, time::Duration};

use doorkeep_config::token::Token;
use doorkeep_domain::SessionId;
use doorkeep_system::clock;
use doorkeep_text::truncate_text;

use crate::{
    agent::hook_state::{HookState, Phase},
    context::ServiceContext,
    error::{Result, SessionError, UnknownSession},
    launch::{Freshness, list_profile_errors},
    model::{
        health::{HealthIssue, StaleNotice},
        record::SessionRecord,
        thread::ThreadContext,
    },
    store::{pastes, sessions},
};

/// An agent retries a failing model for minutes, and the operator should be informed sooner.
const CONFIRMATION_WARNING_DELAY: Duration = Duration::from_secs(30);

/// A session as the API reports it.
pub struct SessionView {
    /// For a live session, `resume_id` is the conversation that its hooks reported last.
    pub record: SessionRecord,
    pub workspace: PathBuf,
    pub stale_notice: Option<StaleNotice>,
}

pub async fn describe_session(context: &ServiceContext, mut record: SessionRecord) -> SessionView {
    if record.is_live()
        && let Some(hook_state) = context.get_process(&record).read_hook_state().await
        && let Some(id) = hook_state.get_conversation_id()
    {
        record.conversation.resume_id = id.into();
    }
    SessionView {
        workspace: context.launcher.environment.get_workspace(&record),
        stale_notice: find_stale_notice(context, &record).await,
        record,
    }
}

/// Returns the session with this tmux name or, failing that, this display name.
pub async fn find_session(context: &ServiceContext, name: &str) -> Result<SessionRecord> {
    let lookup_name = name.to_owned();
    let record = context.store.run_query(move |db| match sessions::find_by_tmux_name(db, &lookup_name)? {
        None => sessions::find_by_display_name(db, &lookup_name),
        record => Ok(record),
    });
    record.await?.ok_or_else(|| {
        SessionError::SessionNotFound(UnknownSession { name: truncate_text(name, 200).into() })
    })
}

pub async fn identify_session(context: &ServiceContext, token: &Token) -> Result<SessionRecord> {
    let digest = token.compute_digest();
    context
        .store
        .run_query(move |db| sessions::find_by_token(db, digest))
        .await?
        .ok_or(SessionError::TokenNotFound)
}

pub async fn list_active_sessions(context: &ServiceContext) -> Result<Vec<SessionRecord>> {
    Ok(context.store.run_query(sessions::list_active).await?)
}

pub async fn find_page_start(context: &ServiceContext, limit: u64) -> Result<SessionId> {
    Ok(context.store.run_query(move |db| sessions::find_page_start(db, limit)).await?)
}

pub async fn list_session_page(
    context: &ServiceContext,
    after: SessionId,
) -> rusqlite::Result<Vec<SessionRecord>> {
    context.store.run_query(move |db| sessions::list_page(db, after)).await
}

/// Lists the threads of the sessions that hold a capacity permit. That includes a session between two
/// runs, whose stored status is not live and which a revocation must still stop.
pub async fn list_active_threads(context: &ServiceContext) -> Result<Vec<ThreadContext>> {
    let mut ids = context.capacity.list_session_ids();
    ids.sort_unstable();
    let threads = context.store.run_query(move |db| {
        let threads =
            ids.into_iter().map(|id| Ok(sessions::find_by_id(db, id)?.and_then(|record| record.thread)));
        threads.filter_map(rusqlite::Result::transpose).collect()
    });
    Ok(threads.await?)
}

/// Returns an empty string if the program is not running.
pub async fn capture_screen(context: &ServiceContext, name: &str) -> Result<String> {
    let record = find_session(context, name).await?;
    match context.get_process(&record).get_supervisor().get_state().await? {
        Some(state) => Ok(context.tmux.capture_screen(&state.pane_id).await?),
        None => Ok(String::new()),
    }
}

pub async fn list_profile_issues(context: &ServiceContext) -> Vec<HealthIssue> {
    let mut validations = Vec::new();
    for name in context.settings.list_peer_profiles() {
        validations.push(context.launcher.validate_profile(name, None, Freshness::Cached).await);
    }
    list_profile_errors(validations).into_iter().map(HealthIssue::InvalidProfile).collect()
}

pub async fn list_health_issues(
    context: &ServiceContext,
    active_sessions: &[SessionRecord],
) -> Vec<HealthIssue> {
    let mut issues = list_profile_issues(context).await;
    issues.extend(context.last_start_errors.lock().values().cloned());
    for record in active_sessions {
        issues.extend(check_session_health(context, record).await);
    }
    for record in active_sessions {
        issues.extend(find_stale_notice(context, record).await.map(HealthIssue::StaleSession));
    }
    issues
}

async fn find_stale_notice(context: &ServiceContext, record: &SessionRecord) -> Option<StaleNotice> {
    context.is_stale(record, Freshness::Cached).await.then(|| record.into())
}

/// Checks a peer's session, from its hook state and its last paste.
async fn check_session_health(context: &ServiceContext, record: &SessionRecord) -> Option<HealthIssue> {
    let (paste_id, tmux_name) = (record.thread.as_ref()?.get_paste_id(), record.tmux_name.clone());
    if let Some(HookState { phase: Phase::Failed, .. }) = context.get_process(record).read_hook_state().await
    {
        return Some(HealthIssue::TurnFailed { tmux_name });
    }
    let paste = context.store.run_query(move |db| pastes::find_paste(db, &paste_id)).await.ok()??;
    let is_overdue =
        !paste.is_confirmed && clock::now().duration_since(paste.started_at) > CONFIRMATION_WARNING_DELAY;
    is_overdue.then_some(HealthIssue::PromptUnconfirmed { tmux_name })
}
