//! The messages in an actor's queue.

use std::time::{Duration, Instant};

use doorkeep_domain::Timestamp;
use doorkeep_policy::{Level, refresh::Refusal};
use tokio::sync::oneshot;
use tracing::Span;

use super::machine::Assignment;
use crate::{
    capacity::CapacityPermit,
    error::{Result, SessionError},
    model::{
        cause::StopReason,
        deferral::{CapacityError, Deferral},
        record::SessionRecord,
        refresh::RefreshRequest,
        thread::ThreadContext,
    },
    work_counter::WorkGuard,
};

pub type Reply<T> = oneshot::Sender<Result<T>>;

pub struct Envelope {
    pub command: Command,
    /// The caller's span, in which the command is handled.
    pub span: Span,
    pub guard: WorkGuard,
}

pub struct DeliveryRequest {
    pub thread: ThreadContext,
    pub text: String,
    pub received_at: Instant,
}

pub enum DeliveryOutcome {
    Delivered,
    /// A run has been stored, and is starting.
    Started,
    Deferred(Deferral),
    NoCapacity(CapacityError),
}

pub enum Command {
    /// Only an idle actor is sent this. A new thread passes the `permit` under which its row was inserted.
    Deliver {
        request: DeliveryRequest,
        permit: Option<CapacityPermit>,
        reply: Reply<DeliveryOutcome>,
    },
    /// Ingress has recorded that the program fetched the message of this paste.
    ConfirmFetch {
        paste_id: String,
        reply: Reply<()>,
    },
    /// Starts the operator's session, and replies when its program is ready.
    Start {
        profile: String,
        assignment: Assignment,
        reply: Reply<SessionRecord>,
    },
    /// Starts a peer's session at its last level, and replies when its program is ready.
    Resume {
        reply: Reply<SessionRecord>,
    },
    /// `should_remove` also deletes the session and its conversation.
    Stop {
        reason: StopReason,
        should_remove: bool,
        reply: Reply<SessionRecord>,
    },
    SetLevel {
        level: Level,
        reply: Reply<()>,
    },
    /// Replies with the id of the stored refresh, or `None` for a check.
    Refresh {
        request: RefreshRequest,
        delay: Duration,
        reply: Reply<std::result::Result<Option<String>, Refusal>>,
    },
    /// Replies whether the session was stopped, after its permit is released.
    EvictIfIdle {
        reply: Reply<bool>,
    },
    /// Deletes the session, unless it has run since it ended at `ended_at`.
    RemoveIfExpired {
        ended_at: Option<Timestamp>,
        reply: Reply<()>,
    },
    /// Reconciles the stored state with the supervisor, when the service starts.
    Recover {
        reply: Reply<()>,
    },
}

impl Command {
    pub(super) fn reply_with_error(self, error: SessionError) {
        match self {
            Self::Deliver { reply, .. } => send_reply(reply, Err(error)),
            Self::Start { reply, .. } | Self::Resume { reply } | Self::Stop { reply, .. } => {
                send_reply(reply, Err(error));
            }
            Self::ConfirmFetch { reply, .. }
            | Self::SetLevel { reply, .. }
            | Self::RemoveIfExpired { reply, .. }
            | Self::Recover { reply } => send_reply(reply, Err(error)),
            Self::Refresh { reply, .. } => send_reply(reply, Err(error)),
            Self::EvictIfIdle { reply } => send_reply(reply, Err(error)),
        }
    }
}

/// A command completes even if its caller has disconnected.
pub(super) fn send_reply<T>(reply: Reply<T>, result: Result<T>) {
    reply.send(result).ok();
}
