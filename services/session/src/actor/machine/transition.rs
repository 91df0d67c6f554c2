//! The transition function, and the transitions that decide whether a running session continues.

use std::time::Duration;

use doorkeep_domain::Timestamp;
use doorkeep_policy::refresh::Turn;

use super::{
    event::{Assignment, Effect, Event, StartSettings, SupervisorStatus, Termination, Timer},
    lifecycle::{self, STALE_CHECK_INTERVAL},
    refresh,
    state::SessionState,
};
use crate::model::{cause::StopReason, conversation::RecoveryStep, record::SessionStatus};

/// How long a turn in flight may keep stale launch settings.
const TURN_GRACE_PERIOD: Duration = Duration::from_mins(1);
const TURN_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The caller stores the returned state's record, and then runs the effects in order. Stored times use
/// `now`; timeouts use `monotonic_time`, which a step of the system clock does not change.
pub fn apply_event(
    mut state: SessionState,
    event: Event,
    now: Timestamp,
    monotonic_time: Timestamp,
) -> (SessionState, Vec<Effect>) {
    let live_run = state.record.get_live_run();
    let effects = match event {
        Event::ProgramStarted { run_id }
        | Event::Ready { run_id, .. }
        | Event::RunFailed { run_id, .. }
        | Event::Exited { run_id, .. }
            if live_run != Some(run_id) =>
        {
            Vec::new()
        }
        Event::StartRequested(_) | Event::LaunchPrepared(_) if live_run.is_some() => Vec::new(),
        Event::StartRequested(settings) => lifecycle::request_start(&mut state, settings),
        Event::LaunchPrepared(input) => lifecycle::begin_run(&mut state, input, now),
        Event::StartAborted(error) => lifecycle::fail_start(&mut state, error, now),
        Event::ProgramStarted { run_id } => vec![Effect::WaitUntilReady { run_id }],
        Event::Ready { run_id, has_hooks } => lifecycle::mark_ready(&mut state, run_id, has_hooks),
        Event::RunFailed { kind, .. } => lifecycle::fail_run(&mut state, kind),
        Event::Exited { outcome, .. } => lifecycle::handle_exit(&mut state, outcome, now),
        Event::Terminated { termination, outcome } => {
            lifecycle::handle_termination(&mut state, termination, outcome, now)
        }
        Event::StopRequested(reason) => interrupt_session(&mut state, reason, None, now),
        Event::EvictionRequested { is_idle } => {
            let is_evictable = is_idle && state.refresh.is_none() && !state.record.is_recently_active(now);
            Vec::from_iter(is_evictable.then_some(Effect::Terminate(Termination::Stop(StopReason::Evicted))))
        }
        Event::LevelChanged(settings) => change_level(&mut state, settings, now),
        Event::MessageAccepted(thread) => {
            state.record.thread = Some(thread);
            Vec::new()
        }
        Event::PromptConfirmed { paste_id, hook_state } => {
            vec![lifecycle::confirm_prompt(&mut state.record, paste_id, hook_state.as_ref(), now)]
        }
        // Only a peer's session has a next message that resumes it.
        Event::IdleChecked { .. } | Event::StaleChecked { .. }
            if live_run.is_none() || state.record.thread.is_none() =>
        {
            Vec::new()
        }
        Event::IdleChecked { idle_time } => vec![check_idle_timeout(&state, idle_time)],
        Event::StaleChecked { is_stale, turn } => {
            vec![check_staleness(&mut state, is_stale, turn, monotonic_time)]
        }
        Event::Recovered { is_state_missing, supervisor } => {
            recover_session(&mut state, is_state_missing, supervisor, now)
        }
        Event::RefreshAccepted(job) => refresh::accept_job(&mut state, job),
        Event::RefreshDue { is_stale, restart_error } => {
            refresh::begin_restart(&mut state, is_stale, restart_error, now)
        }
        Event::RespawnerFinished { error } => {
            refresh::begin_follow_up(&mut state, error, now, monotonic_time)
        }
        Event::FollowUpDeferred { deferral, timeout } => {
            refresh::retry_follow_up(&mut state, &deferral, timeout, now, monotonic_time)
        }
        Event::FollowUpFinished { error } => refresh::complete_job(&mut state, error, now),
    };
    (state, effects)
}

