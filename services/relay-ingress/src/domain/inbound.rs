//! A message that a transport has received and that has no verdict yet.

use std::{borrow::Cow, time::SystemTime};

use doorkeep_domain::{MessageId, PeerId, ThreadId};
use doorkeep_policy::{Operation, Reason, Route};
use doorkeep_telemetry::Trace;

use super::peer_report::PeerReport;

/// It is decoded as far as possible. One with a `defect` is judged too, so that trust records the refusal.
pub struct InboundMessage {
    /// `None` only if there is a defect.
    pub sender: Option<PeerId>,
    /// Empty unless it is valid, so that it is always safe to log.
    pub id: MessageId,
    pub thread_id: ThreadId,
    pub operation_name: Cow<'static, str>,
    pub route: Route,
    pub text: String,
    /// More precise than a `Timestamp`, because spans and the latency metric start from it.
    pub arrived_at: SystemTime,
    pub trace: Trace,
    pub defect: Option<Reason>,
    /// It is sealed, and nothing in it shows that its sender also seals chat.
    pub may_be_credential: bool,
    /// Trust may have judged it before, with the response lost.
    pub is_retry: bool,
    pub expects_ack: bool,
    /// The sender understands delivery statuses, and not only a plain ack.
    pub accepts_statuses: bool,
    /// The outgoing messages that it replies to.
    pub in_reply_to: Vec<MessageId>,
    /// What it says about outgoing messages, if it is an ack.
    pub report: Option<PeerReport>,
}

impl InboundMessage {
    pub fn get_operation(&self) -> Operation<'_> {
        Operation::from_name(&self.operation_name)
    }
}
