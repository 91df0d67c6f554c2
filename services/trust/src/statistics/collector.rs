//! Recording verdicts in memory, and flushing the result to the database.

use std::{sync::Arc, time::SystemTime};

use doorkeep_domain::{MessageId, PeerId, Timestamp};
use doorkeep_telemetry::Telemetry;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::broadcast;

use crate::{
    engine::JudgedBatch,
    model::{
        counters::{Counters, VerdictCounts},
        refusals::RefusalStats,
        verdict::{VerdictRecord, VerdictRequest},
    },
    statistics::{
        deduplicator::RetryDeduplicator,
        pending_list::PendingList,
        recent_verdicts::{RecentVerdicts, VerdictFilter},
        telemetry::VerdictTelemetry,
    },
    store::{history, state},
};

/// A subscriber that lags by more than this misses verdicts.
const FEED_CAPACITY: usize = 2048;

/// Only the service's thread locks it, and never across an `await`, so the lock is uncontended.
pub type SharedStatistics = Arc<Mutex<Statistics>>;

pub struct Statistics {
    counters: Counters,
    /// The part of `counters.verdicts` that has been added to the history. The history is updated by each
    /// flush, so it adds no work to a verdict.
    counts_in_history: VerdictCounts,
    deduplicator: RetryDeduplicator,
    pending_list: PendingList,
    recent_verdicts: RecentVerdicts,
    telemetry: VerdictTelemetry,
    feed: broadcast::Sender<Arc<VerdictRecord>>,
}

impl Statistics {
    pub fn load_from(db: &Connection, telemetry: Arc<Telemetry>) -> anyhow::Result<Self> {
        let counters = state::load_counters(db)?;
        Ok(Self {
            counters,
            counts_in_history: counters.verdicts,
            deduplicator: RetryDeduplicator::default(),
            pending_list: PendingList::load_from(db)?,
            recent_verdicts: state::load_recent_verdicts(db)?.into_iter().collect(),
            telemetry: VerdictTelemetry::new(telemetry),
            feed: broadcast::Sender::new(FEED_CAPACITY),
        })
    }

    /// Also decides which messages are traced, and sets `is_traced` in their verdicts.
    pub fn record_batch(
        &mut self,
        requests: Vec<VerdictRequest>,
        batch: &mut JudgedBatch,
        start_time: SystemTime,
    ) {
        self.counters.first_contact_profiles += batch.created_profile_count;
        self.telemetry.report_batch(&requests, &mut batch.verdicts, start_time);
        let has_subscribers = self.feed.receiver_count() > 0;
        for (request, &verdict) in requests.into_iter().zip(&batch.verdicts) {
            if self.deduplicator.insert_if_new(&request) {
                if verdict.should_count(request.route) {
                    self.counters.verdicts.increment_class(verdict.get_class());
                }
                self.pending_list.record_verdict(&request, &verdict, batch.time);
            }
            let record = VerdictRecord { request, verdict };
            if has_subscribers {
                self.feed.send(record.clone().into()).ok();
            }
            self.recent_verdicts.push_record(record);
        }
    }

    pub fn record_lookup_error(&mut self) {
        self.counters.lookup_errors += 1;
    }

    pub fn record_untrusted_profiles(&mut self, created_count: u64) {
        self.counters.profiles_created_untrusted += created_count;
    }

    pub fn get_counters(&self) -> Counters {
        self.counters
    }

    pub fn subscribe_to_verdicts(&self) -> broadcast::Receiver<Arc<VerdictRecord>> {
        self.feed.subscribe()
    }

    /// Returns the recent verdicts on `message_id`, oldest first.
    pub fn find_verdicts(&self, message_id: &MessageId) -> Vec<VerdictRecord> {
        self.recent_verdicts.find_by_message_id(message_id)
    }

    /// Returns the recent verdicts that match `filter`, newest first.
    pub fn list_latest_verdicts(&self, filter: &VerdictFilter) -> Vec<VerdictRecord> {
        self.recent_verdicts.list_latest(filter)
    }

    /// Copies the pending list, for a query on another thread.
    pub fn snapshot_pending(&self) -> Vec<(PeerId, RefusalStats)> {
        self.iter_pending().map(|(peer, stats)| (peer, stats.clone())).collect()
    }

    pub fn iter_pending(&self) -> impl Iterator<Item = (PeerId, &RefusalStats)> {
        self.pending_list.iter()
    }

    pub fn is_pending(&self, peer: PeerId) -> bool {
        self.pending_list.contains_peer(peer)
    }

    pub fn insert_pending(&mut self, peer: PeerId, stats: RefusalStats) {
        self.pending_list.insert_entry(peer, stats);
    }

    pub fn remove_pending(&mut self, peer: PeerId) -> Option<RefusalStats> {
        self.pending_list.remove_entry(peer)
    }

    /// Saves the counters, the history and the pending list.
    pub fn flush_to(
        &mut self,
        db: &Connection,
        now: Timestamp,
        retention_time: Timestamp,
    ) -> rusqlite::Result<()> {
        state::save_counters(db, &self.counters)?;
        let counts = self.counters.verdicts;
        if counts != self.counts_in_history {
            history::add_counts(db, counts.get_increase_since(self.counts_in_history), now, retention_time)?;
            self.counts_in_history = counts;
        }
        self.pending_list.flush_to(db)
    }

    pub fn save_recent_verdicts(&self, db: &Connection) -> rusqlite::Result<()> {
        state::save_recent_verdicts(db, self.recent_verdicts.iter().cloned())
    }
}
