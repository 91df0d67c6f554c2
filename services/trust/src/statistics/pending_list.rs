//! The pending list: the peers that were refused, or that `enforce` would refuse.
//!
//! Anyone can generate identities, so peers are grouped in tiers by refusal count, and evict only peers of
//! the same tier. A flood can evict a peer from the lowest tier before its second refusal, so a 32-bit tag of
//! each evicted peer is kept for much longer.

use std::hash::BuildHasher;

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::Rule;
use hashlink::LinkedHashMap;
use rusqlite::Connection;

use crate::{
    model::{
        refusals::RefusalStats,
        verdict::{Verdict, VerdictRequest},
    },
    store::pending::{self, PARTITION_COUNT, get_partition_index},
};

const TIER_MIN_COUNTS: [u64; 3] = [1, 2, 10];
const TIER_CAPACITY: usize = 10_000;
const TAG_TABLE_SIZE: usize = 1 << 20;
const MAX_OPERATIONS_PER_PEER: usize = 4;

#[derive(Default)]
pub struct PendingList {
    /// Each tier is ordered from the least to the most recently refused peer.
    tiers: [LinkedHashMap<PeerId, RefusalStats>; TIER_MIN_COUNTS.len()],
    /// Empty until the first eviction.
    evicted_tags: Vec<u32>,
    hasher: foldhash::quality::RandomState,
    dirty_partitions: [bool; PARTITION_COUNT],
}

impl PendingList {
    pub fn load_from(db: &Connection) -> rusqlite::Result<Self> {
        let mut entries = Vec::new();
        for index in 0..PARTITION_COUNT {
            entries.append(&mut pending::load_partition(db, index)?);
        }
        entries.sort_by_key(|(_, stats)| stats.last_seen);
        let mut list = Self::default();
        entries.into_iter().for_each(|(peer, stats)| list.insert_entry(peer, stats));
        list.dirty_partitions = Default::default();
        Ok(list)
    }

    /// Rewrites the partitions that have changed.
    pub fn flush_to(&mut self, db: &Connection) -> rusqlite::Result<()> {
        if !self.dirty_partitions.contains(&true) {
            return Ok(());
        }
        let mut partitions: [Vec<_>; PARTITION_COUNT] = Default::default();
        self.iter().for_each(|(peer, stats)| partitions[get_partition_index(peer)].push((peer, stats)));
        let transaction = db.unchecked_transaction()?;
        for (index, entries) in
            partitions.iter().enumerate().filter(|(index, _)| self.dirty_partitions[*index])
        {
            pending::save_partition(&transaction, index, entries)?;
        }
        transaction.commit()?;
        self.dirty_partitions = Default::default();
        Ok(())
    }

    /// Does nothing unless `request` has a sender and `verdict` has a refusal reason.
    pub fn record_verdict(&mut self, request: &VerdictRequest, verdict: &Verdict, now: Timestamp) {
        let (Some(peer), Some(reason)) = (request.sender, verdict.reason) else { return };
        let time = request.arrived_at.unwrap_or(now).min(now);
        let mut stats = self.remove_entry(peer).unwrap_or_else(|| {
            let (index, tag) = self.compute_tag(peer);
            RefusalStats {
                count: (self.evicted_tags.get(index) == Some(&tag)).into(),
                mode_admitted_count: 0,
                first_seen: time,
                last_seen: Timestamp::EPOCH,
                operations: Vec::new(),
                last_reason: reason,
                is_granted: false,
            }
        });
        stats.count += 1;
        stats.mode_admitted_count += u64::from(verdict.rule == Rule::Mode);
        (stats.last_seen, stats.last_reason, stats.is_granted) = (stats.last_seen.max(time), reason, false);
        if stats.operations.len() < MAX_OPERATIONS_PER_PEER
            && !request.operation.is_empty()
            && !stats.operations.contains(&request.operation)
        {
            stats.operations.push(request.operation.clone());
        }
        self.insert_entry(peer, stats);
    }

