//! Running reports on the read-only connection.

use std::time::Duration;

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::Mode;
use doorkeep_store::ReadOnlyDatabase;
use rusqlite::Connection;

use crate::{
    engine::SharedEngine,
    error::{InputError, Result, TrustError},
    model::{
        audit::AuditEntry,
        counters::{Counters, VerdictCounts},
        invite::InviteEntry,
        profile::ProfileRow,
        verdict::VerdictRecord,
    },
    peer_name::resolve_peer,
    queries::pending_report::{PendingFilter, PendingPeer, PendingSnapshot, RolloutReport},
    statistics::{SharedStatistics, VerdictFilter},
    store::{
        audit, history, invites,
        profiles::{self, ProfileSearch},
    },
};

pub struct TrustQueries {
    /// Declared before `engine`, so that the read-write connection is closed last and checkpoints the WAL.
    database: ReadOnlyDatabase,
    engine: SharedEngine,
    statistics: SharedStatistics,
}

pub struct ServiceStatus {
    pub mode: Mode,
    pub counters: Counters,
    pub unreviewed_profile_count: u64,
}

/// The audit entries with a sequence number above `after` and at most `last`.
#[derive(Clone, Copy)]
pub struct AuditRange {
    pub peer: Option<PeerId>,
    pub after: i64,
    pub last: i64,
}

impl TrustQueries {
    pub fn new(database: ReadOnlyDatabase, engine: SharedEngine, statistics: SharedStatistics) -> Self {
        Self { database, engine, statistics }
    }

    /// Returns the time to compare stored expiries with. Call it before the query that reads them.
    pub fn apply_clock_step(&self) -> Result<Timestamp> {
        self.engine.lock().apply_clock_step()
    }

    pub async fn get_status(&self) -> Result<ServiceStatus> {
        let unreviewed_profile_count = self.database.read(profiles::count_unreviewed).await?;
        let (mode, counters) = (self.engine.lock().get_policy().mode, self.statistics.lock().get_counters());
        Ok(ServiceStatus { mode, counters, unreviewed_profile_count })
    }

    pub async fn list_pending(&self, filter: PendingFilter) -> Result<Vec<PendingPeer>> {
        self.query_snapshot(move |snapshot, db| snapshot.list_pending(db, &filter)).await
    }

    pub async fn list_mode_admitted(&self) -> Result<Vec<PendingPeer>> {
        self.query_snapshot(PendingSnapshot::list_mode_admitted).await
    }

    pub async fn build_rollout_report(&self, limit: Option<usize>) -> Result<RolloutReport> {
        self.query_snapshot(move |snapshot, db| snapshot.build_rollout_report(db, limit)).await
    }

    /// Returns the recent verdicts that match `filter`, newest first, each with its sender's label.
    pub async fn list_latest_verdicts(&self, filter: &VerdictFilter) -> Result<Vec<(VerdictRecord, String)>> {
        let records = self.statistics.lock().list_latest_verdicts(filter);
        let add_label = |db: &Connection, record: VerdictRecord| {
            let row = record.request.sender.map(|sender| profiles::find_profile(db, sender)).transpose()?;
            Ok((record, row.flatten().map_or_default(|row| row.label)))
        };
        self.database.read(move |db| records.into_iter().map(|record| add_label(db, record)).collect()).await
    }

    pub async fn list_history(
        &self,
        period: Duration,
        period_count: u32,
    ) -> Result<Vec<(Timestamp, VerdictCounts)>> {
        if !(history::BUCKET_DURATION..=history::RETENTION_PERIOD).contains(&period)
            || !period.as_millis().is_multiple_of(history::BUCKET_DURATION.as_millis())
        {
            return Err(InputError::InvalidPeriod.for_argument("period"));
        }
        let now = doorkeep_system::clock::now();
        Ok(self.database.read(move |db| history::list_periods(db, period, period_count, now)).await?)
    }

    pub async fn list_profile_page(&self, after: Option<PeerId>) -> rusqlite::Result<Vec<ProfileRow>> {
        self.database.read(move |db| profiles::list_page(db, after)).await
    }

    /// Returns one page of the matches, and their total count.
    pub async fn search_profiles(&self, search: ProfileSearch) -> Result<(Vec<ProfileRow>, u64)> {
        Ok(self.database.read(move |db| profiles::search_profiles(db, &search)).await?)
    }

    /// Selects the latest `limit` entries, or all if that is 0, that precede the latest `skip_count` entries.
    pub async fn find_audit_range(
        &self,
        peer_name: Option<String>,
        limit: u64,
        skip_count: u64,
    ) -> Result<AuditRange> {
        let query = move |db: &Connection| {
            let peer = peer_name.map(|name| resolve_peer(db, &name)).transpose()?;
            let find_cursor = |count| audit::find_cursor_before_last(db, peer, count);
            let after = if limit == 0 { 0 } else { find_cursor(limit.saturating_add(skip_count))? };
            let last = if skip_count == 0 { i64::MAX } else { find_cursor(skip_count)? };
            Ok::<_, TrustError>(AuditRange { peer, after, last })
        };
        self.database.read(query).await
    }

    pub async fn list_audit_page(&self, range: AuditRange) -> rusqlite::Result<Vec<AuditEntry>> {
        self.database.read(move |db| audit::list_page(db, range.peer, range.after, range.last)).await
    }

    /// Returns the local invites and then the acceptances, each oldest first.
    pub async fn list_invites(&self) -> Result<Vec<InviteEntry>> {
        let query = |db: &Connection| {
            let created = invites::list_invites(db)?.into_iter().map(InviteEntry::Created);
            let accepted =
                invites::list_acceptances(db)?.into_iter().map(Box::new).map(InviteEntry::Accepted);
            Ok(created.chain(accepted).collect())
        };
        self.database.read(query).await
    }

    /// The snapshot is taken before the first `await`.
    async fn query_snapshot<T: Send + 'static>(
        &self,
        query: impl FnOnce(PendingSnapshot, &Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let time = self.apply_clock_step()?;
        let policy = self.engine.lock().get_policy().clone();
        let snapshot = PendingSnapshot { time, policy, entries: self.statistics.lock().snapshot_pending() };
        Ok(self.database.read(move |db| query(snapshot, db)).await?)
    }
}
