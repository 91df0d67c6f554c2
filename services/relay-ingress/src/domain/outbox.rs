//! An outgoing message and its states.

use doorkeep_domain::{MessageId, ThreadKey, Timestamp};
use doorkeep_policy::Route;

/// Stored by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::FromRepr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[repr(u8)]
pub enum OutboxState {
    Pending = 1,
    Queued = 2,
    Sent = 3,
    Acked = 4,
    Refused = 5,
    Failed = 6,
}

impl OutboxState {
    /// Whether sending is over. A report may still replace one terminal state with another. Retention
    /// prunes only these states.
    pub fn is_terminal(self) -> bool {
        match self {
            Self::Pending => false,
            Self::Queued | Self::Sent | Self::Acked | Self::Refused | Self::Failed => true,
        }
    }
}

/// Why a message failed or, while it is pending, why its last attempt did. Stored by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum FailureReason {
    /// The check before sending refused a reply or a credential.
    TrustChanged,
    Rejected,
    Expired,
    RateLimited,
    QueueFull,
}

/// A row of the outbox.
#[derive(Clone, Debug)]
pub struct OutboxMessage {
    pub thread: ThreadKey,
    pub id: MessageId,
    pub state: OutboxState,
    /// What lists show. It is empty for a credential.
    pub text: String,
    pub route: Route,
    pub created_at: Timestamp,
    /// What the transport or the peer last reported.
    pub detail: String,
    pub failure_reason: Option<FailureReason>,
}

/// What is stored about a message's origin. A reply or a credential is rechecked before each attempt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// The inbox `seq` of the message that it replies to.
    pub reply_to: Option<i64>,
    pub is_credential: bool,
    /// The operator's agent wrote it. A thread that it starts belongs to that agent.
    pub is_from_operator_agent: bool,
}

/// A message in its transport's wire format.
pub struct EncodedMessage {
    pub id: MessageId,
    pub route: Route,
    pub created_at: Timestamp,
    pub envelope: String,
}

/// Starts the id of each thread that carries the steps of a pairing.
pub const PAIRING_THREAD_PREFIX: &str = "invite-";
