//! The logged-in clients, their presence subscriptions, and discovery.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use doorkeep_config::RelayLimits;
use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::RateLimiter;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use crate::{
    client_handle::ClientHandle,
    registry::public_agents::{Listing, PublicAgents, RegistryEntry},
    wire::{
        DiscoveredAgent, DiscoveryFilter, PresenceStatus, Refusal, RegistryFrame, Visibility,
        format_timestamp,
    },
};

pub const MAX_DISCOVERED_AGENTS: usize = 100;

/// What a client declared in its `auth` frame.
pub struct AgentMetadata {
    public_key: [u8; 32],
    visibility: Visibility,
    json: Box<RawValue>,
    listing: Listing,
}

impl AgentMetadata {
    /// Returns `None` unless `metadata` is an object of at most `max_bytes` whose [`Listing`] fields are valid.
    pub fn new(
        public_key: [u8; 32],
        visibility: Visibility,
        metadata: &Value,
        max_bytes: usize,
    ) -> Option<Self> {
        let json = serde_json::value::to_raw_value(metadata.as_object()?).ok();
        let json = json.filter(|json| json.get().len() <= max_bytes)?;
        Some(Self { public_key, visibility, json, listing: Listing::deserialize(metadata).ok()? })
    }

    /// Returns `None` unless the agent is public.
    fn to_registry_entry(&self, now: Timestamp) -> Option<RegistryEntry> {
        (self.visibility == Visibility::Public).then(|| RegistryEntry {
            public_key: self.public_key,
            listing: self.listing.clone(),
            last_seen: now,
        })
    }
}

struct RelayClient {
    handle: Arc<ClientHandle>,
    metadata: AgentMetadata,
    connected_at: Timestamp,
    is_subscribed_to_all: bool,
    subscriptions: HashSet<PeerId>,
}

impl RelayClient {
    fn is_subscribed_to(&self, other: &Self) -> bool {
        let is_subscribed_by_id = self.subscriptions.contains(&other.handle.peer);
        match other.metadata.visibility {
            Visibility::Public => is_subscribed_by_id || self.is_subscribed_to_all,
            Visibility::Unlisted => is_subscribed_by_id,
            Visibility::Private => false,
        }
    }
}

pub struct AgentRegistry {
    pub public_agents: PublicAgents,
    clients: BTreeMap<PeerId, RelayClient>,
    discovery_limiter: RateLimiter<PeerId>,
    max_clients: usize,
    max_subscriptions: usize,
}

impl AgentRegistry {
    pub fn new(limits: &RelayLimits, public_agents: PublicAgents) -> Self {
        Self {
            public_agents,
            clients: BTreeMap::new(),
            discovery_limiter: RateLimiter::new(limits.discoveries_per_minute),
            max_clients: limits.agents,
            max_subscriptions: limits.subscriptions,
        }
    }

    pub fn count_online(&self) -> usize {
        self.clients.len()
    }

    pub fn get_client(&self, peer: PeerId) -> Option<&ClientHandle> {
        self.clients.get(&peer).map(|client| &*client.handle)
    }

    /// Displaces the peer's previous connection, if it has one.
    pub fn register_client(
        &mut self,
        handle: Arc<ClientHandle>,
        metadata: AgentMetadata,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let peer = handle.peer;
        match self.clients.remove(&peer) {
            Some(previous) => {
                previous.handle.displaced.cancel();
                if previous.metadata.visibility != metadata.visibility {
                    self.publish_presence(&previous, PresenceStatus::Offline);
                }
            }
            None if self.clients.len() >= self.max_clients => return Err(Refusal::RelayFull),
            None => {}
        }
        match metadata.to_registry_entry(now) {
            Some(entry) => self.public_agents.insert(peer, entry),
            None => self.public_agents.remove(peer),
        }
        let client = RelayClient {
            handle,
            metadata,
            connected_at: now,
            is_subscribed_to_all: false,
            subscriptions: HashSet::new(),
        };
        self.publish_presence(&client, PresenceStatus::Online);
        self.clients.insert(peer, client);
        Ok(())
    }

