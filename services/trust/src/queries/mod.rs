//! Reports. Each runs on a read-only connection and another thread, so that no verdict waits for it.

mod pending_report;
mod trust_queries;

pub use pending_report::{PendingFilter, PendingPeer, RolloutReport};
pub use trust_queries::{AuditRange, ServiceStatus, TrustQueries};
