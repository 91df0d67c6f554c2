//! The errors of the service's operations. `api/status.rs` converts them.

use std::{io, path::PathBuf};

use doorkeep_domain::InvalidPeerId;
use doorkeep_policy::refresh::{MAX_ATTEMPTS, Refusal};
use doorkeep_supervisor::SupervisorError;
use doorkeep_tmux::Name;

use crate::model::{
    cause::Cause,
    deferral::CapacityError,
    record::Binding,
    start_error::{ProfileError, StartError},
};

pub type Result<T> = std::result::Result<T, SessionError>;

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    /// `field` is spelled as in the proto.
    #[error("{field}: {error}")]
    InvalidArgument { field: &'static str, error: ArgumentError },
    #[error(transparent)]
    SessionNotFound(UnknownSession),
    #[error("the session has been removed")]
    SessionRemoved,
    #[error("no running session holds this token")]
    TokenNotFound,
    #[error("there is no refresh with that id")]
    RefreshNotFound,
    #[error("{tmux_name} is already running")]
    AlreadyRunning { tmux_name: Name },
    #[error("the name is taken by {tmux_name}; stop that session, or choose another name")]
    NameInUse { tmux_name: Name },
    #[error(
        "the name is taken by {owner_name:?}, whose tmux name is also {tmux_name}; \
         choose another, or free it with `doorkeep session stop {tmux_name} --forget`"
    )]
    TmuxNameCollision { owner_name: String, tmux_name: Name },
    #[error(
        "{} {} is bound to {owner}; free it with `doorkeep session stop {owner} --forget`",
        binding.platform,
        binding.id
    )]
    BindingInUse { binding: Binding, owner: Name },
    #[error("a session may only act on itself")]
    NotOwnSession,
    #[error(transparent)]
    Profile(#[from] ProfileError),
    #[error(transparent)]
    NoCapacity(#[from] CapacityError),
    #[error(transparent)]
    StartFailed(StartError),
    #[error("the session was stopped during its start")]
    Interrupted,
    #[error(transparent)]
    RefreshRefused(Box<RefreshRefusal>),
    #[error("{0:#}")]
    RemovalFailed(anyhow::Error),
    #[error("the session service is stopping")]
    ShuttingDown,
    #[error(transparent)]
    Tmux(#[from] doorkeep_tmux::Error),
    #[error(transparent)]
    Supervisor(#[from] SupervisorError),
    #[error("cannot list {}: {cause}", directory.display())]
    ListDirectory { directory: PathBuf, cause: io::Error },
    #[error("the session database failed: {0}")]
    Storage(#[from] rusqlite::Error),
}

#[derive(Debug, thiserror::Error)]
#[error("there is no session {name:?}; see `doorkeep session list`")]
pub struct UnknownSession {
    pub name: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    #[error("it is required")]
    Missing,
    #[error(transparent)]
    InvalidPeer(InvalidPeerId),
    #[error("a new session needs one, and {0}")]
    RequiredForNewSession(UnknownSession),
    #[error("it cannot be set for a peer's session")]
    SetForPeerSession,
    #[error("a peer's session cannot set its own; leave it out")]
    SetByPeerSession,
    #[error("it is {byte_count} bytes; the maximum is {maximum}")]
    TooManyBytes { byte_count: usize, maximum: usize },
    #[error("it has {character_count} characters; the maximum is {maximum}")]
    TooManyCharacters { character_count: usize, maximum: usize },
    #[error("it may have no control characters, and has one at byte {offset}")]
    ControlCharacter { offset: usize },
    #[error("it needs a letter or a digit")]
    NoAlphanumeric,
    #[error("an id is 1 to 128 visible ASCII characters")]
    InvalidBindingId,
    #[error("{0:#}")]
    InvalidDirectory(anyhow::Error),
    #[error("no session has the tmux name {name:?}{}", format_name_hint(display_name_match))]
    UnknownTmuxName { name: String, display_name_match: Option<Name> },
}

impl ArgumentError {
    pub fn in_field(self, field: &'static str) -> SessionError {
        SessionError::InvalidArgument { field, error: self }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", self.format_message())]
pub struct RefreshRefusal {
    pub refusal: Refusal,
    pub requested_name: String,
    /// The running session whose display name is `requested_name`.
    pub display_name_match: Option<Name>,
    /// Why the session could not be started again.
    pub restart_error: Option<Cause>,
}

impl RefreshRefusal {
    fn format_message(&self) -> String {
        let (name, hint) = (&self.requested_name, format_name_hint(&self.display_name_match));
        match self.refusal {
            Refusal::NotBound => format!(
                "no relay thread, Telegram topic or Slack conversation is bound to a tmux session named {name:?}{hint}"
            ),
            Refusal::SlackRespawnerUnwired => {
                format!("{name:?} is bound to Slack, and [session.respawners] has no `slack` command")
            }
            Refusal::NotFound => format!(
                "{name:?} is bound but not running; restart it with `doorkeep session start {name}`{hint}"
            ),
            Refusal::InProgress => format!("a refresh of {name:?} is already in progress"),
            Refusal::RateLimited { retry_after } => {
                let seconds = retry_after.as_millis().div_ceil(1000);
                format!("{name:?} has had {MAX_ATTEMPTS} refreshes in 10 minutes; try again in {seconds} s")
            }
            Refusal::CannotStart => {
                let cause = self.restart_error.as_ref().map_or("", |cause| &cause.message);
                format!("{name:?} could not be started again, so it is left running: {cause}")
            }
            Refusal::Busy { turn_in_flight: true } => {
                format!("{name:?} has a turn in flight; wait, or force the refresh")
            }
            Refusal::Busy { turn_in_flight: false } => format!(
                "whether {name:?} has a turn in flight cannot be determined from its screen and its profile's \
                 `ready` and `busy`; force the refresh to proceed"
            ),
        }
    }
}

fn format_name_hint(display_name_match: &Option<Name>) -> String {
    display_name_match.as_ref().map_or_default(|tmux_name| {
        format!("; that is the display name of a running session, whose tmux name is \"{tmux_name}\"")
    })
}
