//! The conditions that `GetStatus` reports.

use std::fmt;

use doorkeep_tmux::Name;

use super::{record::SessionRecord, start_error::ProfileError};

#[derive(Clone, Debug, thiserror::Error)]
pub enum HealthIssue {
    #[error(transparent)]
    InvalidProfile(ProfileError),
    #[error("profile {profile:?}: in {tmux_name}, {detail}; see `doorkeep session list`")]
    StartFailed { profile: String, tmux_name: Name, detail: String },
    #[error("{tmux_name}: its last turn failed; inspect it with `doorkeep session attach {tmux_name}`")]
    TurnFailed { tmux_name: Name },
    #[error(
        "{tmux_name}: it has not confirmed its message; it may be logged out, or disconnected from its model; \
         inspect it with `doorkeep session attach {tmux_name}`"
    )]
    PromptUnconfirmed { tmux_name: Name },
    #[error("{} is {}", .0.tmux_name, .0)]
    StaleSession(StaleNotice),
}

/// Describes a stale session with its remedy.
#[derive(Clone, Debug)]
pub struct StaleNotice {
    tmux_name: Name,
    has_peer: bool,
    has_binding: bool,
}

impl From<&SessionRecord> for StaleNotice {
    fn from(record: &SessionRecord) -> Self {
        let (has_peer, has_binding) = (record.thread.is_some(), record.binding.is_some());
        Self { tmux_name: record.tmux_name.clone(), has_peer, has_binding }
    }
}

impl fmt::Display for StaleNotice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = &self.tmux_name;
        f.write_str("stale: its launch settings changed; ")?;
        if self.has_peer {
            f.write_str("it is restarted before its next message")
        } else if self.has_binding {
            write!(f, "restart it with `doorkeep session refresh {name}`")
        } else {
            write!(f, "restart it with `doorkeep session stop {name} && doorkeep session start {name}`")
        }
    }
}
