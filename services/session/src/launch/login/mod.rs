//! Which login files a session gets, and in what form.
//!
//! A refresh token is valid once, so a session that uses one logs its owner out. A file that holds
//! one is withheld. Any other login file is copied into `{run}`, or granted read-only.

mod content;
mod files;
mod known_agents;

pub use files::{Link, LoginFiles};
