//! The stored pending list. It is partitioned by peer id, so that one refusal does not rewrite all of it.

use std::borrow::Cow;

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_proto::trust::v1 as proto;
use doorkeep_store::{load_state, save_state};
use rusqlite::{Connection, Error, Result};
use serde::{Deserialize, Serialize};

use crate::model::refusals::RefusalStats;

pub const PARTITION_COUNT: usize = 32;

/// Stored with postcard.
#[derive(Serialize, Deserialize)]
struct StoredEntry<'a> {
    peer: [u8; 16],
    count: u64,
    mode_admitted_count: u64,
    first_seen: Timestamp,
    last_seen: Timestamp,
    operations: Cow<'a, [String]>,
    /// A `doorkeep.trust.v1.Reason`.
    last_reason: i32,
    is_granted: bool,
}

pub fn get_partition_index(peer: PeerId) -> usize {
    usize::from(peer.0[0]) % PARTITION_COUNT
}

pub fn load_partition(db: &Connection, index: usize) -> Result<Vec<(PeerId, RefusalStats)>> {
    let entries: Vec<StoredEntry> = load_state(db, &format_key(index))?;
    entries.into_iter().map(decode_entry).collect()
}

pub fn save_partition(db: &Connection, index: usize, entries: &[(PeerId, &RefusalStats)]) -> Result<()> {
    let entries = Vec::from_iter(entries.iter().map(|&(peer, stats)| encode_entry(peer, stats)));
    save_state(db, &format_key(index), &entries)
}

fn format_key(index: usize) -> String {
    format!("pending {index}")
}

fn encode_entry(peer: PeerId, stats: &RefusalStats) -> StoredEntry<'_> {
    StoredEntry {
        peer: peer.0,
        count: stats.count,
        mode_admitted_count: stats.mode_admitted_count,
        first_seen: stats.first_seen,
        last_seen: stats.last_seen,
        operations: Cow::Borrowed(&stats.operations),
        last_reason: proto::Reason::to_number(stats.last_reason),
        is_granted: stats.is_granted,
    }
}

fn decode_entry(entry: StoredEntry) -> Result<(PeerId, RefusalStats)> {
    let last_reason = proto::Reason::try_from(entry.last_reason).ok().and_then(proto::Reason::to_domain);
    let stats = RefusalStats {
        count: entry.count,
        mode_admitted_count: entry.mode_admitted_count,
        first_seen: entry.first_seen,
        last_seen: entry.last_seen,
        operations: entry.operations.into_owned(),
        last_reason: last_reason.ok_or(Error::IntegralValueOutOfRange(0, entry.last_reason.into()))?,
        is_granted: entry.is_granted,
    };
    Ok((PeerId(entry.peer), stats))
}
