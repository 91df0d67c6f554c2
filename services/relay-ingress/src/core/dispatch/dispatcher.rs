//! The loop that loads waiting messages and starts their attempts.

use std::{sync::Arc, time::Instant};

use doorkeep_domain::DeferReason;
use tokio::{task::JoinSet, time::sleep_until};

use super::{
    attempt::DeliveryAttempts,
    control::DispatchControl,
    schedule::{Schedule, ScheduledAttempt},
};
use crate::{
    domain::Deferral,
    store::{Store, inbox},
};

/// Attempts each waiting message until it is delivered or withheld.
pub async fn run_dispatcher(store: Store, control: Arc<DispatchControl>, attempts: DeliveryAttempts) {
    let attempts = Arc::new(attempts);
    let (mut schedule, mut in_flight, mut last_loaded_seq) = (Schedule::default(), JoinSet::new(), 0);
    // An earlier process may have left messages waiting.
    control.notify_admission();
    loop {
        control.wait_until_resumed().await;
        while let Some(attempt) = schedule.start_next(Instant::now()) {
            let (control, attempts) = (control.clone(), attempts.clone());
            in_flight.spawn(async move { (attempt, run_unless_paused(&control, &attempts, attempt).await) });
        }
        let wake_time = schedule.get_wake_time();
        tokio::select! {
            Some(Ok((attempt, deferral))) = in_flight.join_next() => {
                schedule.finish_attempt(attempt, deferral.as_ref(), Instant::now());
            }
            () = sleep_until(wake_time.unwrap_or_else(Instant::now).into()), if wake_time.is_some() => {}
            () = control.wait_for_admission() => {
                let page = store.run_with_retry(move |db| inbox::list_waiting(db, last_loaded_seq)).await;
                if let Some(last) = page.last() {
                    last_loaded_seq = last.seq;
                    control.notify_admission();
                }
                page.into_iter().for_each(|message| schedule.add_message(message));
            }
        }
    }
}

async fn run_unless_paused(
    control: &DispatchControl,
    attempts: &DeliveryAttempts,
    attempt: ScheduledAttempt,
) -> Option<Deferral> {
    // The token is taken first, so that a pause either is seen here or waits for this attempt.
    let _token = control.track_attempt();
    if control.is_paused() {
        return Some(Deferral { reason: Some(DeferReason::Paused), ..Deferral::default() });
    }
    attempts.run_attempt(attempt.seq, attempt.deferral_count).await
}
