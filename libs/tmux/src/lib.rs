//! A private tmux server, called so that no name or path can act as a flag, a format, a command
//! or another session's name.

mod client;
mod error;
mod name;

pub use client::{Tmux, capture_own_screen};
pub use error::Error;
pub use name::Name;
