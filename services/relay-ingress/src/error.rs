//! Why a request to ingress failed. `api/error.rs` converts it to a gRPC status.

use std::{error::Error, time::Duration};

use crate::{
    clients::ClientError,
    domain::{OutboxState, Verdict},
};

#[derive(Debug, thiserror::Error)]
pub enum IngressError {
    #[error(transparent)]
    Storage(#[from] rusqlite::Error),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("{field}: {cause}")]
    InvalidArgument { field: &'static str, cause: ArgumentError },

    #[error("no message with that id is in the inbox or among the recent verdicts")]
    MessageNotFound,
    #[error("that id belongs to an outgoing message, now {state}; see `doorkeep outbox`")]
    MessageIsOutgoing { state: OutboxState },
    #[error("no message with this id is in the outbox")]
    OutboxMessageNotFound,

    #[error("only the session of a peer's thread has messages to read and answer")]
    NotAThreadSession,
    #[error("this thread's peer is no longer admitted: {}", verdict.get_reason_code())]
    PeerNotAdmitted { verdict: Verdict },
    #[error("the token was revoked or replaced during the wait")]
    TokenRevoked,

    #[error("a credential is sent only sealed, to a mutually verified peer that is at least trusted")]
    CredentialNotAllowed,
    #[error("{limit} messages to this peer are already pending; see `doorkeep status`")]
    OutboxFull { limit: u64 },

    #[error("the envelope was dropped: the inbox is at its capacity; see `ingress.max_waiting`")]
    InboxFull,
    #[error("the envelope was dropped: ingress is stopping")]
    Stopping,
    #[error("{cause}, so the envelope is held until it can be judged")]
    EnvelopeHeld { cause: SpoolCause },
    #[error("the envelope was dropped: {cause}, and the store of unjudged envelopes is full")]
    SpoolFull { cause: SpoolCause },

    #[error("there is no connection to the relay; see `doorkeep status`")]
    RelayDisconnected,
    #[error("the relay accepts {limit_per_minute} searches a minute; try again later")]
    SearchRateLimited { limit_per_minute: u64 },
    #[error("the relay did not answer the search; try again later")]
    SearchTimedOut,
}

impl IngressError {
    pub fn new_invalid_argument(field: &'static str, cause: ArgumentError) -> Self {
        Self::InvalidArgument { field, cause }
    }

    /// For a `field` that a parser or an encoder has rejected with `cause`.
    pub fn new_malformed_argument(
        field: &'static str,
        cause: impl Into<Box<dyn Error + Send + Sync>>,
    ) -> Self {
        Self::new_invalid_argument(field, ArgumentError::Malformed(cause.into()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    #[error("it is required")]
    Missing,
    #[error("give `plaintext` or `envelope_json`")]
    MissingEnvelope,
    #[error("it has {char_count} characters; the maximum is {max_char_count}")]
    TooLong { char_count: usize, max_char_count: usize },
    #[error("it is {} s; the maximum is {} minutes", wait.as_secs(), max_wait.as_secs() / 60)]
    WaitTooLong { wait: Duration, max_wait: Duration },
    #[error("its name is at most 64 ASCII characters")]
    InvalidOperationName,
    #[error("{0}")]
    Malformed(Box<dyn Error + Send + Sync>),
}

/// Why an envelope cannot be judged now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum SpoolCause {
    #[strum(to_string = "trust does not answer")]
    TrustUnavailable,
    #[strum(to_string = "ingress is stopping")]
    Stopping,
}
