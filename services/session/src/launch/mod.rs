//! Resolves a session's record and profile to the program, directory and environment of a run.
//!
//! Everything here blocks on the file system, except [`Launcher`], which runs it on blocking threads.

mod cache;
mod digest;
mod environment;
mod interpreter;
mod launcher;
mod login;
mod placeholders;
mod run_files;
mod sandbox;
pub mod sandboxed_command;
mod spec;
mod validation;

pub use cache::Freshness;
pub use environment::LaunchEnvironment;
pub use launcher::Launcher;
pub use sandbox::select_sandbox_method;
pub use validation::{list_profile_errors, validate_profile};