/// Cancels the refresh and the backoff, and terminates the program. The binding stays.
fn interrupt_session(
    state: &mut SessionState,
    reason: StopReason,
    restart: Option<StartSettings>,
    now: Timestamp,
) -> Vec<Effect> {
    state.record.failed_start_count = 0;
    let termination =
        restart.map_or(Termination::Stop(reason), |settings| Termination::Restart(reason, settings));
    let mut effects = refresh::cancel_job(state, reason, now);
    effects.extend([Effect::InterruptStart, Effect::Terminate(termination)]);
    effects
}

fn change_level(state: &mut SessionState, settings: StartSettings, now: Timestamp) -> Vec<Effect> {
    if settings.profile == state.record.profile {
        if let Some(Assignment::Peer(thread)) = settings.assignment {
            state.record.thread = Some(thread);
        }
        Vec::new()
    } else if state.is_active() {
        interrupt_session(state, StopReason::LevelChanged, Some(settings), now)
    } else {
        // It has no capacity permit. Its next message acquires one, and starts it at the new level.
        Vec::new()
    }
}

fn check_idle_timeout(state: &SessionState, idle_time: Duration) -> Effect {
    if idle_time < state.idle_timeout {
        Effect::SetTimer(Timer::Idle, state.idle_timeout - idle_time)
    } else if state.refresh.is_some() {
        Effect::SetTimer(Timer::Idle, state.idle_timeout)
    } else {
        Effect::Terminate(Termination::Stop(StopReason::Idle))
    }
}

fn check_staleness(
    state: &mut SessionState,
    is_stale: bool,
    turn: Turn,
    monotonic_time: Timestamp,
) -> Effect {
    state.stale_since = is_stale.then(|| state.stale_since.unwrap_or(monotonic_time));
    let Some(stale_since) = state.stale_since else {
        return Effect::SetTimer(Timer::Stale, STALE_CHECK_INTERVAL);
    };
    let may_finish_turn =
        turn == Turn::InFlight && monotonic_time.duration_since(stale_since) < TURN_GRACE_PERIOD;
    // A pending refresh restarts the session by itself.
    if may_finish_turn || state.refresh.is_some() {
        Effect::SetTimer(Timer::Stale, TURN_POLL_INTERVAL)
    } else {
        Effect::Terminate(Termination::Stop(StopReason::Stale))
    }
}

fn recover_session(
    state: &mut SessionState,
    is_state_missing: bool,
    supervisor: SupervisorStatus,
    now: Timestamp,
) -> Vec<Effect> {
    let mut effects = if is_state_missing {
        refresh::cancel_job(state, StopReason::FilesMissing, now)
    } else {
        Vec::from_iter(state.get_refresh_job().cloned().map(Effect::ScheduleRefresh))
    };
    let Some(run_id) = state.record.get_live_run() else { return effects };
    match supervisor {
        SupervisorStatus::Absent(outcome) => effects.extend(lifecycle::record_exit(state, outcome, now).0),
        SupervisorStatus::Incompatible(settings) => effects.push(Effect::Terminate(match state.refresh {
            // The refresh starts the next run.
            Some(_) => Termination::Stop(StopReason::VersionMismatch),
            None => Termination::Restart(StopReason::VersionMismatch, settings),
        })),
        SupervisorStatus::Running if state.record.conversation.recovery_step == RecoveryStep::Probing => {
            effects.push(Effect::Terminate(Termination::Stop(StopReason::ProbeInterrupted)));
        }
        SupervisorStatus::Running if state.record.status == SessionStatus::Starting => {
            effects.push(Effect::WaitUntilReady { run_id });
        }
        // The settings may have changed with the restart, so the stale check is due now.
        SupervisorStatus::Running => effects.extend(lifecycle::monitor_run(state, run_id, Duration::ZERO)),
    }
    effects
}
