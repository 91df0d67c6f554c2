//! The pending list and the rollout report: a snapshot of the statistics, joined with the stored profiles.

use std::{cmp::Reverse, time::Duration};

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::{Level, LevelTable, Mode, Operation, PeerProfile, Policy, Rule};
use foldhash::HashSet;
use rusqlite::{Connection, Result};
use strum::VariantArray;

use crate::{
    model::{profile::ProfileRow, refusals::RefusalStats},
    store::{contacts, profiles},
};

/// The default matches every peer.
#[derive(Default)]
pub struct PendingFilter {
    pub min_count: u64,
    pub operation: Option<String>,
    pub seen_within: Option<Duration>,
    pub fingerprint_prefix: String,
    pub only_contacts: bool,
    pub only_undecided: bool,
    pub only_mode_admitted: bool,
    pub offset: usize,
    pub limit: Option<usize>,
}

pub struct PendingPeer {
    pub peer: PeerId,
    pub stats: RefusalStats,
    pub label: String,
    pub is_contact: bool,
    pub held_level: Level,
    /// The peer has no active grant and is not revoked.
    pub is_undecided: bool,
    pub suggested_level: Level,
    /// The requested operations that only an explicit allow would permit.
    pub unlisted_operations: Vec<String>,
}

pub struct RolloutReport {
    pub time: Timestamp,
    pub mode: Mode,
    pub mode_admitted: Vec<PendingPeer>,
    pub mode_admitted_count: u64,
    pub unreviewed: Vec<ProfileRow>,
    pub unreviewed_count: u64,
}

/// The in-memory state at the start of a report.
pub struct PendingSnapshot {
    pub time: Timestamp,
    pub policy: Policy,
    pub entries: Vec<(PeerId, RefusalStats)>,
}

impl PendingSnapshot {
    pub fn list_pending(mut self, db: &Connection, filter: &PendingFilter) -> Result<Vec<PendingPeer>> {
        if filter.only_mode_admitted {
            self.retain_mode_admitted(db)?;
        }
        let since = filter.seen_within.map(|duration| self.time - duration);
        let operation = filter.operation.as_deref().map(|name| Operation::from_name(name).name());
        let prefix = filter.fingerprint_prefix.trim().to_ascii_lowercase();
        self.entries.retain(|(peer, stats)| {
            !stats.is_granted
                && stats.count >= filter.min_count
                && since.is_none_or(|since| stats.last_seen >= since)
                && operation
                    .is_none_or(|operation| stats.operations.iter().any(|requested| requested == operation))
                && (prefix.is_empty() || peer.to_string().starts_with(&prefix))
        });
        self.join_profiles(db, filter)
    }

    /// Returns the peers that `enforce` would refuse and the mode has admitted.
    pub fn list_mode_admitted(mut self, db: &Connection) -> Result<Vec<PendingPeer>> {
        self.retain_mode_admitted(db)?;
        self.join_profiles(db, &PendingFilter::default())
    }

    /// `limit` applies to each of the report's two lists.
    pub fn build_rollout_report(mut self, db: &Connection, limit: Option<usize>) -> Result<RolloutReport> {
        self.retain_mode_admitted(db)?;
        Ok(RolloutReport {
            time: self.time,
            mode: self.policy.mode,
            mode_admitted_count: self.entries.len() as u64,
            mode_admitted: self.join_profiles(db, &PendingFilter { limit, ..PendingFilter::default() })?,
            unreviewed: profiles::list_unreviewed(db, limit.unwrap_or(usize::MAX))?,
            unreviewed_count: profiles::count_unreviewed(db)?,
        })
    }

    /// Also adds the peers that have a first-contact profile, but were evicted from the pending list.
    fn retain_mode_admitted(&mut self, db: &Connection) -> Result<()> {
        let rows = profiles::list_first_contacts(db)?;
        let mut unlisted: HashSet<_> = rows.iter().map(|row| row.peer).collect();
        self.entries.retain(|(peer, stats)| unlisted.remove(peer) || stats.mode_admitted_count > 0);
        self.entries.extend(rows.iter().filter(|row| unlisted.contains(&row.peer)).map(|row| {
            (row.peer, RefusalStats::from_first_contact(row.message_count, row.granted_at, row.last_seen))
        }));
        Ok(())
    }

    /// Sorts by descending refusal count, and applies the parts of `filter` that depend on the database.
    fn join_profiles(self, db: &Connection, filter: &PendingFilter) -> Result<Vec<PendingPeer>> {
        let Self { time, policy, mut entries } = self;
        entries.sort_unstable_by_key(|(peer, stats)| (Reverse((stats.count, stats.last_seen)), *peer));
        let is_match = |peer: &PendingPeer| {
            (peer.is_contact || !filter.only_contacts) && (peer.is_undecided || !filter.only_undecided)
        };
        entries
            .into_iter()
            .filter_map(|(peer, stats)| build_pending_peer(db, &policy.levels, peer, stats, time).transpose())
            .filter(|result| result.as_ref().map_or(true, is_match))
            .skip(filter.offset)
            .take(filter.limit.unwrap_or(usize::MAX))
            .collect()
    }
}

/// Returns `None` for a blocked peer.
fn build_pending_peer(
    db: &Connection,
    levels: &LevelTable,
    peer: PeerId,
    stats: RefusalStats,
    now: Timestamp,
) -> Result<Option<PendingPeer>> {
    let row = profiles::find_profile(db, peer)?;
    let profile = row.as_ref().map(|row| &row.profile);
    if profile.is_some_and(PeerProfile::is_blocked) {
        return Ok(None);
    }
    let held_level = profile.map_or(Level::Untrusted, |profile| profile.get_held_level(now));
    Ok(Some(PendingPeer {
        peer,
        is_contact: contacts::is_contact(db, peer)?,
        held_level,
        is_undecided: profile
            .is_none_or(|profile| !profile.is_decided(now) && held_level == Level::Untrusted),
        suggested_level: suggest_level(levels, held_level, &stats),
        unlisted_operations: stats
            .operations
            .iter()
            .filter(|name| requires_explicit_allow(levels, name))
            .cloned()
            .collect(),
        label: row.map_or_default(|row| row.label),
        stats,
    }))
}

/// Returns the lowest level that permits the operations and the message rate in `stats`, as far as any does.
fn suggest_level(levels: &LevelTable, held_level: Level, stats: &RefusalStats) -> Level {
    let is_over_budget = stats.last_reason.rule() == Rule::Budget;
    let for_budget = Level::VARIANTS.get(held_level as usize + usize::from(is_over_budget)).copied();
    let for_operations =
        stats.operations.iter().filter_map(|operation| levels.find_required_level(operation));
    let for_rate = Level::VARIANTS
        .iter()
        .copied()
        .find(|&level| stats.find_exceeded_limit(levels.get_permissions(level)).is_none());
    for_operations.chain(for_budget).chain(for_rate).fold(held_level.max(Level::Verified), Level::max)
}

fn requires_explicit_allow(levels: &LevelTable, name: &str) -> bool {
    let operation = Operation::from_name(name);
    operation.is_plain_word()
        && operation != Operation::CREDENTIAL
        && levels.find_required_level(name).is_none()
}
