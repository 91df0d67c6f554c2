//! The transitions of one run: start, readiness, and exit or termination.

use std::time::Duration;

use doorkeep_domain::{RunId, Timestamp};
use doorkeep_supervisor::ExitReason;

use super::{
    event::{Assignment, Effect, LaunchInput, LogEntry, RunOutcome, StartSettings, Termination, Timer},
    refresh,
    state::SessionState,
};
use crate::{
    agent::hook_state::HookState,
    model::{
        cause::{Cause, OutputTail, StopReason},
        conversation::RecoveryStep,
        record::{SessionRecord, SessionStatus},
        start_error::{StartError, StartErrorKind},
        thread::ThreadContext,
    },
};

/// A program that exits this soon, without a turn, has failed to start.
const MIN_HEALTHY_UPTIME: Duration = Duration::from_secs(10);
/// The settings are fixed while the service runs, but a login file can change.
pub const STALE_CHECK_INTERVAL: Duration = Duration::from_secs(30);

pub fn request_start(state: &mut SessionState, settings: StartSettings) -> Vec<Effect> {
    let record = &mut state.record;
    record.profile = settings.profile;
    if let Some(resume_id) = &settings.new_resume_id {
        record.conversation.replace_with(resume_id);
    }
    match settings.assignment {
        // The message id changes only with a paste, since it determines what the program may read.
        Some(Assignment::Peer(thread)) => {
            let message_id = record.thread.take().map_or_default(|previous| previous.message_id);
            record.thread = Some(ThreadContext { message_id, ..thread });
        }
        Some(Assignment::Operator { name, workspace, binding }) => {
            (record.name, record.workspace) = (name, workspace);
            record.binding = binding.or(record.binding.take());
        }
        None => {}
    }
    vec![Effect::PrepareLaunch]
}

pub fn begin_run(state: &mut SessionState, input: LaunchInput, now: Timestamp) -> Vec<Effect> {
    let (job, record, mut effects) = (state.get_restarting_job(), &mut state.record, Vec::new());
    let conversation = &mut record.conversation;
    // A backup does not include `{state}`. Only a refresh requires the conversation.
    let needs_new_conversation = job.as_ref().map_or(input.is_conversation_missing, |job| job.is_fresh);
    // An agent refuses a new conversation under an id that it has seen.
    if needs_new_conversation || input.has_hooks && !conversation.is_saved {
        conversation.replace_with(&input.new_resume_id);
    }
    if conversation.recovery_step == RecoveryStep::ConversationLost && job.is_none() {
        effects.push(Effect::Log(LogEntry::ConversationReplaced));
    }
    conversation.advance_recovery(job.is_some(), &input.new_resume_id);

    // The start time is the run's id, so it must differ from the previous run's.
    let started_at = if record.started_at == Some(now) { now + Duration::from_millis(1) } else { now };
    (record.status, record.detail) = (SessionStatus::Starting, Cause::default());
    (record.started_at, record.ended_at) = (Some(started_at), None);
    (record.token_digest, record.launch_digest) = (Some(input.token.compute_digest()), input.launch_digest);
    record.launched_for = job.map(|job| job.id.clone());
    state.stale_since = None;
    effects.push(Effect::StartProgram { run_id: RunId(started_at), token: input.token });
    effects
}

pub fn mark_ready(state: &mut SessionState, run_id: RunId, has_hooks: bool) -> Vec<Effect> {
    let record = &mut state.record;
    record.conversation.is_saved |= !has_hooks;
    if record.conversation.recovery_step == RecoveryStep::Probing {
        return vec![Effect::Terminate(Termination::Stop(StopReason::ProbePassed))];
    }
    record.status = SessionStatus::Running;
    // No paste will confirm a turn in the operator's session.
    if record.thread.is_none() {
        record.conversation.commit_replacement();
    }
    let mut effects = monitor_run(state, run_id, STALE_CHECK_INTERVAL);
    effects.push(Effect::CompleteStart(Ok(())));
    if state.get_restarting_job().is_some() {
        effects.extend(refresh::begin_respawn(state));
    }
    effects
}

pub fn monitor_run(state: &SessionState, run_id: RunId, stale_check_delay: Duration) -> Vec<Effect> {
    let mut effects = vec![Effect::MonitorExit { run_id }];
    if state.record.thread.is_some() {
        effects.push(Effect::SetTimer(Timer::Idle, state.idle_timeout));
        effects.push(Effect::SetTimer(Timer::Stale, stale_check_delay));
    }
    effects
}

pub fn confirm_prompt(
    record: &mut SessionRecord,
    paste_id: String,
    hook_state: Option<&HookState>,
    now: Timestamp,
) -> Effect {
    (record.last_turn_at, record.failed_start_count) = (Some(now), 0);
    if let Some(hook_state) = hook_state {
        hook_state.update_conversation(&mut record.conversation);
    }
    record.conversation.commit_replacement();
    Effect::ConfirmPaste { paste_id }
}

pub fn fail_run(state: &mut SessionState, kind: StartErrorKind) -> Vec<Effect> {
    if matches!(kind, StartErrorKind::ConversationMismatch) {
        let conversation = &mut state.record.conversation;
        (conversation.is_saved, conversation.recovery_step) = (false, RecoveryStep::ConversationLost);
    }
    vec![Effect::Terminate(Termination::Failure(kind))]
}

