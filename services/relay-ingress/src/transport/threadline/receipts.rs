//! The ack that a sender gets right after the commit. A refused stranger gets none.

use std::sync::Arc;

use doorkeep_domain::PeerId;
use doorkeep_policy::{Operation, Outcome, RateLimiter, Route, Rule};
use doorkeep_system::clock::now_monotonic;
use doorkeep_threadline::Body;

use super::{
    acks::{Ack, AckSender, build_status_body},
    key_cache::KeyCache,
    rate_limiter::TrafficClass,
};
use crate::{
    domain::{DeliveryStatus, InboundMessage, RefusalCause, Verdict},
    store::InsertOutcome,
};

/// For each peer.
const DUPLICATE_ACKS_PER_MINUTE: u64 = 5;

pub struct ReceiptSender {
    acks: Arc<AckSender>,
    keys: Arc<KeyCache>,
    duplicate_limiter: RateLimiter<PeerId>,
}

impl ReceiptSender {
    pub fn new(acks: Arc<AckSender>, keys: Arc<KeyCache>) -> Self {
        Self { acks, keys, duplicate_limiter: RateLimiter::new(DUPLICATE_ACKS_PER_MINUTE) }
    }

    /// Returns whether an ack was queued. `outcome` is `None` if `message` was not admitted.
    pub async fn send_receipt(
        &mut self,
        message: &InboundMessage,
        verdict: &Verdict,
        outcome: Option<InsertOutcome>,
    ) -> bool {
        let Some(sender) = message.sender.filter(|_| message.expects_ack) else { return false };
        let is_probe = verdict.get_outcome() == Outcome::Consume && message.get_operation().is_probe();
        let is_queue_full = outcome == Some(InsertOutcome::QueueFull);
        let is_refused = verdict.get_outcome() == Outcome::Refuse || is_queue_full;
        let is_duplicate = outcome == Some(InsertOutcome::Duplicate) || is_probe && verdict.is_duplicate();

        let body = if is_refused {
            let is_over_quota = is_queue_full || verdict.get_rule() == Some(Rule::Budget);
            let cause = if is_over_quota { RefusalCause::Quota } else { RefusalCause::Other };
            (message.accepts_statuses && !verdict.is_from_stranger() && self.acks.try_acquire_status(sender))
                .then(|| build_status_body(DeliveryStatus::Refused(cause), &message.id))
        } else if is_duplicate {
            // Repeating one id must not get an untrusted sender more probes than its budget.
            let is_uncharged_probe = is_probe && verdict.is_from_stranger();
            (!is_uncharged_probe && self.duplicate_limiter.try_acquire(sender, now_monotonic()))
                .then(|| build_receipt_body(message))
        } else {
            (outcome.is_some() || is_probe).then(|| build_receipt_body(message))
        };
        let Some(body) = body else { return false };

        let cipher =
            (is_refused && message.route == Route::Sealed).then(|| self.keys.get_cached(sender)).flatten();
        let ack = Ack {
            recipient: sender,
            thread_id: &message.thread_id,
            message_id: &message.id,
            body,
            cipher: cipher.as_deref(),
            class: if verdict.is_from_stranger() { TrafficClass::LowPriorityAck } else { TrafficClass::Ack },
        };
        match outcome {
            Some(InsertOutcome::Inserted) => self.acks.send_or_defer(ack).await,
            _ => self.acks.send_now(ack).await,
        }
    }
}

fn build_receipt_body(message: &InboundMessage) -> Body {
    if message.accepts_statuses {
        return build_status_body(DeliveryStatus::Queued, &message.id);
    }
    let in_reply_to = vec![message.id.as_str().into()];
    Body { in_reply_to, ..Body::new_typed(Operation::ACK.name(), Operation::AUTO_ACK_TEXT) }
}
