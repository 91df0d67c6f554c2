//! The real binary, over real sockets, on a real SQLite file.

#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

mod client;
mod discovery;
mod login;
mod process;
mod queue;
mod routing;
mod slow_readers;
mod telemetry;
mod transcripts;
