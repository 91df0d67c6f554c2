//! What ingress does with messages, whichever transport carries them.
//!
//! A transport submits incoming messages to [`Admission`], and takes outgoing ones from [`Outbox`]. The
//! core calls a transport only through the [`Transport`] trait.

mod admission;
mod conversation;
mod dispatch;
mod explain;
mod inbox;
mod outbox;
mod reconciler;
mod transport;

pub use admission::{Admission, CommittedBatch};
pub use conversation::{Conversations, MessagePart, ReadOptions};
pub use dispatch::{DeliveryAttempts, DispatchControl, run_dispatcher};
pub use explain::{Explainer, Explanation};
pub use inbox::{Inbox, InboxCounts, Viewer};
pub use outbox::{Author, Draft, Outbox, SendDecision};
pub use reconciler::Reconciler;
pub use transport::{OutgoingMessage, Transport};
