//! The service's value types. They do no I/O.

pub mod cause;
pub mod conversation;
pub mod deferral;
pub mod health;
pub mod record;
pub mod refresh;
pub mod start_error;
pub mod thread;
