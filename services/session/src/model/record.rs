//! The persistent state of one session.

use std::time::Duration;

use doorkeep_config::token::Digest;
use doorkeep_domain::{HOUR, MINUTE, RunId, SessionId, ThreadKey, Timestamp};
use doorkeep_policy::refresh::Platform;
use doorkeep_tmux::Name;

use super::{cause::Cause, conversation::Conversation, thread::ThreadContext};

/// A session that was active this recently is not evicted, since its program may be about to act.
const MIN_AGE_FOR_EVICTION: Duration = Duration::from_secs(2);

/// The source of a session's conversation. It is unique among sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub platform: Platform,
    pub id: String,
}

impl From<&ThreadKey> for Binding {
    /// A peer id has a fixed length, so no thread id can make one peer's binding equal another's.
    fn from(key: &ThreadKey) -> Self {
        Self { platform: Platform::Relay, id: format!("{}:{}", key.peer, key.thread_id.as_str()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionStatus {
    Starting,
    Running,
    /// The program exited with status 0 after it was ready.
    Completed,
    Failed,
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionRecord {
    pub id: SessionId,
    pub name: String,
    pub tmux_name: Name,
    pub binding: Option<Binding>,
    /// For a peer's session: its level, and the last message that was pasted.
    pub thread: Option<ThreadContext>,
    pub profile: String,
    /// The operator's choice, if any.
    pub workspace: Option<String>,
    pub conversation: Conversation,
    pub status: SessionStatus,
    /// Why the last run ended. It is empty while the session is live.
    pub detail: Cause,
    /// The digest of the live run's token.
    pub token_digest: Option<Digest>,
    /// The id of the refresh that started the last run.
    pub launched_for: Option<String>,
    /// The digest of the settings that the last run was launched with.
    pub launch_digest: Option<Digest>,
    pub started_at: Option<Timestamp>,
    pub last_turn_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// The number of consecutive runs that failed without a turn.
    pub failed_start_count: u32,
}

impl SessionRecord {
    pub fn is_live(&self) -> bool {
        matches!(self.status, SessionStatus::Starting | SessionStatus::Running)
    }

    pub fn get_live_run(&self) -> Option<RunId> {
        self.started_at.filter(|_| self.is_live()).map(RunId)
    }

    pub fn get_last_active_time(&self) -> Timestamp {
        self.started_at.max(self.last_turn_at).unwrap_or_default()
    }

    pub fn is_recently_active(&self, now: Timestamp) -> bool {
        now.abs_diff(self.get_last_active_time()) <= MIN_AGE_FOR_EVICTION
    }

    /// Whether a message must wait before it restarts this session under `profile`.
    pub fn is_in_backoff(&self, profile: &str, now: Timestamp) -> bool {
        let ended_at = self.ended_at.unwrap_or_default();
        self.profile == profile
            && !self.conversation.recovery_step.is_pending()
            && (ended_at..ended_at + compute_restart_backoff(self.failed_start_count)).contains(&now)
    }
}

/// One minute after the first failure, doubling up to one hour.
fn compute_restart_backoff(failed_start_count: u32) -> Duration {
    failed_start_count.checked_sub(1).map_or_default(|exponent| (MINUTE * (1 << exponent.min(6))).min(HOUR))
}
