//! The public agents that have logged in, online or not. Discovery and the agent card read it.

use std::{collections::HashSet, sync::Arc};

use doorkeep_domain::{PeerId, Timestamp};
use hashlink::LinkedHashMap;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::wire::DiscoveryFilter;

/// The part of a login's metadata that discovery shows. Stored as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    #[serde(default)]
    pub name: String,
    framework: Option<String>,
    capabilities: Option<Vec<String>>,
}

impl Listing {
    pub fn get_framework(&self) -> &str {
        self.framework.as_deref().unwrap_or("unknown")
    }

    pub fn get_capabilities(&self) -> &[String] {
        self.capabilities.as_deref().unwrap_or_default()
    }

    /// `filter.name` must be in lower case.
    pub fn matches_filter(&self, filter: &DiscoveryFilter) -> bool {
        filter.name.as_ref().is_none_or(|substring| self.name.to_lowercase().contains(substring))
            && filter.framework.as_ref().is_none_or(|framework| framework == self.get_framework())
            && filter
                .capability
                .as_ref()
                .is_none_or(|capability| self.get_capabilities().contains(capability))
    }
}

#[derive(Clone)]
pub struct RegistryEntry {
    pub public_key: [u8; 32],
    pub listing: Listing,
    pub last_seen: Timestamp,
}

/// Each agent's new entry, or `None` if it was removed.
pub type RegistryChanges = Vec<(PeerId, Option<RegistryEntry>)>;

/// The in-memory copy of the `registry` table. Above `capacity`, it evicts the least recently seen agent.
pub struct PublicAgents {
    /// In ascending order of `last_seen`.
    entries: LinkedHashMap<PeerId, RegistryEntry>,
    capacity: usize,
    unsaved: HashSet<PeerId>,
    changed: Arc<Notify>,
}

impl PublicAgents {
    /// `stored` is ordered by `last_seen`. `changed` is notified when there is a change to commit.
    pub fn new(stored: Vec<(PeerId, RegistryEntry)>, capacity: usize, changed: Arc<Notify>) -> Self {
        Self { entries: stored.into_iter().collect(), capacity, unsaved: HashSet::new(), changed }
    }

    pub fn get(&self, peer: PeerId) -> Option<&RegistryEntry> {
        self.entries.get(&peer)
    }

    /// Iterates in descending order of `last_seen`.
    pub fn iter(&self) -> impl Iterator<Item = (PeerId, &RegistryEntry)> {
        self.entries.iter().rev().map(|(peer, entry)| (*peer, entry))
    }

    pub fn insert(&mut self, peer: PeerId, entry: RegistryEntry) {
        self.entries.insert(peer, entry);
        self.mark_unsaved(peer);
        while self.entries.len() > self.capacity
            && let Some((evicted, _)) = self.entries.pop_front()
        {
            self.mark_unsaved(evicted);
        }
    }

    pub fn remove(&mut self, peer: PeerId) {
        if self.entries.remove(&peer).is_some() {
            self.mark_unsaved(peer);
        }
    }

    pub fn take_changes(&mut self) -> RegistryChanges {
        self.unsaved.drain().map(|peer| (peer, self.entries.get(&peer).cloned())).collect()
    }

    /// Includes `changes`, which failed to save, in the next [`Self::take_changes`].
    pub fn requeue_changes(&mut self, changes: RegistryChanges) {
        // While commits keep failing, evictions would grow this set without a bound.
        self.unsaved.extend(changes.into_iter().map(|(peer, _)| peer).take(2 * self.capacity));
    }

    fn mark_unsaved(&mut self, peer: PeerId) {
        self.unsaved.insert(peer);
        self.changed.notify_one();
    }
}
