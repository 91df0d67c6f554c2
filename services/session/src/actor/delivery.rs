//! Handling a peer's message. A call either pastes it or starts or stops the program, never both, so
//! that ingress authorizes the message again immediately before the paste.

use doorkeep_policy::refresh::Turn;
use doorkeep_system::clock;

use super::{
    command::{DeliveryOutcome, DeliveryRequest},
    driver::SessionDriver,
    machine::{Assignment, Event},
    prompt::{find_paste, paste_prompt},
};
use crate::{
    agent::{
        activity::{Activity, Observation},
        prompt::Prompt,
    },
    capacity::CapacityPermit,
    context::ServiceContext,
    error::Result,
    launch::Freshness,
    model::{
        cause::StopReason,
        deferral::Deferral,
        record::{SessionRecord, SessionStatus},
    },
};

pub async fn deliver_message(
    driver: &mut SessionDriver,
    request: DeliveryRequest,
    permit: Option<CapacityPermit>,
) -> Result<DeliveryOutcome> {
    // An unstored outcome of a refresh or of a paste must precede the next paste.
    driver.save_state().await?;
    let context = driver.context.clone();
    let (record, profile) = (driver.get_record(), context.settings.get_profile_name(request.thread.level));
    if driver.get_state().get_refresh_job().is_some() {
        return Ok(DeliveryOutcome::Deferred(Deferral::Refreshing { has_waited: false }));
    }
    if !record.is_live() {
        // The program's exit may have confirmed the paste since the caller looked it up.
        let paste = find_paste(&context, &request.thread.get_paste_id()).await?;
        if paste.is_some_and(|paste| paste.is_confirmed) {
            return Ok(DeliveryOutcome::Delivered);
        }
        let permit = match permit {
            Some(permit) => permit,
            None => match reserve_start(&context, &request, Some(record)).await {
                Ok(permit) => permit,
                Err(outcome) => return Ok(outcome),
            },
        };
        let settings = driver.create_start_settings(profile, Some(Assignment::Peer(request.thread)));
        return driver.start_session(settings, Some(permit)).await.map(|()| DeliveryOutcome::Started);
    }
    if record.profile != profile {
        driver.dispatch_event(Event::StopRequested(StopReason::LevelChanged)).await?;
        return Ok(DeliveryOutcome::Deferred(Deferral::Starting));
    }

    let observation = driver.get_process().observe_settled_activity().await;
    let running = observation.as_ref().ok().and_then(Option::as_ref);
    // Only an idle program can receive the paste. For any other, this call is a poll.
    let can_paste = running.is_some_and(|observation| observation.activity == Activity::Idle);
    let freshness = if can_paste { Freshness::Since(request.received_at) } else { Freshness::Cached };
    if context.is_stale(record, freshness).await {
        let turn = running.map_or(Turn::Unknown, Observation::get_turn);
        driver.dispatch_event(Event::StaleChecked { is_stale: true, turn }).await?;
        let deferral = if driver.get_record().is_live() { Deferral::Stale } else { Deferral::Starting };
        return Ok(DeliveryOutcome::Deferred(deferral));
    }
    let delivery = context.launcher.environment.get_profile(profile)?.delivery;
    let prompt = Prompt::Message { thread: &request.thread, text: &request.text, delivery };
    let deferral = paste_prompt(driver, observation?, &request.thread.get_paste_id(), prompt).await?;
    Ok(deferral.map_or(DeliveryOutcome::Delivered, DeliveryOutcome::Deferred))
}

/// Returns the permit for starting the session of `request`, or the outcome if it cannot start now.
/// `record` is `None` for a new thread.
pub async fn reserve_start(
    context: &ServiceContext,
    request: &DeliveryRequest,
    record: Option<&SessionRecord>,
) -> std::result::Result<CapacityPermit, DeliveryOutcome> {
    let profile = context.settings.get_profile_name(request.thread.level);
    let validate = async |freshness| {
        let validation = context.launcher.validate_profile(profile, None, freshness).await;
        validation.map_err(|error| DeliveryOutcome::Deferred(Deferral::InvalidProfile(error)))
    };
    validate(Freshness::Cached).await?;
    if let Some(record) = record.filter(|record| record.is_in_backoff(profile, clock::now())) {
        return Err(DeliveryOutcome::Deferred(Deferral::RestartBackoff {
            tmux_name: record.tmux_name.clone(),
            has_completed: record.status == SessionStatus::Completed,
            detail: record.detail.message.clone(),
        }));
    }
    let permit =
        context.capacity.try_acquire(request.thread.get_owner()).map_err(DeliveryOutcome::NoCapacity)?;
    // A start with a profile that broke since the cached validation would count as failed, with a backoff.
    validate(Freshness::Since(request.received_at)).await.map(|()| permit)
}
