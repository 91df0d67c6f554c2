//! One client's WebSocket connection.

mod authenticated;
mod close_reason;
mod lifecycle;
mod login;
mod socket;

pub use lifecycle::serve_connection;
