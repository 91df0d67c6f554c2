//! The program in a session: running it, observing it and prompting it.

pub mod acknowledgement;
pub mod activity;
pub mod echo;
pub mod hook_state;
pub mod process;
pub mod prompt;
pub mod respawner;
