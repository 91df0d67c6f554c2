//! The errors that the commands detect themselves.

use std::{io, net::SocketAddr, path::PathBuf};

use doorkeep_config::{PRIVATE_NETWORK_HINT, token::TokenRole};

use crate::render::text::format_count;

/// A variant's name in snake case is its `code` in `--json`, so renaming one is a breaking change.
/// A variant whose message has no cause is attached to that cause with `anyhow::Context`.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CliError {
    #[error("{0:#}")]
    HomeUnusable(anyhow::Error),
    #[error("{0:#}")]
    InvalidSettings(anyhow::Error),
    #[error("{0:#}")]
    NotInSession(anyhow::Error),
    #[error("cannot read {}", .0.display())]
    ReadFailed(PathBuf),
    #[error("cannot read standard input")]
    #[strum(serialize = "read_failed")]
    StdinReadFailed,
    #[error("cannot write {}", .0.display())]
    WriteFailed(PathBuf),
    #[error("cannot use {}", .0.display())]
    InvalidIdentity(PathBuf),
    #[error("{option} is out of range")]
    DurationOutOfRange { option: &'static str },
    #[error("attaching needs a terminal; without one, `doorkeep console` shows the screen")]
    TerminalRequired,
    #[error("there was no answer, so nothing was changed; {alternative}")]
    ConfirmationMissing { alternative: &'static str },
    #[error("nothing was changed; to proceed, run the command again and answer y")]
    ConfirmationDeclined,

    #[error("{0:#}")]
    ServiceFailed(anyhow::Error),
    #[error("the {service} service is running but not ready; see `doorkeep status`")]
    ServiceNotReady { service: &'static str },
    #[error("the trust service has stopped; start it with `doorkeep up`, then watch again")]
    WatchEnded,
    #[error("there is no free port on 127.0.0.1")]
    NoFreePort,
    #[error("cannot listen on {0}; choose another with --listen")]
    ListenFailed(SocketAddr),
    #[error(
        "--listen is {0}, and the console has no TLS, so its login would cross the network unencrypted; \
         listen on loopback behind an SSH tunnel, or {PRIVATE_NETWORK_HINT}"
    )]
    TlsRequired(SocketAddr),
    #[error("found {}; apply each remedy, then run `doorkeep doctor` again", format_count(*.problem_count, "problem"))]
    ChecksFailed { problem_count: u64 },
    #[error("the {0} token cannot be revoked; `doorkeep token {0} --rotate` replaces it")]
    TokenNotRevocable(TokenRole),

    #[error("the sender in --from has not used this message id; omit --from to list those that have")]
    SenderNotFound,
    #[error("cannot reach the relay at {url} ({cause}); is `doorkeep up` running?")]
    RelayUnreachable { url: String, cause: anyhow::Error },
    #[error("the host says that this invite is spent or revoked; ask for a new one")]
    InviteRejected,
    #[error("{}: {cause:#}; nothing was granted", path.display())]
    InvalidPeerFile { path: PathBuf, cause: anyhow::Error },
    #[error("{}: split the file, as its rows exceed one request ({cause}); nothing was granted", path.display())]
    PeerFileTooLarge { path: PathBuf, cause: String },
    #[error(
        "instar gave a level to {} above after a first message, an agent's proposal or an unfinished \
         pairing, without an operator's review. Nothing was imported. Pass --unreviewed keep to keep \
         those levels, or --unreviewed pending to put the peers on the pending list with no level",
        format_count(*.profile_count, "profile")
    )]
    UnreviewedProfiles { profile_count: u64 },

    #[error("--workspace")]
    InvalidWorkspace,
    #[error("--workspace: the path is not UTF-8")]
    #[strum(serialize = "invalid_workspace")]
    WorkspaceNotUtf8,
    #[error("the refresh of {tmux_name} failed: {cause}\n{SESSION_LIST_HINT}")]
    RefreshFailed { tmux_name: String, cause: String },
    #[error("the refresh of {tmux_name} was cancelled: {cause}\n{SESSION_LIST_HINT}")]
    RefreshCancelled { tmux_name: String, cause: String },
    #[error(
        "there is no tmux session {name:?} in {}; give the TMUX NAME that `doorkeep session list` shows",
        home.display()
    )]
    TmuxSessionNotFound { name: String, home: PathBuf },
    #[error("{tmux_name} is not running: {detail}\n`doorkeep session start {tmux_name}` resumes it.")]
    SessionNotRunning { tmux_name: String, detail: String },
    #[error("{tmux_name} runs on another tmux server; attach where the session service runs")]
    SessionNotLocal { tmux_name: String },
    #[error("cannot run tmux")]
    TmuxFailed,

    #[error("standard output is a terminal; redirect the archive to a file")]
    OutputIsTerminal,
    #[error("{} already exists; choose another name", .0.display())]
    FileExists(PathBuf),
    #[error("the backup failed: {0}")]
    BackupFailed(io::Error),
    #[error("cannot restore {}", .0.display())]
    RestoreFailed(PathBuf),
    #[error("{} already contains data; restore into a new home, with --home", .0.display())]
    HomeNotEmpty(PathBuf),
    #[error("{} has another identity; restore into a new home, with --home", .0.display())]
    IdentityMismatch(PathBuf),
    #[error("{0:#}")]
    LockFailed(anyhow::Error),

    #[error("the demo was interrupted")]
    DemoInterrupted,
    #[error("the services did not start:\n{log}")]
    DemoStartFailed { log: String },
    #[error("`doorkeep {command}` had an unexpected result: {output}")]
    DemoStepFailed { command: String, output: String },
}

const SESSION_LIST_HINT: &str = "`doorkeep session list` shows the session's state.";

impl CliError {
    /// Whether the message already names the next command to run, so that no hint follows it.
    pub fn includes_remedy(&self) -> bool {
        matches!(
            self,
            Self::HomeUnusable(_)
                | Self::TerminalRequired
                | Self::ServiceNotReady { .. }
                | Self::WatchEnded
                | Self::ChecksFailed { .. }
                | Self::TokenNotRevocable(_)
                | Self::RelayUnreachable { .. }
                | Self::RefreshFailed { .. }
                | Self::RefreshCancelled { .. }
                | Self::TmuxSessionNotFound { .. }
                | Self::SessionNotRunning { .. }
        )
    }
}
