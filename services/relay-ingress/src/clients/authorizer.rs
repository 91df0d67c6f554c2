//! Asking trust for verdicts. Only this module constructs [`Admitted`] and [`DeliveryPermit`], and the
//! inbox and the session client accept nothing else. So no transport can bypass a verdict.
//!
//! What a verdict admits can be stored:
//!
//! ```
//! use doorkeep_relay_ingress::{Admitted, InboxWriter};
//! fn store_message(inbox: &mut InboxWriter, admitted: &Admitted) {
//!     inbox.insert_message(admitted).unwrap();
//! }
//! ```
//!
//! A message without a verdict cannot:
//!
//! ```compile_fail,E0308
//! use doorkeep_relay_ingress::{InboundMessage, InboxWriter};
//! fn store_message(inbox: &mut InboxWriter, unjudged: &InboundMessage) {
//!     inbox.insert_message(unjudged).unwrap();
//! }
//! ```
//!
//! Nor can an `Admitted` be forged, even from a genuine one:
//!
//! ```compile_fail,E0451
//! use doorkeep_relay_ingress::{Admitted, InboundMessage};
//! fn forge_admission(message: InboundMessage, genuine: Admitted) -> Admitted {
//!     Admitted { message, ..genuine }
//! }
//! ```
//!
//! Delivery accepts only the permit from a second verdict:
//!
//! ```
//! use doorkeep_relay_ingress::{DeliveryPermit, SessionService};
//! async fn deliver_message(sessions: SessionService, permit: DeliveryPermit) {
//!     sessions.deliver_to_session(permit).await.unwrap();
//! }
//! ```
//!
//! ```compile_fail,E0423
//! use doorkeep_relay_ingress::{DeliveryPermit, SessionService};
//! async fn deliver_message(sessions: SessionService) {
//!     sessions.deliver_to_session(DeliveryPermit(Default::default())).await.unwrap();
//! }
//! ```

use doorkeep_domain::PeerId;
use doorkeep_proto::{
    session::v1::{DeliverRequest, Thread},
    trust::v1::{self as proto, AuthorizationRequest, JudgeRequest, RecheckRequest},
};
use doorkeep_rpc::client::TrustClient;

use super::error::ClientError;
use crate::domain::{InboundMessage, InboxMessage, ThreadContext, Verdict};

/// The most messages in one call.
pub const MAX_BATCH_SIZE: usize = 256;

/// A message that trust has admitted.
pub struct Admitted {
    message: InboundMessage,
    sender: PeerId,
    verdict: Verdict,
}

impl Admitted {
    pub fn get_message(&self) -> &InboundMessage {
        &self.message
    }

    pub fn get_sender(&self) -> PeerId {
        self.sender
    }

    pub fn get_verdict(&self) -> &Verdict {
        &self.verdict
    }
}

pub enum Judged {
    Admitted(Admitted),
    /// Consumed or refused.
    NotAdmitted(InboundMessage, Verdict),
}

impl Judged {
    pub fn as_parts(&self) -> (&InboundMessage, &Verdict) {
        match self {
            Self::Admitted(Admitted { message, verdict, .. }) | Self::NotAdmitted(message, verdict) => {
                (message, verdict)
            }
        }
    }
}

/// A batch that has no verdicts, because the call to trust failed.
pub struct Unjudged {
    pub messages: Vec<InboundMessage>,
    pub error: ClientError,
}

/// A stored message that trust still admits at this moment.
pub struct DeliveryPermit(DeliverRequest);

impl DeliveryPermit {
    pub(super) fn into_request(self) -> DeliverRequest {
        self.0
    }
}

#[derive(Clone)]
pub struct Authorizer {
    client: TrustClient,
}

impl Authorizer {
    pub(super) fn new(client: TrustClient) -> Self {
        Self { client }
    }

