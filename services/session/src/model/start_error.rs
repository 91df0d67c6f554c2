//! Why a run failed.

use std::{fmt::Display, path::PathBuf, sync::Arc, time::Duration};

use doorkeep_supervisor::ExitReason;

use super::cause::{Cause, CauseCode, OutputTail};

/// A launch profile that cannot start.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("there is no profile {name:?}; the profiles are: {}", known_names.join(", "))]
    Unknown { name: String, known_names: Vec<String> },
    #[error("profile {name:?}: {cause:#}")]
    Invalid { name: String, cause: Arc<anyhow::Error> },
}

/// Why a prompt that the program has read will never be confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PromptLoss {
    #[error(
        "the agent's turn ended before it had the whole message; it may have stopped before the last page, \
         or be logged out, or be disconnected from its model or tools"
    )]
    TurnEnded,
    #[error(
        "the program did not fetch its message within `start_timeout`; with `delivery = \"notice\"` it must \
         run `doorkeep read`, and again while the output ends with \"There is more\""
    )]
    FetchTimeout,
    #[error("no `prompt` hook event arrived within `start_timeout`; check the profile's hooks")]
    HookTimeout,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum StartErrorKind {
    #[error("{0}")]
    Exited(ExitReason),
    #[error(
        "its supervisor was killed or could not write its exit file, the machine restarted, or a backup was restored"
    )]
    NoExitRecord,
    #[error(transparent)]
    Profile(#[from] ProfileError),
    #[error("tmux could not run {}", binary.display())]
    SupervisorTimeout { binary: PathBuf },
    /// A failure of tmux, the supervisor's socket, the file system or the database.
    #[error("{description}")]
    System { description: String },
    #[error("the program was not ready within {timeout:?}")]
    ReadyTimeout { timeout: Duration },
    #[error("the agent restarted without its conversation")]
    ConversationMismatch,
    #[error(transparent)]
    PromptLost(PromptLoss),
}

impl StartErrorKind {
    pub fn from_system_error(error: impl Display) -> Self {
        Self::System { description: error.to_string() }
    }

    pub fn get_code(&self) -> CauseCode {
        match self {
            Self::Exited(ExitReason::Stopped) => CauseCode::TmuxSessionClosed,
            Self::Exited(ExitReason::Status(_) | ExitReason::Signal(_)) => CauseCode::ProgramExited,
            Self::Exited(ExitReason::NotStarted(_))
            | Self::SupervisorTimeout { .. }
            | Self::System { .. } => CauseCode::LaunchFailed,
            Self::NoExitRecord => CauseCode::NoExitRecord,
            Self::Profile(_) => CauseCode::InvalidProfile,
            Self::ReadyTimeout { .. } => CauseCode::ReadyTimeout,
            Self::ConversationMismatch => CauseCode::ConversationLost,
            Self::PromptLost(_) => CauseCode::PromptLost,
        }
    }
}

/// Its `Display` omits `output_tail`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{kind}")]
pub struct StartError {
    pub kind: StartErrorKind,
    pub output_tail: Option<OutputTail>,
}

impl From<StartErrorKind> for StartError {
    fn from(kind: StartErrorKind) -> Self {
        Self { kind, output_tail: None }
    }
}

impl From<StartError> for Cause {
    fn from(StartError { kind, output_tail }: StartError) -> Self {
        Self { output_tail, ..Self::new(kind.get_code(), kind) }
    }
}
