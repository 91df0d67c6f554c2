//! The protocol between a supervisor and its client: one line of JSON each way per connection.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

/// The first argument that makes a Doorkeep binary run as a supervisor.
pub const SUBCOMMAND: &str = "__keeper";

/// Increment it with any change to a request or a response. A supervisor outlives an upgrade, so three
/// things never change: the requests `State` and `Stop`, and the key `protocol_version`.
pub(crate) const PROTOCOL_VERSION: u32 = 1;

/// A supervisor's files, which share a path prefix and differ in their extension.
#[derive(Clone, Debug)]
pub(crate) struct SupervisorFiles {
    /// Read and removed at startup. A tmux command line has a size limit and is visible to all users.
    pub launch: PathBuf,
    pub socket: PathBuf,
    /// Written at exit.
    pub exit: PathBuf,
    /// Identifies the run, for a client that reconnects.
    pub run_id: PathBuf,
}

impl SupervisorFiles {
    pub fn new(path_prefix: &Path) -> Self {
        let file = |extension| path_prefix.with_extension(extension);
        Self { launch: file("launch"), socket: file("sock"), exit: file("exit"), run_id: file("id") }
    }
}

/// The program to run.
#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchSpec {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub working_directory: PathBuf,
    /// Its whole environment, except the variables that tmux sets for the pane.
    pub env: BTreeMap<String, String>,
    /// Whether it inherits `TMUX` and `TMUX_PANE`.
    pub inherit_tmux_env: bool,
    /// The pattern that matches its screen while a dialog is open.
    pub dialog_pattern: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    State,
    Paste(Paste),
    /// Has no response. The connection closes when the supervisor exits.
    Wait,
    /// Terminates the program, and then behaves as `Wait`.
    Stop,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Paste {
    /// Reported as `last_paste_id`, so that a client that missed the response can recover it.
    pub id: String,
    /// It may contain no control characters except line feeds and tabs.
    pub text: String,
    /// The paste mode that `text` was rendered for. If the program has changed it, nothing is pasted.
    pub is_bracketed: bool,
    pub submit_pause: Duration,
    /// The program may print a secret at any later time, so its output tail is discarded.
    pub is_secret: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SupervisorState {
    pub protocol_version: u32,
    pub pane_id: String,
    pub uptime: Duration,
    /// The program has exited or is being terminated, whatever its screen still shows.
    pub is_terminating: bool,
    pub accepts_bracketed_paste: bool,
    /// A user has typed a line and not submitted it.
    pub has_draft: bool,
    /// The program has not read all of its input.
    pub has_unread_input: bool,
    /// The time since the program last read an Enter.
    pub since_submit: Option<Duration>,
    pub since_input: Duration,
    pub since_output: Duration,
    pub last_paste_id: Option<String>,
}

/// The content of the exit file. It is read across upgrades, so its keys are fixed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExitRecord {
    #[serde(rename = "ending")]
    pub reason: ExitReason,
    /// The program's last lines, without escape sequences. They may quote a peer, and are empty if
    /// the program was given a secret.
    #[serde(rename = "last_lines")]
    pub output_tail: String,
    #[serde(rename = "last_pasted")]
    pub last_paste_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExitReason {
    Status(i32),
    Signal(i32),
    /// The supervisor received `Stop`, or its pane was closed.
    Stopped,
    NotStarted(String),
}

impl fmt::Display for ExitReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "the program exited with status {status}"),
            Self::Signal(signal) => write!(f, "the program was killed by signal {signal}"),
            Self::Stopped => write!(f, "its tmux session was closed"),
            Self::NotStarted(cause) => write!(f, "the program could not be started: {cause}"),
        }
    }
}
