//! Delivery from the inbox: in order on each thread, and fairly between peers.

mod attempt;
mod control;
mod dispatcher;
mod schedule;

pub use attempt::DeliveryAttempts;
pub use control::DispatchControl;
pub use dispatcher::run_dispatcher;
