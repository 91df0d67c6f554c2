//! Threadline's implementation of the core's [`Transport`].

use std::sync::Arc;

use doorkeep_domain::PeerId;
use doorkeep_policy::Operation;
use doorkeep_threadline::{Body, BodyType};
use futures_util::{FutureExt, future::BoxFuture};

use super::{
    acks::{Ack, AckSender, build_status_body},
    codec::encode_outbox_message,
    key_cache::KeyCache,
    rate_limiter::TrafficClass,
    spans::MESSAGING_SYSTEM,
};
use crate::{
    clients::TrustService,
    core::{OutgoingMessage, Transport},
    domain::{DeliveryStatus, EncodedMessage, InboxMessage},
    error::IngressError,
};

pub struct ThreadlineAdapter {
    pub local_id: PeerId,
    pub trust: TrustService,
    pub keys: Arc<KeyCache>,
    pub acks: Arc<AckSender>,
}

impl Transport for ThreadlineAdapter {
    fn get_system_name(&self) -> &'static str {
        MESSAGING_SYSTEM
    }

    fn encode_message(&self, message: OutgoingMessage) -> Result<EncodedMessage, IngressError> {
        let OutgoingMessage { thread, operation, text, in_reply_to, sealing_key } = message;
        let cipher = self.keys.get_for_plan(sealing_key)?;
        let body = Body {
            kind: if operation == Operation::MESSAGE {
                BodyType::Absent
            } else {
                BodyType::Named(operation.name().into())
            },
            accepts_status_acks: true,
            in_reply_to: in_reply_to.into_iter().map(String::from).collect(),
            is_marked_credential: operation == Operation::CREDENTIAL,
            // instar measures a plaintext body without this field and with `text` renamed to `content`.
            // The field is the longer difference, so a body within our limit is within instar's.
            accepts_refusal_notices: cipher.is_none(),
            seals_chat: cipher.is_some(),
            ..Body::new_chat(text)
        };
        encode_outbox_message(self.local_id, thread, &body, cipher.as_deref())
    }

    fn report_status<'a>(&'a self, message: &'a InboxMessage, status: DeliveryStatus) -> BoxFuture<'a, ()> {
        self.send_status_ack(message, status).boxed()
    }

    fn clear_trust_cache(&self) {
        self.keys.clear();
    }
}

impl ThreadlineAdapter {
    /// A stranger gets no status. A peer that has pinned our key accepts one only sealed.
    async fn send_status_ack(&self, message: &InboxMessage, status: DeliveryStatus) {
        let recipient = message.thread.peer;
        let is_eligible =
            message.expects_ack && message.accepts_statuses && !message.verdict.is_from_stranger();
        if is_eligible
            && self.acks.try_acquire_status(recipient)
            && let Ok(Ok(plan)) = self.trust.plan_send(recipient.to_string(), "", true).await
            && let Ok(cipher) = self.keys.get_for_plan(plan.sealing_key.as_deref())
        {
            let ack = Ack {
                recipient,
                thread_id: &message.thread.thread_id,
                message_id: &message.id,
                body: build_status_body(status, &message.id),
                cipher: cipher.as_deref(),
                class: TrafficClass::LowPriorityAck,
            };
            self.acks.send_or_defer(ack).await;
        }
    }
}
