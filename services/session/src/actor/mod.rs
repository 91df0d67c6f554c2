//! The actor of one session: the only writer of its row, and the only one to control its supervisor.
//!
//! `task` receives commands and wakeups, and turns each into events. `driver` applies an event to the
//! pure `machine`, stores the result and runs the effects. Long waits are futures in `waits`, which the
//! task polls beside its queue, so a stop never waits for one.

mod command;
mod delivery;
mod driver;
mod machine;
mod operations;
mod prompt;
mod refresh;
mod storage;
mod task;
mod waits;

pub use command::{Command, DeliveryOutcome, DeliveryRequest, Envelope, Reply};
pub use delivery::reserve_start;
pub use machine::Assignment;
pub use operations::RESTART_DELAY;
pub use task::run_actor;
