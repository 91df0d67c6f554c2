//! The I/O behind the state machine's effects. None of it changes a session's state.

use std::{sync::Arc, time::Duration};

use doorkeep_config::token::{SESSION_TOKEN_PREFIX, Token};
use doorkeep_domain::{RunId, Timestamp};
use doorkeep_supervisor::SupervisorClient;
use doorkeep_system::clock;
use doorkeep_telemetry::Trace;
use tokio::time::sleep;
use uuid::Uuid;

use super::{
    machine::{Event, LaunchInput, LogEntry, RunOutcome, Timer},
    waits::Wakeup,
};
use crate::{
    agent::{acknowledgement::PromptAck, process::Readiness, respawner::Respawner},
    context::ServiceContext,
    launch::Freshness,
    model::{record::SessionRecord, refresh::RefreshJob},
    store::pastes::find_paste,
    work_counter::WorkCounter,
};

/// The response to a refresh must arrive before the termination, since the caller may be in the session.
pub const RESTART_DELAY: Duration = Duration::from_millis(200);
/// Bounds the delay of a refresh after the clock was set back.
const MAX_RESTART_DELAY: Duration = Duration::from_mins(10);
const MONITOR_RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub async fn collect_launch_input(context: &ServiceContext, record: &SessionRecord) -> LaunchInput {
    let process = context.get_process(record);
    let uses_state = process.find_profile().is_some_and(|profile| profile.uses_state_directory());
    LaunchInput {
        token: Token::generate(SESSION_TOKEN_PREFIX),
        new_resume_id: Uuid::new_v4().to_string(),
        launch_digest: context.launcher.get_digest(record, Freshness::since_now()).await,
        has_hooks: process.has_hooks(),
        is_conversation_missing: uses_state && process.is_state_missing().await,
    }
}

pub async fn start_program(
    context: Arc<ServiceContext>,
    record: SessionRecord,
    run_id: RunId,
    token: Token,
) -> Wakeup {
    Wakeup::from(match context.get_process(&record).start_program(run_id, token).await {
        Ok(()) => Event::ProgramStarted { run_id },
        Err(kind) => Event::RunFailed { run_id, kind },
    })
}

pub async fn wait_until_ready(context: Arc<ServiceContext>, record: SessionRecord, run_id: RunId) -> Wakeup {
    let process = context.get_process(&record);
    match process.wait_until_ready().await {
        Ok(Readiness::Ready) => Wakeup::from(Event::Ready { run_id, has_hooks: process.has_hooks() }),
        Ok(Readiness::Exited) => Wakeup::ProgramExited(run_id),
        Err(kind) => Wakeup::from(Event::RunFailed { run_id, kind }),
    }
}

pub async fn wait_for_exit(supervisor: SupervisorClient, run_id: RunId) -> Wakeup {
    // An error such as EMFILE does not mean that the supervisor has exited.
    while supervisor.wait_for_exit().await.is_err() {
        sleep(MONITOR_RETRY_INTERVAL).await;
    }
    Wakeup::ProgramExited(run_id)
}

/// Reads the outcome of the live run of `record`. Its program must have ended.
pub async fn collect_run_outcome(context: &ServiceContext, record: &SessionRecord) -> RunOutcome {
    if !record.is_live() {
        return RunOutcome::default();
    }
    let process = context.get_process(record);
    let (exit, hook_state) =
        (process.get_supervisor().read_exit_record().await, process.read_hook_state().await);
    let mut confirmed_paste_id = None;
    // After a failed read the paste stays unconfirmed, and is repeated.
    if let Some(paste_id) = exit.as_ref().and_then(|exit| exit.last_paste_id.clone())
        && let id = paste_id.clone()
        && let Ok(Some(paste)) = context.store.run_query(move |db| find_paste(db, &id)).await
        && !paste.is_confirmed
        && process.check_acknowledgement(paste, hook_state.as_ref()).await == PromptAck::Confirmed
    {
        confirmed_paste_id = Some(paste_id);
    }
    RunOutcome { exit, hook_state, confirmed_paste_id }
}

pub async fn wait_until_refresh_due(restart_barrier: WorkCounter, due_at: Timestamp) -> Wakeup {
    sleep(due_at.duration_since(clock::now()).min(MAX_RESTART_DELAY)).await;
    if !restart_barrier.is_idle() {
        restart_barrier.wait_until_idle().await;
        sleep(RESTART_DELAY).await;
    }
    Wakeup::TimerExpired(Timer::Refresh)
}

pub async fn run_respawner(
    context: Arc<ServiceContext>,
    record: SessionRecord,
    job: Arc<RefreshJob>,
) -> Wakeup {
    let error = match Respawner::find_for_session(&context.settings.respawners, context.get_process(&record))
    {
        Some(respawner) => respawner.run_command(&job.id).await.err(),
        None => None,
    };
    Wakeup::from(Event::RespawnerFinished { error })
}

pub fn write_log_entry(record: &SessionRecord, entry: LogEntry) {
    let session = &record.tmux_name;
    match entry {
        LogEntry::ProgramExited(reason) => tracing::info!(%session, %reason, "a session's program ended"),
        LogEntry::RunFailed(cause) => {
            tracing::warn!(%session, %cause, trace_id = Trace::current_id(), "a session failed to start");
        }
        LogEntry::ConversationReplaced => {
            tracing::warn!(%session, "the conversation cannot be resumed, so a new one starts");
        }
    }
}
