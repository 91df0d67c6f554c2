//! Why a prompt is not delivered yet. Ingress stores these messages, so no variant has program output.

use std::time::Duration;

use doorkeep_domain::DeferReason;
use doorkeep_tmux::Name;

use super::{start_error::ProfileError, thread::Owner};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the session capacity available to this sender is in use (max_sessions = {max_sessions})")]
pub struct CapacityError {
    pub max_sessions: u64,
    pub owner: Owner,
    /// `owner` has its whole share, whether or not `max_sessions` is reached.
    pub is_share_used: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Deferral {
    #[error(transparent)]
    InvalidProfile(ProfileError),
    #[error("{error}")]
    SessionLimit { error: CapacityError, has_evicted: bool },
    #[error("this thread has used its {limit} turns of the hour (turns_per_thread_per_hour)")]
    ThreadTurnLimit { limit: u64 },
    #[error("this sender has used its share of the hour's {limit} turns (turns_per_hour)")]
    SenderTurnLimit { limit: u64 },
    #[error("peers have used their {limit} turns of the hour (turns_per_hour)")]
    TotalTurnLimit { limit: u64 },
    #[error("the session is starting")]
    Starting,
    #[error("the session is being refreshed")]
    Refreshing { has_waited: bool },
    #[error("the session's launch settings changed; it restarts after its turn")]
    Stale,
    #[error(
        "{tmux_name} {}, and is in restart backoff, which `doorkeep session stop` resets: {detail}; see `doorkeep session list`",
        if *has_completed { "ended before it had read a whole message" } else { "failed" }
    )]
    RestartBackoff { tmux_name: Name, has_completed: bool, detail: String },
    #[error("the session's program has ended")]
    Exited,
    #[error("the session's screen does not show that it is ready")]
    NotReady,
    #[error("the session is busy")]
    Busy,
    #[error("a dialog is open in the session; attach and answer it")]
    DialogOpen,
    #[error("a partly typed line is pending in the session; submit it, or clear it with Ctrl-U")]
    InputPending,
    #[error("the agent was prompted, and has not confirmed the message yet")]
    PromptUnconfirmed,
}

impl Deferral {
    pub fn get_reason(&self) -> DeferReason {
        match self {
            Self::InvalidProfile(_) => DeferReason::InvalidProfile,
            Self::SessionLimit { .. } => DeferReason::SessionLimit,
            Self::ThreadTurnLimit { .. } => DeferReason::ThreadTurnLimit,
            Self::SenderTurnLimit { .. } => DeferReason::SenderTurnLimit,
            Self::TotalTurnLimit { .. } => DeferReason::TotalTurnLimit,
            Self::Starting => DeferReason::SessionStarting,
            Self::Refreshing { .. } => DeferReason::SessionRefreshing,
            Self::Stale => DeferReason::SessionStale,
            Self::RestartBackoff { .. } => DeferReason::RestartBackoff,
            Self::Exited => DeferReason::SessionExited,
            Self::NotReady => DeferReason::SessionNotReady,
            Self::Busy => DeferReason::SessionBusy,
            Self::DialogOpen => DeferReason::DialogOpen,
            Self::InputPending => DeferReason::InputPending,
            Self::PromptUnconfirmed => DeferReason::PromptUnconfirmed,
        }
    }

    /// A condition that only a user can clear is polled less often.
    pub fn get_retry_delay(&self) -> Duration {
        Duration::from_millis(match self {
            Self::Starting
            | Self::Exited
            | Self::Refreshing { has_waited: true }
            | Self::SessionLimit { has_evicted: true, .. } => 0,
            Self::Refreshing { has_waited: false } => 50,
            Self::PromptUnconfirmed => 100,
            Self::Busy | Self::NotReady | Self::Stale => 200,
            Self::DialogOpen | Self::InputPending | Self::SessionLimit { has_evicted: false, .. } => 500,
            Self::InvalidProfile(_) | Self::RestartBackoff { .. } => 1000,
            Self::ThreadTurnLimit { .. } | Self::SenderTurnLimit { .. } | Self::TotalTurnLimit { .. } => 5000,
        })
    }

    /// Whether the condition also applies to the peer's other threads.
    pub fn is_shared(&self) -> bool {
        matches!(
            self,
            Self::InvalidProfile(_)
                | Self::SessionLimit { .. }
                | Self::SenderTurnLimit { .. }
                | Self::TotalTurnLimit { .. }
        )
    }
}
