//! Accepting a refresh, and collecting the inputs of its steps.

use std::time::Duration;

use doorkeep_policy::refresh::{Refusal, Turn};
use doorkeep_system::clock;
use doorkeep_telemetry::Trace;
use uuid::Uuid;

use super::{
    driver::SessionDriver,
    machine::Event,
    prompt::{find_paste, paste_prompt},
};
use crate::{
    agent::prompt::Prompt,
    error::Result,
    launch::Freshness,
    model::{
        cause::{Cause, CauseCode},
        refresh::{RefreshJob, RefreshRequest},
    },
    store::RefreshConditions,
};

/// The actor handles one command at a time, so no delivery starts a turn between the observation and
/// the insert. The caller has verified that the session can be started again.
pub async fn accept_refresh(
    driver: &mut SessionDriver,
    request: RefreshRequest,
    delay: Duration,
) -> Result<std::result::Result<Option<String>, Refusal>> {
    driver.save_state().await?;
    let conditions = RefreshConditions {
        has_slack_respawner: driver.context.settings.respawners.slack.is_some(),
        can_start: true,
        turn: observe_turn(driver).await?,
    };
    let record = driver.get_record();
    let job = (!request.is_check).then(|| RefreshJob {
        id: Uuid::new_v4().to_string(),
        session_id: record.id,
        is_fresh: request.is_fresh,
        follow_up_prompt: request.follow_up_prompt.clone(),
        trace: Trace::current().unwrap_or_else(Trace::generate),
        due_at: clock::now() + delay,
    });
    let authorization =
        driver.context.store.try_accept_refresh(record.id, &request, conditions, job.clone()).await?;
    let (Ok(()), Some(job)) = (authorization, job) else { return Ok(authorization.map(|()| None)) };
    tracing::info!(session = %record.tmux_name, refresh_id = job.id, trace_id = job.trace.id(), "accepted a refresh");
    let refresh_id = job.id.clone();
    driver.dispatch_event(Event::RefreshAccepted(job)).await.map(|()| Ok(Some(refresh_id)))
}

pub async fn begin_refresh(driver: &mut SessionDriver) -> Result<()> {
    let (context, record) = (&driver.context, driver.get_record());
    let is_stale = context.is_stale(record, Freshness::since_now()).await;
    let restart_error = context.find_restart_error(record).await;
    driver.dispatch_event(Event::RefreshDue { is_stale, restart_error }).await
}

pub async fn paste_follow_up(driver: &mut SessionDriver) -> Result<()> {
    let Some(job) = driver.get_state().get_refresh_job().cloned() else { return Ok(()) };
    let event = try_paste_follow_up(driver, &job).await.unwrap_or_else(|error| Event::FollowUpFinished {
        error: Some(Cause::new(CauseCode::FollowUpFailed, error)),
    });
    driver.dispatch_event(event).await
}

async fn try_paste_follow_up(driver: &mut SessionDriver, job: &RefreshJob) -> Result<Event> {
    let timeout =
        driver.context.launcher.environment.get_profile(&driver.get_record().profile)?.start_timeout;
    let mut deferral = None;
    // The paste may have been confirmed before a crash, or at the program's exit.
    if find_paste(&driver.context, &job.id).await?.is_none_or(|paste| !paste.is_confirmed) {
        let observation = driver.get_process().observe_settled_activity().await?;
        deferral =
            paste_prompt(driver, observation, &job.id, Prompt::FollowUp(&job.follow_up_prompt)).await?;
    }
    Ok(match deferral {
        Some(deferral) => Event::FollowUpDeferred { deferral, timeout },
        None => Event::FollowUpFinished { error: None },
    })
}

/// The turn is unknown during a start or a refresh. An exit is recorded, so that the refusal reports it.
async fn observe_turn(driver: &mut SessionDriver) -> Result<Turn> {
    if driver.waits.has_operation() {
        return Ok(Turn::Unknown);
    }
    match driver.get_process().observe_settled_activity().await {
        Ok(Some(observation)) => Ok(observation.get_turn()),
        Ok(None) => driver.dispatch_exit(driver.get_record().get_live_run()).await.map(|()| Turn::Unknown),
        Err(_) => Ok(Turn::Unknown),
    }
}