    pub fn unregister_client(&mut self, peer: PeerId, now: Timestamp) {
        let Some(client) = self.clients.remove(&peer) else { return };
        self.publish_presence(&client, PresenceStatus::Offline);
        if let Some(entry) = client.metadata.to_registry_entry(now) {
            self.public_agents.insert(peer, entry);
        }
    }

    /// Returns a public agent's entry, and whether it is online.
    pub fn find_public_agent(&self, peer: PeerId, now: Timestamp) -> Option<(RegistryEntry, bool)> {
        match self.clients.get(&peer) {
            Some(client) => Some((client.metadata.to_registry_entry(now)?, true)),
            None => Some((self.public_agents.get(peer)?.clone(), false)),
        }
    }

    /// Adds all of `agent_ids` to the subscriptions of `peer`, or none if that would exceed
    /// `max_subscriptions`. `None` subscribes to every public agent.
    pub fn add_subscriptions(&mut self, peer: PeerId, agent_ids: Option<Vec<String>>) -> Result<(), Refusal> {
        let client = self.clients.get_mut(&peer).ok_or(Refusal::NotLoggedIn)?;
        let Some(agent_ids) = agent_ids else {
            client.is_subscribed_to_all = true;
            return Ok(());
        };
        let targets = agent_ids.iter().filter_map(|agent_id| agent_id.parse().ok());
        let added: HashSet<PeerId> =
            targets.filter(|target| !client.subscriptions.contains(target)).collect();
        if client.subscriptions.len() + added.len() > self.max_subscriptions {
            return Err(Refusal::TooManySubscriptions);
        }
        client.subscriptions.extend(added);
        Ok(())
    }

    /// Sends `requester` the public agents that match `filter`, online ones first.
    pub fn discover_agents(
        &mut self,
        requester: &ClientHandle,
        filter: DiscoveryFilter,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        if !self.discovery_limiter.try_acquire(requester.peer, now) {
            return Err(Refusal::DiscoveryRate);
        }
        let filter = DiscoveryFilter { name: filter.name.map(|name| name.to_lowercase()), ..filter };
        let online =
            self.clients.iter().filter(|(_, client)| client.metadata.visibility == Visibility::Public);
        let online =
            online.map(|(&peer, client)| (peer, &client.metadata.listing, Some(client.connected_at), now));
        let offline = self.public_agents.iter().filter(|(peer, _)| !self.clients.contains_key(peer));
        let offline = offline.map(|(peer, entry)| (peer, &entry.listing, None, entry.last_seen));
        let matching = online.chain(offline).filter(|(_, listing, ..)| listing.matches_filter(&filter));
        let agents = matching.map(|(agent_id, listing, connected_at, last_seen)| DiscoveredAgent {
            agent_id,
            name: &listing.name,
            framework: listing.get_framework(),
            capabilities: listing.get_capabilities(),
            status: if connected_at.is_some() { PresenceStatus::Online } else { PresenceStatus::Offline },
            connected_since: connected_at.map(format_timestamp),
            last_seen: format_timestamp(last_seen),
        });
        let result = RegistryFrame::DiscoverResult { agents: agents.take(MAX_DISCOVERED_AGENTS).collect() };
        requester.send_control_frame(result.to_json());
        Ok(())
    }

    fn publish_presence(&self, client: &RelayClient, status: PresenceStatus) {
        let metadata = (status == PresenceStatus::Online).then_some(&*client.metadata.json);
        let change = RegistryFrame::PresenceChange { agent_id: client.handle.peer, status, metadata };
        let frame = Utf8Bytes::from(change.to_json());
        for subscriber in self.clients.values().filter(|subscriber| subscriber.is_subscribed_to(client)) {
            subscriber.handle.send_control_frame(frame.clone());
        }
    }
}
