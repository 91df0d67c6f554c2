//! The `[relay]` table.

use std::time::Duration;

use serde::Deserialize;

use crate::home::Home;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RelaySettings {
    #[serde(skip)]
    pub(crate) url: Option<String>,
    paced: Option<bool>,
    listed: Option<bool>,
    pub limits: RelayLimits,
}

impl RelaySettings {
    pub fn is_embedded(&self) -> bool {
        self.url.is_none()
    }

    /// Whether other agents can find this one through the relay's discovery.
    pub fn is_listed(&self, home: &Home) -> bool {
        self.listed.unwrap_or_else(|| home.is_listed_by_default())
    }

    /// Whether what we send must keep within the public relay's limits.
    pub fn is_paced(&self) -> bool {
        self.paced.unwrap_or_else(|| self.url.as_ref().is_some_and(|url| url.starts_with("wss:")))
    }
}

/// What the embedded relay allows its clients. The defaults suit a loopback relay, where all agents
/// share one address and a gateway acknowledges every message with another.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RelayLimits {
    /// Connections that have not logged in yet.
    pub pending_logins: usize,
    /// For each IPv4 address or IPv6 /64.
    pub logins_per_minute: u64,
    #[serde(with = "humantime_serde")]
    pub login_timeout: Duration,
    pub agents: usize,
    /// Public agents that stay listed while offline. Past this, the one seen longest ago is removed.
    pub registry_agents: usize,
    pub metadata_bytes: usize,
    #[serde(with = "humantime_serde")]
    pub heartbeat: Duration,

    /// For each agent, as are the next two.
    pub messages_per_minute: u64,
    pub discoveries_per_minute: u64,
    pub subscriptions: usize,

    #[serde(with = "humantime_serde")]
    pub replay_window: Duration,
    /// Past this many, the oldest message ids are evicted early.
    pub replay_ids: usize,

    /// Messages buffered in memory for one connection. What does not fit is queued.
    pub reader_buffer_bytes: usize,
    /// The relay's own frames, such as acks, that wait for one connection.
    pub notice_buffer_bytes: usize,
    #[serde(with = "humantime_serde")]
    pub write_timeout: Duration,

    #[serde(with = "humantime_serde")]
    pub queue_ttl: Duration,
    pub queue_messages_per_pair: usize,
    pub queue_messages_per_recipient: usize,
    pub queue_bytes_per_recipient: usize,
    pub queue_messages: usize,
    pub queue_bytes: usize,
}

impl Default for RelayLimits {
    fn default() -> Self {
        const MIB: usize = 1024 * 1024;
        Self {
            pending_logins: 256,
            logins_per_minute: 6_000,
            login_timeout: Duration::from_secs(10),
            agents: 1_000,
            registry_agents: 2_000,
            metadata_bytes: 4_096,
            heartbeat: Duration::from_mins(1),
            messages_per_minute: 60_000,
            discoveries_per_minute: 60,
            subscriptions: 1_000,
            replay_window: Duration::from_mins(5),
            replay_ids: 100_000,
            reader_buffer_bytes: MIB,
            notice_buffer_bytes: 2 * MIB,
            write_timeout: Duration::from_secs(30),
            queue_ttl: Duration::from_hours(24),
            queue_messages_per_pair: 10_000,
            queue_messages_per_recipient: 50_000,
            queue_bytes_per_recipient: 64 * MIB,
            queue_messages: 200_000,
            queue_bytes: 512 * MIB,
        }
    }
}
