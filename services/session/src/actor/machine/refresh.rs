//! The transitions of an accepted refresh. Each step can be repeated after a crash.

use std::{sync::Arc, time::Duration};

use doorkeep_domain::Timestamp;

use super::{
    event::{Effect, Termination},
    state::{PendingRefresh, RefreshStep, SessionState},
};
use crate::model::{
    cause::{Cause, CauseCode, StopReason},
    deferral::Deferral,
    refresh::{RefreshJob, RefreshOutcome, RefreshState},
};

pub fn accept_job(state: &mut SessionState, job: RefreshJob) -> Vec<Effect> {
    let job = Arc::new(job);
    state.refresh = Some(PendingRefresh { job: job.clone(), step: RefreshStep::Scheduled });
    vec![Effect::ScheduleRefresh(job)]
}

pub fn begin_restart(
    state: &mut SessionState,
    is_stale: bool,
    restart_error: Option<Cause>,
    now: Timestamp,
) -> Vec<Effect> {
    let (Some(refresh), record) = (&mut state.refresh, &state.record) else { return Vec::new() };
    if record.is_live() && record.launched_for.as_ref() == Some(&refresh.job.id) && !is_stale {
        // The previous service process has restarted the program.
        begin_respawn(state)
    } else if restart_error.is_some() {
        // A working program is not terminated for one that cannot start.
        complete_job(state, restart_error, now)
    } else {
        refresh.step = RefreshStep::Restarting;
        vec![Effect::Terminate(Termination::Stop(StopReason::Refresh))]
    }
}

pub fn begin_respawn(state: &mut SessionState) -> Vec<Effect> {
    let Some(refresh) = &mut state.refresh else { return Vec::new() };
    refresh.step = RefreshStep::Respawning;
    vec![Effect::RunRespawner(refresh.job.clone())]
}

/// The program runs even if the respawner failed, so it still gets its prompt.
pub fn begin_follow_up(
    state: &mut SessionState,
    respawner_error: Option<Cause>,
    now: Timestamp,
    monotonic_time: Timestamp,
) -> Vec<Effect> {
    let Some(refresh) = &mut state.refresh else { return Vec::new() };
    if refresh.job.follow_up_prompt.is_empty() {
        return complete_job(state, respawner_error, now);
    }
    refresh.step = RefreshStep::FollowUp { started_at: monotonic_time, respawner_error };
    vec![Effect::PasteFollowUp { delay: Duration::ZERO }]
}

pub fn retry_follow_up(
    state: &mut SessionState,
    deferral: &Deferral,
    timeout: Duration,
    now: Timestamp,
    monotonic_time: Timestamp,
) -> Vec<Effect> {
    let Some(PendingRefresh { step: RefreshStep::FollowUp { started_at, .. }, .. }) = state.refresh else {
        return Vec::new();
    };
    if matches!(deferral, Deferral::Exited) || monotonic_time.duration_since(started_at) > timeout {
        let message = format_args!("the follow-up prompt was not delivered: {deferral}");
        complete_job(state, Some(Cause::new(CauseCode::FollowUpFailed, message)), now)
    } else {
        vec![Effect::PasteFollowUp { delay: deferral.get_retry_delay() }]
    }
}

/// An earlier failure of the respawner takes precedence over `error`.
pub fn complete_job(state: &mut SessionState, error: Option<Cause>, now: Timestamp) -> Vec<Effect> {
    let Some(PendingRefresh { job, step }) = state.refresh.take() else { return Vec::new() };
    let error = match step {
        RefreshStep::FollowUp { respawner_error, .. } => respawner_error.or(error),
        _ => error,
    };
    let outcome_state = if error.is_some() { RefreshState::Failed } else { RefreshState::Succeeded };
    vec![finish_job(&job, outcome_state, error.unwrap_or_default(), now)]
}

pub fn cancel_job(state: &mut SessionState, reason: StopReason, now: Timestamp) -> Vec<Effect> {
    let refresh = state.refresh.take();
    Vec::from_iter(
        refresh.map(|refresh| finish_job(&refresh.job, RefreshState::Cancelled, reason.into(), now)),
    )
}

fn finish_job(job: &RefreshJob, state: RefreshState, cause: Cause, finished_at: Timestamp) -> Effect {
    Effect::FinishRefresh(RefreshOutcome { id: job.id.clone(), trace: job.trace, state, cause, finished_at })
}
