//! The types that every service shares. This crate does no I/O, and knows no wire format or database.

mod deferral;
mod ids;
mod peer;
mod time;

pub use deferral::DeferReason;
pub use ids::{MessageId, RunId, SessionId, ThreadId, ThreadKey};
pub use peer::{InvalidPeerId, PeerId};
pub use time::{DAY, HOUR, MINUTE, Timestamp};
