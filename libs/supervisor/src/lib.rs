//! The supervisor: the process that a tmux pane runs, and that runs the agent on its own pseudoterminal.
//!
//! It observes what tmux cannot report: whether the program accepts bracketed pastes, whether a
//! user has typed a partial line, and whether the program has read its input. Its pastes bypass
//! copy mode and synchronised panes. As the subreaper of the program's descendants it can terminate
//! all of them and no other process. It outlives the session service, which reconnects to its socket.

mod client;
mod descendants;
pub mod parsers;
mod protocol;
mod server;
mod terminal;

pub use client::{SupervisorClient, SupervisorError};
pub use protocol::{ExitReason, ExitRecord, LaunchSpec, Paste, SUBCOMMAND, SupervisorState};
pub use server::{ScreenMatcher, run_supervisor};
