//! The harness of the end-to-end tests and the benchmark. It runs the binaries in the target directory, so
//! build the whole workspace: `cargo test`, or `cargo test NAME`.

mod agent_log;
mod assertions;
mod cli;
mod collector;
mod http_client;
mod json;
mod peer;
mod process;
mod relay;
mod runtime;
mod services;
mod session;
mod settings;
mod stack;
mod wait;

pub use agent_log::AgentLog;
pub use assertions::assert_contains;
pub use cli::Cli;
pub use collector::{Collector, Span};
pub use doorkeep_config::ServiceId;
pub use http_client::{HttpResponse, send_http_request};
pub use json::Json;
pub use peer::{Peer, ReceivedMessage, TestMessage};
pub use process::{find_binary, is_process_alive, run_without_dac_override, signal_process};
pub use relay::ScriptedRelay;
pub use runtime::RUNTIME;
pub use session::{OPERATOR_SESSION, SessionTestExt, format_pane_target};
pub use stack::Stack;
pub use wait::{wait_for_value, wait_until, wait_with_timeout};
