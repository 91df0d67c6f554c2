//! Sending the outbox's pending messages to the relay until it has accepted or rejected each.

use std::{sync::Arc, time::Duration};

use doorkeep_domain::{MessageId, Timestamp};
use doorkeep_system::clock::now_monotonic;
use doorkeep_threadline::frame::{self, AckStatus};

use super::{connection::RelayConnection, rate_limiter::TrafficClass, rejection::RelayRejection};
use crate::{
    core::{Outbox, SendDecision},
    domain::{FailureReason, OutboxState},
    store::{
        Store,
        outbox::{self, SendResult},
    },
};

/// How long the relay has to answer before a message is sent again.
const RELAY_ACK_TIMEOUT: Duration = Duration::from_secs(30);
/// After a temporary rejection, the delay is this doubled for each attempt so far.
const BASE_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(10);
const MIN_RETRY_DELAY: Duration = Duration::from_secs(1);

/// The relay's response to one envelope.
pub struct RelayAck {
    pub status: AckStatus,
    /// Parsed from `reason`. It applies only if `status` is `Rejected`.
    pub rejection: RelayRejection,
    pub reason: String,
    /// The monotonic time that the relay's `retryAfterSec` gives.
    pub retry_at: Option<Timestamp>,
}

impl RelayAck {
    fn to_send_result(&self, attempt_count: u64, now: Timestamp) -> SendResult<'_> {
        let (state, failure_reason) = match (self.status, self.rejection) {
            (AckStatus::Delivered, _) => (OutboxState::Sent, None),
            (AckStatus::Queued, _) => (OutboxState::Queued, None),
            // The relay accepted an earlier attempt, and only its response was lost.
            (AckStatus::Rejected, RelayRejection::Duplicate) if attempt_count > 1 => {
                (OutboxState::Sent, None)
            }
            (AckStatus::Rejected, RelayRejection::RateLimited | RelayRejection::NewIdentityRateLimited) => {
                (OutboxState::Pending, Some(FailureReason::RateLimited))
            }
            (AckStatus::Rejected, RelayRejection::QueueFull) => {
                (OutboxState::Pending, Some(FailureReason::QueueFull))
            }
            (AckStatus::Rejected, RelayRejection::Duplicate | RelayRejection::Other) => {
                (OutboxState::Failed, Some(FailureReason::Rejected))
            }
        };
        let retry_at = match self.retry_at {
            Some(retry_at) => retry_at.max(now + MIN_RETRY_DELAY),
            None => now + (BASE_RETRY_DELAY * (1 << attempt_count.min(20))).min(MAX_RETRY_DELAY),
        };
        SendResult { state, failure_reason, detail: failure_reason.map_or("", |_| &self.reason), retry_at }
    }
}

pub struct Sender {
    pub store: Store,
    pub outbox: Arc<Outbox>,
    pub connection: Arc<RelayConnection>,
}

impl Sender {
    pub async fn run_forever(self: Arc<Self>) {
        let mut connection_state = self.connection.watch_state();
        loop {
            let next_due_at =
                if self.connection.is_connected() { self.send_due_messages().await } else { None };
            let delay = next_due_at.map_or(Duration::MAX, |due_at| due_at.duration_since(now_monotonic()));
            tokio::select! {
                () = self.outbox.queue_changed.notified() => {}
                () = tokio::time::sleep(delay) => {}
                // What was written to a lost connection may never have arrived.
                _ = connection_state.changed() => self.store.run_with_retry(|db| outbox::reset_retry_times(db)).await,
            }
        }
    }

    pub async fn record_relay_ack(&self, id: MessageId, ack: RelayAck) {
        let record = move |db: &mut rusqlite::Connection| {
            let result = ack.to_send_result(outbox::count_attempts(db, &id)?, now_monotonic());
            outbox::record_send_result(db, &id, &result)
        };
        self.store.run_with_retry(record).await;
        self.outbox.notify_send_result();
    }

    pub async fn record_expiry(&self, id: MessageId) {
        let result = SendResult {
            state: OutboxState::Failed,
            failure_reason: Some(FailureReason::Expired),
            detail: "it expired in the relay's queue before the peer came online",
            retry_at: Timestamp::EPOCH,
        };
        self.store.run_with_retry(move |db| outbox::record_send_result(db, &id, &result)).await;
        self.outbox.notify_send_result();
    }

    /// Returns the monotonic time at which the next message is due.
    async fn send_due_messages(&self) -> Option<Timestamp> {
        let mut due_times = Vec::new();
        for (seq, due_at) in self.store.run_with_retry(|db| outbox::list_queue_heads(db)).await {
            due_times.push(if due_at > now_monotonic() { due_at } else { self.attempt_send(seq).await });
        }
        due_times.into_iter().min()
    }

    /// Returns the monotonic time at which to check this message's recipient again.
    async fn attempt_send(&self, seq: i64) -> Timestamp {
        let blocked_until = self.connection.get_blocked_until();
        if now_monotonic() < blocked_until {
            return blocked_until;
        }
        let may_send = match self.outbox.authorize_send(seq).await {
            SendDecision::Send { recipient } => {
                self.connection.try_acquire_send(TrafficClass::Message, recipient).await
            }
            SendDecision::RetryLater => false,
            SendDecision::Skip => return now_monotonic(),
        };
        if !may_send {
            return now_monotonic() + MIN_RETRY_DELAY;
        }
        let retry_at = now_monotonic() + RELAY_ACK_TIMEOUT;
        if let Some(envelope) =
            self.store.run_with_retry(move |db| outbox::begin_attempt(db, seq, retry_at)).await
        {
            self.connection.send_frame(frame::build_message_frame(&envelope)).await;
        }
        retry_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejection_determines_state_failure_reason_and_retry_delay() {
        use {FailureReason as Failure, OutboxState::*, RelayRejection::*};
        for (rejection, attempt_count, retry_after_secs, expected) in [
            (Duplicate, 1, None, (Failed, Some(Failure::Rejected), 1)),
            (Duplicate, 2, None, (Sent, None, 2)),
            (QueueFull, 3, None, (Pending, Some(Failure::QueueFull), 4)),
            (QueueFull, 99, None, (Pending, Some(Failure::QueueFull), 600)),
            (RateLimited, 9, Some(0), (Pending, Some(Failure::RateLimited), 1)),
            (NewIdentityRateLimited, 1, Some(900), (Pending, Some(Failure::RateLimited), 900)),
        ] {
            let now = Timestamp::EPOCH;
            let retry_at = retry_after_secs.map(|seconds| now + Duration::from_secs(seconds));
            let ack = RelayAck { status: AckStatus::Rejected, rejection, reason: String::new(), retry_at };
            let result = ack.to_send_result(attempt_count, now);
            assert_eq!(
                (result.state, result.failure_reason, result.retry_at.duration_since(now).as_secs()),
                expected
            );
        }
    }
}
