//! The transports. Each submits incoming messages to `core::Admission`, sends from `core::Outbox`, and
//! implements `core::Transport` to receive delivery statuses.

pub mod threadline;
