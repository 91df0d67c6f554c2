//! What a peer's ack, notice or reply says about outgoing messages.

use doorkeep_domain::MessageId;

use super::outbox::OutboxState;

pub struct PeerReport {
    pub status: PeerStatus,
    pub target: ReportTarget,
}

/// Which of the messages to the reporting peer a report applies to.
pub enum ReportTarget {
    Messages(Vec<MessageId>),
    /// The oldest on the report's own thread that has been sent and has no report yet.
    OldestOnThread,
    /// All recent plaintext that has no report yet.
    RecentPlaintext,
}

pub struct PeerStatus {
    pub rank: ReportRank,
    pub state: OutboxState,
    pub detail: String,
}

impl PeerStatus {
    pub fn new(rank: ReportRank, state: OutboxState, detail: impl Into<String>) -> Self {
        Self { rank, state, detail: detail.into() }
    }

    pub fn new_received() -> Self {
        Self::new(ReportRank::Received, OutboxState::Acked, "")
    }

    pub fn new_read() -> Self {
        Self::new(ReportRank::Read, OutboxState::Acked, "read")
    }
}

/// A report replaces an earlier one of the same or a lower rank, as in instar. Stored by number.
#[derive(Clone, Copy)]
pub enum ReportRank {
    Received = 1,
    Held = 2,
    Unacknowledged = 3,
    Unknown = 4,
    Dropped = 5,
    Read = 6,
}
