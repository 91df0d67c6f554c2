//! Ingress's database. All of the service's SQL is here.

mod columns;
pub mod credentials;
mod database;
pub mod inbox;
mod inbox_writer;
mod message_id_index;
mod migrations;
pub mod outbox;
pub mod pause;
pub mod peer_reports;
mod predicates;
mod queue_counts;
mod retention;
pub mod spool;
#[cfg(test)]
mod tests;

pub use database::Store;
pub use inbox_writer::{InboxWriter, InsertOutcome, count_admitted};
pub use message_id_index::MessageIdIndex;
pub use queue_counts::QueueCounts;
pub use retention::{ReplayWindow, Retention};
