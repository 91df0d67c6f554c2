//! Where a message is delivered, and how far its delivery has progressed.

use std::time::Duration;

use doorkeep_domain::{DeferReason, MessageId, ThreadKey};
use doorkeep_policy::Route;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeliveryTarget {
    /// The thread's session, which the session service starts if necessary.
    Session,
    /// The operator's agent, which started the thread and polls for its replies.
    OperatorAgent,
}

/// A thread and one of its messages, with what trust needs to recheck that message.
#[derive(Clone, Debug)]
pub struct ThreadContext {
    pub key: ThreadKey,
    pub message_id: MessageId,
    pub operation: String,
    pub route: Route,
}

/// The result of a delivery attempt after which the message is still waiting.
#[derive(Clone, Debug, Default)]
pub struct Deferral {
    pub reason: Option<DeferReason>,
    /// The reason in prose.
    pub cause: String,
    /// `None` means to retry immediately.
    pub retry_after: Option<Duration>,
    /// The cause is a limit or an outage that applies to other threads too.
    pub is_shared: bool,
}

/// What a sender is told about its message.
#[derive(Clone, Copy, Debug)]
pub enum DeliveryStatus {
    Queued,
    Waiting,
    Read,
    Refused(RefusalCause),
}

/// All that a sender may learn about why it was refused.
#[derive(Clone, Copy, Debug)]
pub enum RefusalCause {
    Quota,
    Other,
}
