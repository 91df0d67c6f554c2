//! The service's errors. `api/error.rs` converts them to a gRPC status.

use std::fmt;

use doorkeep_domain::{InvalidPeerId, PeerId};
use doorkeep_policy::Level;
use doorkeep_text::truncate_text;
use doorkeep_threadline::{
    KeyError,
    pairing::{CodeError, InviteId},
};

pub type Result<T, E = TrustError> = std::result::Result<T, E>;

const MAX_QUOTED_NAME_LENGTH: usize = 80;

#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    #[error("{argument}: {cause}")]
    InvalidInput { argument: Argument, cause: InputError },
    #[error("{argument}: {cause}")]
    Conflict { argument: Argument, cause: ConflictError },
    #[error("no local invite or pending acceptance has the id {id}; see `doorkeep invite list`")]
    InviteNotFound { id: InviteId },
    #[error("no key is pinned for peer {peer}; grant to its public key, or pair by invite, first")]
    KeyNotPinned { peer: PeerId },
    #[error(
        "the words differ for peer {peer}, so nothing was changed; unless one is mistyped, one side has pinned the wrong key"
    )]
    PairingWordsMismatch { peer: PeerId },
    #[error("peer {peer} is revoked or has no active grant; grant it a level first")]
    GrantRequired { peer: PeerId },
    #[error(
        "system clock stepped by {offset_millis} ms; verdicts are unavailable until stored timestamps are adjusted, which failed: {cause}"
    )]
    ClockStepNotApplied { offset_millis: i64, cause: rusqlite::Error },
    #[error("the change is recorded, and will be finished before the next one or at the next start; {cause}")]
    ChangeUnfinished { cause: Box<TrustError> },
    #[error("the trust database failed: {0}")]
    Storage(#[from] rusqlite::Error),
}

/// The part of a request that an error refers to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Field(&'static str),
    /// A line of a file of peers.
    Line(u32),
    Peer(PeerId),
    /// A fingerprint, a public key or a label, as the caller wrote it.
    PeerName(String),
}

impl From<&'static str> for Argument {
    fn from(field: &'static str) -> Self {
        Self::Field(field)
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Field(field) => f.write_str(field),
            Self::Line(line) => write!(f, "line {line}"),
            Self::Peer(peer) => write!(f, "peer {peer}"),
            Self::PeerName(name) => write!(f, "peer {:?}", truncate_text(name, MAX_QUOTED_NAME_LENGTH)),
        }
    }
}

/// An argument that is invalid regardless of the stored data.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("a value is required")]
    Missing,
    #[error("`{field}` is required")]
    MissingField { field: &'static str },
    #[error("has {count} entries; the maximum is {maximum}")]
    TooManyEntries { count: usize, maximum: usize },
    #[error("{value} exceeds the maximum of {maximum}")]
    TooLarge { value: u64, maximum: u64 },
    #[error("the {field} has {length} characters; the maximum is {maximum}")]
    TooLong { field: &'static str, length: usize, maximum: usize },
    #[error(transparent)]
    InvalidPeerId(#[from] InvalidPeerId),
    #[error(transparent)]
    InvalidKey(#[from] KeyError),
    #[error("`public_key` has the fingerprint {actual}, which differs from `fingerprint`")]
    FingerprintMismatch { actual: PeerId },
    #[error("a label may not contain a control character; there is one at byte {offset}")]
    ControlCharacterInLabel { offset: usize },
    #[error("a label may not look like a fingerprint")]
    HexLabel,
    #[error(transparent)]
    InvalidOperationName(doorkeep_policy::InvalidOperation),
    #[error("{count} operations are listed; the maximum is {maximum}")]
    TooManyOperations { count: usize, maximum: usize },
    #[error(
        "{name:?} is not an operation; name one such as task-request, or revoke the peer with the level untrusted"
    )]
    StatusValueAsOperation { name: String },
    #[error("no level has {name}; did you mean {suggestion}?")]
    MisspelledOperation { name: String, suggestion: String },
    #[error("must be above zero and at most 100 years")]
    GrantDurationOutOfRange,
    #[error("its expiry must be in the future, and at most 100 years from now")]
    ExpiryOutOfRange,
    #[error(
        "its level is {row_level}, but {request_level} was requested for all peers; remove one of the two"
    )]
    ConflictingLevels { row_level: Level, request_level: Level },
    #[error(
        "{earlier} names the same peer with a different key, level, expiry, operation list or plaintext flag"
    )]
    ConflictingDuplicate { earlier: Argument },
    #[error("an invite grants verified, trusted or autonomous")]
    InvalidInviteLevel,
    #[error("an invite's duration must be above zero and at most 24 hours")]
    InviteDurationOutOfRange,
    #[error("an invite's id is 32 hex digits")]
    InvalidInviteId,
    #[error(transparent)]
    InvalidInviteCode(#[from] CodeError),
    #[error("expected {expected} words, but {actual} were given")]
    WrongWordCount { expected: usize, actual: usize },
    #[error("must be a multiple of 10 s, and at most 7 days")]
    InvalidPeriod,
}

impl InputError {
    pub fn for_argument(self, argument: impl Into<Argument>) -> TrustError {
        TrustError::InvalidInput { argument: argument.into(), cause: self }
    }
}

/// A well-formed argument that the service's state rules out. The variant's name is its error code.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ConflictError {
    #[error("no profile has this label, and {}", KeyError::NotAPeer)]
    LabelNotFound,
    #[error("both {first} and {second} have this label; use a fingerprint")]
    AmbiguousLabel { first: PeerId, second: PeerId },
    #[error("another key is pinned for this fingerprint")]
    PinnedKeyMismatch,
    #[error("it has no active grant, so a level is required")]
    LevelRequired,
    #[error("it is revoked, or would be, so no operation can be allowed; specify a level above untrusted")]
    AllowOnRevokedPeer,
    #[error("it has been granted or revoked since it was listed")]
    AlreadyDecided,
    #[error("the invite has expired; request a new one")]
    InviteExpired,
    #[error("it is this agent's own invite")]
    OwnInvite,
    #[error("the invite is bound to another agent, {guest}")]
    InviteBoundToOtherAgent { guest: PeerId },
    #[error("this agent has already paired through this invite")]
    AlreadyPaired,
    #[error("you have revoked agent {peer}; only a grant reinstates it")]
    PeerRevoked { peer: PeerId },
}

impl ConflictError {
    pub fn for_argument(self, argument: impl Into<Argument>) -> TrustError {
        TrustError::Conflict { argument: argument.into(), cause: self }
    }
}
