//! What the pending list records about one peer.

use std::time::Duration;

use doorkeep_domain::{DAY, HOUR, Timestamp};
use doorkeep_policy::{LevelPermissions, Reason};

/// A peer's messages that were refused, or that `enforce` would have refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefusalStats {
    pub count: u64,
    /// The part of `count` that only the mode admitted.
    pub mode_admitted_count: u64,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    pub operations: Vec<String>,
    pub last_reason: Reason,
    /// The peer has since been granted less than the mode admitted. Only the rollout report shows it.
    pub is_granted: bool,
}

impl RefusalStats {
    /// Derives the statistics from a first-contact profile's fields, for a peer without a list entry.
    pub fn from_first_contact(
        message_count: i64,
        created_at: Timestamp,
        last_seen: Option<Timestamp>,
    ) -> Self {
        let count = message_count.unsigned_abs().max(1);
        Self {
            count,
            mode_admitted_count: count,
            first_seen: created_at,
            last_seen: last_seen.unwrap_or(created_at),
            operations: Vec::new(),
            last_reason: Reason::InsufficientTrust,
            is_granted: false,
        }
    }

    /// Returns the rate limit that `mode_admitted_count` must have exceeded, however the messages were
    /// distributed between `first_seen` and `last_seen`.
    pub fn find_exceeded_limit(&self, limits: &LevelPermissions) -> Option<Reason> {
        let is_exceeded = |limit: u64, window: Duration| {
            let window_count = self.last_seen.abs_diff(self.first_seen).as_secs() / window.as_secs() + 1;
            self.mode_admitted_count > limit.saturating_mul(window_count)
        };
        let daily = is_exceeded(limits.messages_per_day, DAY).then_some(Reason::RateLimitedDaily);
        daily.or(is_exceeded(limits.messages_per_hour, HOUR).then_some(Reason::RateLimitedHourly))
    }
}
