//! The commands of the operator and of agents. None of them opens a service's database.
//!
//! A module in `commands` declares one command's arguments and makes its calls. `render` turns the
//! results into text, and `output` writes that text or the JSON.

mod archive;
mod cli;
mod commands;
mod context;
mod demo_environment;
mod diagnostics;
mod error;
mod failure;
mod help;
mod input;
mod instar;
mod mcp;
mod output;
pub mod peer_file;
mod prompt;
mod render;
mod services;
mod session_inbox;
mod settings_file;
mod test_peer;

pub use cli::run_command_line;
