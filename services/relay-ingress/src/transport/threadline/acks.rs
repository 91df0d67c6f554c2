//! Encoding and sending acks.

use std::sync::Arc;

use doorkeep_domain::{MessageId, PeerId, ThreadId};
use doorkeep_policy::{Operation, RateLimiter};
use doorkeep_system::clock::now_monotonic;
use doorkeep_threadline::{AckDetail, Body, EnvelopeHeader, PeerCipher};
use parking_lot::Mutex;

use super::{
    codec::encode_envelope,
    connection::RelayConnection,
    deferred_acks::{DeferredAcks, QueueFull},
    envelope_ids::generate_ack_id,
    rate_limiter::TrafficClass,
};
use crate::{
    core::DispatchControl,
    domain::{DeliveryStatus, RefusalCause},
};

/// For each peer. It does not count the receipt, which every stored message gets.
const STATUS_ACKS_PER_MINUTE: u64 = 20;

pub struct Ack<'a> {
    pub recipient: PeerId,
    pub thread_id: &'a ThreadId,
    /// The acknowledged message.
    pub message_id: &'a MessageId,
    pub body: Body,
    /// `None` means plaintext.
    pub cipher: Option<&'a PeerCipher>,
    pub class: TrafficClass,
}

pub struct AckSender {
    local_id: PeerId,
    connection: Arc<RelayConnection>,
    deferred_acks: Arc<DeferredAcks>,
    dispatch: Arc<DispatchControl>,
    status_limiter: Mutex<RateLimiter<PeerId>>,
}

impl AckSender {
    pub fn new(
        local_id: PeerId,
        connection: Arc<RelayConnection>,
        deferred_acks: Arc<DeferredAcks>,
        dispatch: Arc<DispatchControl>,
    ) -> Self {
        let status_limiter = Mutex::new(RateLimiter::new(STATUS_ACKS_PER_MINUTE));
        Self { local_id, connection, deferred_acks, dispatch, status_limiter }
    }

    /// Counts one status ack to `recipient`, unless that would exceed [`STATUS_ACKS_PER_MINUTE`].
    pub fn try_acquire_status(&self, recipient: PeerId) -> bool {
        self.status_limiter.lock().try_acquire(recipient, now_monotonic())
    }

    /// Returns whether the ack was queued.
    pub async fn send_now(&self, ack: Ack<'_>) -> bool {
        let Some(envelope) = self.encode_ack(&ack) else { return false };
        self.connection.send_ack(&envelope, ack.class, ack.recipient).await
    }

    /// As [`Self::send_now`], for an ack that a reply to its message would make redundant.
    pub async fn send_or_defer(&self, ack: Ack<'_>) -> bool {
        // While delivery is paused, no reply can replace the ack.
        if !self.connection.has_rate_limiter() || self.dispatch.is_paused() && self.connection.is_connected()
        {
            return self.send_now(ack).await;
        }
        let Some(envelope) = self.encode_ack(&ack) else { return false };
        match self.deferred_acks.try_insert((ack.recipient, ack.message_id.clone()), envelope, ack.class) {
            Ok(()) => true,
            Err(QueueFull { envelope }) => {
                self.connection.send_ack(&envelope, ack.class, ack.recipient).await
            }
        }
    }

    fn encode_ack(&self, ack: &Ack) -> Option<String> {
        let id = generate_ack_id();
        let header = EnvelopeHeader {
            from: self.local_id,
            to: ack.recipient,
            thread_id: ack.thread_id.as_str(),
            message_id: id.as_str(),
            sent_at: jiff::Timestamp::now(),
        };
        encode_envelope(&header, &ack.body, ack.cipher).ok()
    }
}

/// Builds the body of a kinded ack, for a sender that accepts statuses.
pub fn build_status_body(status: DeliveryStatus, message_id: &MessageId) -> Body {
    let (kind, state, reason, text) = match status {
        DeliveryStatus::Queued => ("held", Some("queued"), None, Operation::AUTO_ACK_TEXT),
        DeliveryStatus::Waiting => ("held", Some("waiting"), Some("busy"), "Message waiting."),
        DeliveryStatus::Read => ("read", None, None, "Message read."),
        DeliveryStatus::Refused(cause) => {
            let reason = match cause {
                RefusalCause::Quota => "quota",
                RefusalCause::Other => "other",
            };
            ("held", Some("refused"), Some(reason), "Message refused.")
        }
    };
    let detail = AckDetail {
        kind: kind.into(),
        state: state.map(Into::into),
        reason: reason.map(Into::into),
        ref_message_ids: vec![message_id.as_str().into()],
    };
    Body { ack: Some(detail), ..Body::new_typed(Operation::ACK.name(), text) }
}
