//! Errors of tmux calls.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("tmux is not installed; install it (for example `apt-get install tmux`) and start again")]
    Missing,
    #[error("cannot run tmux: {0}")]
    Unusable(doorkeep_system::executable::Error),
    #[error("cannot run tmux: {0}")]
    Io(io::Error),
    #[error("cannot connect to {}: {cause}", path.display())]
    Socket { path: PathBuf, cause: io::Error },
    #[error("tmux did not respond within 5 s")]
    TimedOut,
    #[error("tmux failed: {stderr}")]
    Failed { stderr: String },
    #[error("{0:?} is not a tmux pane id")]
    InvalidPaneId(String),
    #[error("a tmux name is made of a-z, 0-9 and '-', and starts with a letter or a digit")]
    InvalidName,
}
