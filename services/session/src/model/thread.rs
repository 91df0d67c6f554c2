//! A peer's thread, and whose share of the limits it uses.

use doorkeep_domain::{MessageId, PeerId, ThreadKey};
use doorkeep_policy::{Level, Route};

/// A peer's thread, with one of its messages and the authorization of that message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadContext {
    pub key: ThreadKey,
    pub message_id: MessageId,
    pub operation: String,
    pub route: Option<Route>,
    pub level: Level,
    /// The peer has no grant, and only the mode admitted it.
    pub is_stranger: bool,
}

impl ThreadContext {
    pub(crate) fn get_owner(&self) -> Owner {
        if self.is_stranger { Owner::Strangers } else { Owner::Peer(self.key.peer) }
    }

    pub(crate) fn get_paste_id(&self) -> String {
        format!("{}:{}", self.key.peer, self.message_id)
    }
}

/// The holder of one share of `max_sessions` and of `turns_per_hour`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Peer(PeerId),
    Strangers,
}

impl Owner {
    /// A peer may use three quarters of `limit`, and all strangers one quarter, so none starves the others.
    pub fn compute_share(self, limit: u64) -> u64 {
        match self {
            Self::Peer(_) => limit - limit / 4,
            Self::Strangers => limit.div_ceil(4),
        }
    }
}

#[cfg(test)]
pub fn create_test_thread() -> ThreadContext {
    ThreadContext {
        key: ThreadKey { peer: PeerId([0xab; 16]), thread_id: "t".into() },
        message_id: "m".into(),
        operation: "message".into(),
        route: Some(Route::Sealed),
        level: Level::Trusted,
        is_stranger: false,
    }
}