    /// Returns the messages in the same order, each with its verdict.
    pub async fn judge_batch(&self, messages: Vec<InboundMessage>) -> Result<Vec<Judged>, Unjudged> {
        let asks = messages.iter().map(build_authorization_request).collect();
        let response = self.client.clone().judge(JudgeRequest { asks }).await.map_err(ClientError::from);
        let verdicts =
            match response.and_then(|it| validate_verdicts(it.into_inner().verdicts, messages.len())) {
                Ok(verdicts) => verdicts,
                Err(error) => return Err(Unjudged { messages, error }),
            };
        let judged = messages.into_iter().zip(verdicts).map(|(mut message, verdict)| {
            message.trace.sampled = verdict.is_traced();
            match message.sender {
                Some(sender) if verdict.is_admitted() && message.defect.is_none() => {
                    Judged::Admitted(Admitted { message, sender, verdict })
                }
                _ => Judged::NotAdmitted(message, verdict),
            }
        });
        Ok(judged.collect())
    }

    /// Asks again just before delivery, since trust can change while a message waits. The inner error is
    /// the verdict that refuses it.
    pub async fn authorize_delivery(
        &self,
        message: &InboxMessage,
    ) -> Result<Result<DeliveryPermit, Verdict>, ClientError> {
        let context = message.to_thread_context();
        let verdict = self.recheck_thread(&context).await?;
        if !verdict.is_admitted() {
            return Ok(Err(verdict));
        }
        let thread = Thread {
            peer: context.key.peer.to_string(),
            thread_id: context.key.thread_id.into(),
            message_id: context.message_id.into(),
            operation: context.operation,
            route: proto::Route::to_number(context.route),
            level: verdict.as_proto().level,
            stranger: verdict.is_from_stranger(),
        };
        let (text, is_fetched) = (message.text.clone(), message.read_progress.is_complete());
        Ok(Ok(DeliveryPermit(DeliverRequest { thread: Some(thread), text, is_fetched })))
    }

    pub async fn recheck_thread(&self, thread: &ThreadContext) -> Result<Verdict, ClientError> {
        Ok(self.recheck_threads(std::slice::from_ref(thread)).await?[0])
    }

    /// Returns trust's current verdict on each thread's message, in the same order. It charges no budget.
    pub async fn recheck_threads(&self, threads: &[ThreadContext]) -> Result<Vec<Verdict>, ClientError> {
        let mut verdicts = Vec::with_capacity(threads.len());
        for batch in threads.chunks(MAX_BATCH_SIZE) {
            let asks = batch.iter().map(build_recheck_request).collect();
            let response = self.client.clone().recheck(RecheckRequest { asks }).await?;
            verdicts.extend(validate_verdicts(response.into_inner().verdicts, batch.len())?);
        }
        Ok(verdicts)
    }
}

fn build_authorization_request(message: &InboundMessage) -> AuthorizationRequest {
    AuthorizationRequest {
        sender: message.sender.map_or_default(|sender| sender.to_string()),
        message_id: message.id.as_str().into(),
        operation: if message.defect.is_some() { "" } else { &message.operation_name }.into(),
        route: proto::Route::to_number(message.route),
        arrived_at: Some(message.arrived_at.into()),
        defect: message.defect.map_or_default(proto::Reason::to_number),
        traceparent: message.trace.to_string(),
        may_be_credential: message.may_be_credential,
        again: message.is_retry,
    }
}

fn build_recheck_request(thread: &ThreadContext) -> AuthorizationRequest {
    AuthorizationRequest {
        sender: thread.key.peer.to_string(),
        operation: thread.operation.clone(),
        route: proto::Route::to_number(thread.route),
        ..AuthorizationRequest::default()
    }
}

/// Fails unless there is one verdict for each request, and each has an outcome.
fn validate_verdicts(
    verdicts: Vec<proto::Verdict>,
    request_count: usize,
) -> Result<impl Iterator<Item = Verdict>, ClientError> {
    if verdicts.len() != request_count {
        return Err(ClientError::VerdictCountMismatch { request_count, verdict_count: verdicts.len() });
    }
    if verdicts.iter().any(|verdict| verdict.outcome() == proto::Outcome::Unspecified) {
        return Err(ClientError::new_invalid_trust_response("outcome"));
    }
    Ok(verdicts.into_iter().map(Verdict::from))
}
