//! Computing verdicts.

mod batch;
mod clock_monitor;
mod decision;
mod verdict_engine;

pub use batch::JudgedBatch;
pub use verdict_engine::{SharedEngine, VerdictEngine};
