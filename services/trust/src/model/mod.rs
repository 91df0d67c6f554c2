//! The service's domain types. They do no I/O and know no protobuf.

pub mod audit;
pub mod counters;
pub mod invite;
pub mod plan;
pub mod profile;
pub mod refusals;
pub mod verdict;
