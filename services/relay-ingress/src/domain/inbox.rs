//! An admitted message and its states.

use doorkeep_domain::{DeferReason, MessageId, RunId, ThreadKey, Timestamp};
use doorkeep_policy::{Operation, Route};
use doorkeep_telemetry::Trace;

use super::{delivery::ThreadContext, verdict::Verdict};

/// Stored by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[repr(u8)]
pub enum InboxState {
    Waiting = 1,
    Delivered = 2,
    Withheld = 3,
}

impl InboxState {
    /// Whether delivery is over. Retention prunes only these states.
    pub fn is_terminal(self) -> bool {
        match self {
            Self::Waiting => false,
            Self::Delivered | Self::Withheld => true,
        }
    }
}

/// Stored by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum WithholdReason {
    /// The check before delivery refused it.
    TrustChanged,
    /// The agent stopped before the last page, and either replied or did so too often.
    PartiallyRead,
}

/// A row of the inbox.
#[derive(Clone, Debug)]
pub struct InboxMessage {
    pub seq: i64,
    pub thread: ThreadKey,
    pub id: MessageId,
    pub operation: String,
    pub route: Route,
    pub arrived_at: Timestamp,
    pub verdict: Verdict,
    pub trace: Trace,
    pub expects_ack: bool,
    pub accepts_statuses: bool,
    pub state: InboxState,
    /// Why it is deferred or withheld, or who received it.
    pub detail: String,
    pub defer_reason: Option<DeferReason>,
    pub withhold_reason: Option<WithholdReason>,
    /// When it reached a terminal state.
    pub finished_at: Option<Timestamp>,
    pub text: String,
    pub read_progress: ReadProgress,
}

impl InboxMessage {
    pub fn is_credential(&self) -> bool {
        self.operation == Operation::CREDENTIAL.name()
    }

    pub fn to_thread_context(&self) -> ThreadContext {
        ThreadContext {
            key: self.thread.clone(),
            message_id: self.id.clone(),
            operation: self.operation.clone(),
            route: self.route,
        }
    }
}

/// How much of a message's text its session has fetched.
#[derive(Clone, Copy, Debug)]
pub struct ReadProgress {
    /// The run that last fetched a part of the text.
    pub run: Option<RunId>,
    /// The byte offset of that run's next page. `None` once it has fetched the last page.
    pub next_offset: Option<u32>,
    /// How many runs have started to fetch the text in pages.
    pub paged_read_count: u32,
}

impl ReadProgress {
    pub fn is_complete(self) -> bool {
        self.run.is_some() && self.next_offset.is_none()
    }

    /// Returns how many runs have stopped before the last page, or 0 if one has fetched it.
    pub fn get_partial_read_count(self) -> u32 {
        self.next_offset.map_or(0, |_| self.paged_read_count)
    }

    /// A new run starts at offset 0, since its conversation may be new too.
    pub fn get_offset(self, run: RunId) -> usize {
        self.next_offset.filter(|_| self.run == Some(run)).unwrap_or(0) as usize
    }
}

/// The part of a waiting message that scheduling needs.
pub struct WaitingMessage {
    pub seq: i64,
    pub thread: ThreadKey,
    pub is_from_stranger: bool,
}