pub fn handle_exit(state: &mut SessionState, outcome: RunOutcome, now: Timestamp) -> Vec<Effect> {
    let was_starting = state.record.status == SessionStatus::Starting;
    let (mut effects, error) = record_exit(state, outcome, now);
    if was_starting {
        effects.extend(retry_or_fail_start(state, error, now));
    }
    effects
}

/// Also returns the exit as an error, for a caller that waits for the start.
pub fn record_exit(
    state: &mut SessionState,
    outcome: RunOutcome,
    now: Timestamp,
) -> (Vec<Effect>, StartError) {
    let record = &mut state.record;
    let was_starting = record.status == SessionStatus::Starting;
    let mut effects = close_run(record, &outcome, now);
    let (status, error) = match outcome.exit {
        None => (SessionStatus::Stopped, StartErrorKind::NoExitRecord.into()),
        Some(exit) if exit.reason == ExitReason::Stopped => {
            (SessionStatus::Stopped, StartErrorKind::Exited(exit.reason).into())
        }
        Some(exit) => {
            effects.push(Effect::Log(LogEntry::ProgramExited(exit.reason.clone())));
            let has_completed = exit.reason == ExitReason::Status(0) && !was_starting;
            let status = if has_completed { SessionStatus::Completed } else { SessionStatus::Failed };
            let output_tail = OutputTail::new(exit.output_tail);
            (status, StartError { kind: StartErrorKind::Exited(exit.reason), output_tail })
        }
    };
    let has_had_turn = record.last_turn_at >= record.started_at;
    let is_early = was_starting || now.duration_since(record.get_last_active_time()) < MIN_HEALTHY_UPTIME;
    if status != SessionStatus::Stopped && is_early && !has_had_turn {
        // A user can exit a session that is ready, which is no evidence about its conversation.
        if let StartErrorKind::Exited(ExitReason::Status(code)) = error.kind
            && (was_starting || code != 0 && record.thread.is_some())
        {
            record.conversation.record_early_exit();
        }
        record.failed_start_count += u32::from(!record.conversation.recovery_step.is_pending());
    }
    if record.failed_start_count > 0 && status != SessionStatus::Stopped {
        effects.push(Effect::ReportFailedStart);
    }
    (record.status, record.detail) = (status, error.clone().into());
    (effects, error)
}

pub fn handle_termination(
    state: &mut SessionState,
    termination: Termination,
    outcome: RunOutcome,
    now: Timestamp,
) -> Vec<Effect> {
    let (was_live, was_starting) = (state.record.is_live(), state.record.status == SessionStatus::Starting);
    let record = &mut state.record;
    let mut effects = if was_live { close_run(record, &outcome, now) } else { Vec::new() };
    if let Termination::Stop(reason) | Termination::Restart(reason, _) = termination
        && was_live
    {
        (record.status, record.detail) = (SessionStatus::Stopped, reason.into());
    }
    match termination {
        Termination::Stop(StopReason::ProbePassed) => {
            record.conversation.recovery_step = RecoveryStep::ProbePassed;
            effects.push(Effect::PrepareLaunch);
        }
        Termination::Stop(StopReason::Refresh) => effects.push(Effect::PrepareLaunch),
        Termination::Stop(_) => {}
        Termination::Restart(_, settings) => effects.extend(request_start(state, settings)),
        Termination::Failure(kind) => {
            effects.extend([Effect::ReportFailedStart, Effect::Log(LogEntry::RunFailed(kind.clone()))]);
            let error = StartError {
                kind,
                output_tail: outcome.exit.and_then(|exit| OutputTail::new(exit.output_tail)),
            };
            (record.status, record.detail) = (SessionStatus::Failed, error.clone().into());
            record.failed_start_count += 1;
            if was_starting {
                effects.extend(retry_or_fail_start(state, error, now));
            }
        }
    }
    effects
}

pub fn fail_start(state: &mut SessionState, error: StartError, now: Timestamp) -> Vec<Effect> {
    let mut effects = vec![Effect::CompleteStart(Err(error.clone()))];
    if state.get_restarting_job().is_some() {
        effects.extend(refresh::complete_job(state, Some(error.into()), now));
    }
    effects
}

/// The check for a lost conversation continues with another run, except after a refresh's run.
fn retry_or_fail_start(state: &mut SessionState, error: StartError, now: Timestamp) -> Vec<Effect> {
    if state.record.launched_for.is_none() && state.record.conversation.recovery_step.is_pending() {
        vec![Effect::PrepareLaunch]
    } else {
        fail_start(state, error, now)
    }
}

/// Revokes the run's token, and copies from `outcome` what the next run needs. The caller sets `status`.
fn close_run(record: &mut SessionRecord, outcome: &RunOutcome, now: Timestamp) -> Vec<Effect> {
    let mut effects = Vec::new();
    if let Some(paste_id) = outcome.confirmed_paste_id.clone() {
        effects.push(confirm_prompt(record, paste_id, outcome.hook_state.as_ref(), now));
    }
    if let Some(hook_state) = &outcome.hook_state {
        hook_state.update_conversation(&mut record.conversation);
        effects.push(Effect::RemoveHookState);
    }
    record.conversation.roll_back_replacement();
    (record.token_digest, record.ended_at) = (None, Some(now));
    effects
}
