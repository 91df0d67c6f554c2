//! Starting and stopping services.

mod definition;
mod runner;
mod signals;

pub use definition::{Context, ServiceDefinition};
pub use runner::{raise_open_file_limit, run_during, run_standalone, run_until_signal};
pub use signals::listen_for_stop_signal;
