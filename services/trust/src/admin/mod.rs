//! The operator's changes: grants, revokes, dismissals, the import, pairing and the mode.

pub mod dismissal;
pub mod grants;
pub mod import;
pub mod pairing;
mod plan_batch;
mod writer;

pub use writer::Admin;
