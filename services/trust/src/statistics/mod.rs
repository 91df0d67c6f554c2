//! The consumers of verdicts: counters, history, the pending list, recent verdicts and telemetry.

mod collector;
mod deduplicator;
mod pending_list;
mod recent_verdicts;
mod telemetry;

pub use collector::{SharedStatistics, Statistics};
pub use recent_verdicts::VerdictFilter;
