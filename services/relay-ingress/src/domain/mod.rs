//! The types that the layers of this service exchange. They do no I/O.

mod delivery;
mod inbound;
mod inbox;
mod outbox;
mod peer_report;
mod verdict;

pub use delivery::{Deferral, DeliveryStatus, DeliveryTarget, RefusalCause, ThreadContext};
pub use inbound::InboundMessage;
pub use inbox::{InboxMessage, InboxState, ReadProgress, WaitingMessage, WithholdReason};
pub use outbox::{EncodedMessage, FailureReason, Origin, OutboxMessage, OutboxState, PAIRING_THREAD_PREFIX};
pub use peer_report::{PeerReport, PeerStatus, ReportRank, ReportTarget};
pub use verdict::{Grantor, Verdict};
