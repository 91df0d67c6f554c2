//! A session's lifecycle as a pure state machine: no I/O, no clock and no randomness.

mod event;
mod lifecycle;
mod refresh;
mod state;
#[cfg(test)]
mod tests;
mod transition;

pub use event::{
    Assignment, Effect, Event, LaunchInput, LogEntry, RunOutcome, StartSettings, SupervisorStatus, Timer,
};
pub use state::SessionState;
pub use transition::apply_event;