    pub fn insert_entry(&mut self, peer: PeerId, stats: RefusalStats) {
        self.dirty_partitions[get_partition_index(peer)] = true;
        let tier_index = TIER_MIN_COUNTS.iter().rposition(|&min_count| stats.count >= min_count).unwrap_or(0);
        let tier = &mut self.tiers[tier_index];
        tier.insert(peer, stats);
        if tier.len() > TIER_CAPACITY
            && let Some((evicted, _)) = tier.pop_front()
        {
            self.dirty_partitions[get_partition_index(evicted)] = true;
            let (index, tag) = self.compute_tag(evicted);
            self.evicted_tags.resize(TAG_TABLE_SIZE, 0);
            self.evicted_tags[index] = tag;
        }
    }

    pub fn remove_entry(&mut self, peer: PeerId) -> Option<RefusalStats> {
        let removed = self.tiers.iter_mut().find_map(|tier| tier.remove(&peer));
        self.dirty_partitions[get_partition_index(peer)] |= removed.is_some();
        removed
    }

    pub fn contains_peer(&self, peer: PeerId) -> bool {
        self.tiers.iter().any(|tier| tier.contains_key(&peer))
    }

    pub fn iter(&self) -> impl Iterator<Item = (PeerId, &RefusalStats)> {
        self.tiers.iter().flatten().map(|(peer, stats)| (*peer, stats))
    }

    /// Returns the index in `evicted_tags` and the nonzero tag of `peer`.
    fn compute_tag(&self, peer: PeerId) -> (usize, u32) {
        let hash = self.hasher.hash_one(peer);
        (hash as usize % TAG_TABLE_SIZE, (hash >> 32) as u32 | 1)
    }
}

#[cfg(test)]
mod tests {
    use doorkeep_policy::{Level, Mode, Outcome, Reason, Route};

    use super::*;
    use crate::store::TrustStore;

    fn record_refusal(list: &mut PendingList, peer_number: u128) {
        let request = VerdictRequest {
            sender: Some(PeerId(peer_number.to_le_bytes())),
            message_id: "id".into(),
            operation: "message".into(),
            route: Route::Plaintext,
            arrived_at: None,
            defect: None,
            traceparent: String::new(),
            is_retry: false,
            may_be_credential: false,
        };
        let verdict = Verdict {
            outcome: Outcome::Refuse,
            level: Level::Untrusted,
            held_level: Level::Untrusted,
            mode: Mode::Enforce,
            rule: Rule::Table,
            reason: Some(Reason::InsufficientTrust),
            required_level: None,
            grant: None,
            is_repeat: false,
            is_traced: false,
        };
        list.record_verdict(&request, &verdict, Timestamp::EPOCH);
    }

    #[test]
    fn recurring_peer_survives_a_flood_of_unique_senders() {
        let mut list = PendingList::default();
        for round in 0..6 {
            record_refusal(&mut list, 0);
            (1..=15_000).for_each(|index| record_refusal(&mut list, round * 15_000 + index));
        }
        assert!(list.iter().count() < TIER_CAPACITY + 10);
        assert!(list.iter().any(|(peer, stats)| peer.0 == [0; 16] && stats.count >= 3));
    }

    #[test]
    fn flush_after_load_writes_only_changed_partitions() {
        let directory = tempfile::tempdir().unwrap();
        let store = TrustStore::open(&directory.path().join("trust.db")).unwrap();
        let db = store.get_connection();
        let mut saved = PendingList::default();
        (0..3).for_each(|peer_number| record_refusal(&mut saved, peer_number));
        saved.flush_to(db).unwrap();

        let mut loaded = PendingList::load_from(db).unwrap();
        assert_eq!(Vec::from_iter(loaded.iter()), Vec::from_iter(saved.iter()));
        let initial_change_count = db.total_changes();
        record_refusal(&mut loaded, 1);
        loaded.flush_to(db).unwrap();
        assert_eq!(db.total_changes() - initial_change_count, 1);
    }
}
