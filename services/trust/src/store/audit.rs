//! The `audit` table, and the changes of a profile that write to it. An entry is inserted in the same
//! transaction as its change.

use doorkeep_domain::PeerId;
use doorkeep_proto::to_proto_timestamp;
use doorkeep_store::{PAGE_ROWS, Queries, RowExt};
use rusqlite::{Connection, Result, Row};

use crate::{
    model::{
        audit::{AuditContext, AuditEntry},
        profile::ProfileRow,
    },
    store::profiles,
};

const SELECT: &str = "SELECT seq, at, actor, action, peer, before, after, reason FROM audit";
const NO_PROFILE: &str = "no profile";

pub fn insert_entry(
    db: &Connection,
    context: AuditContext,
    peer: Option<PeerId>,
    before: &str,
    after: &str,
) -> Result<()> {
    let AuditContext { time, actor, action, reason } = context;
    db.execute_cached(
        "INSERT INTO audit (at, actor, action, peer, before, after, reason) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (time.as_millis(), actor, action, peer.map(|peer| peer.0), before, after, reason),
    )
    .map(drop)
}

/// Applies `update` to the profile of `peer`, which is created if it is missing.
pub fn update_profile_with_audit(
    db: &Connection,
    context: AuditContext,
    peer: PeerId,
    update: impl FnOnce(&mut ProfileRow),
) -> Result<()> {
    let stored = profiles::find_profile(db, peer)?;
    let before = stored.as_ref().map_or_else(|| NO_PROFILE.into(), describe_profile);
    let mut row = stored.unwrap_or_else(|| ProfileRow::new_untrusted(peer, context.time));
    update(&mut row);
    profiles::save_profile(db, &row)?;
    insert_entry(db, context, Some(peer), &before, &describe_profile(&row))
}

pub fn delete_profile_with_audit(db: &Connection, context: AuditContext, row: &ProfileRow) -> Result<()> {
    profiles::delete_profile(db, row.peer)?;
    insert_entry(db, context, Some(row.peer), &describe_profile(row), NO_PROFILE)
}

/// Returns the sequence number that precedes the last `count` entries, or 0 if there are no more than that.
pub fn find_cursor_before_last(db: &Connection, peer: Option<PeerId>, count: u64) -> Result<i64> {
    let Some(peer) = peer else { return db.find_start_of_last("audit", count) };
    let sql = "SELECT seq FROM audit WHERE peer = ?1 AND ?2 > 0 ORDER BY seq DESC LIMIT 1 OFFSET ?2";
    Ok(db.query_scalar(sql, (peer.0, i64::try_from(count).unwrap_or(0)))?.unwrap_or(0))
}

/// Returns the first page of the entries with a sequence number above `after` and at most `last`.
pub fn list_page(db: &Connection, peer: Option<PeerId>, after: i64, last: i64) -> Result<Vec<AuditEntry>> {
    const IN_RANGE: &str = "seq > ? AND seq <= ? ORDER BY seq LIMIT ?";
    match peer {
        None => db.query_all(&format!("{SELECT} WHERE {IN_RANGE}"), (after, last, PAGE_ROWS), read_entry),
        Some(peer) => db.query_all(
            &format!("{SELECT} WHERE peer = ? AND {IN_RANGE}"),
            (peer.0, after, last, PAGE_ROWS),
            read_entry,
        ),
    }
}

fn read_entry(row: &Row) -> Result<AuditEntry> {
    Ok(AuditEntry {
        sequence: row.get("seq")?,
        time: row.get_timestamp("at")?,
        actor: row.get("actor")?,
        action: row.get("action")?,
        peer: row.get::<_, Option<_>>("peer")?.map(PeerId),
        before: row.get("before")?,
        after: row.get("after")?,
        reason: row.get("reason")?,
    })
}

/// Formats a profile for the `before` and `after` columns.
fn describe_profile(ProfileRow { profile, label, .. }: &ProfileRow) -> String {
    let format_operations = |verb, operations: &[String]| {
        (!operations.is_empty()).then(|| format!("{verb} {}", operations.join(" ")))
    };
    let attributes = [
        Some(format!("{} ({})", profile.level, profile.source)),
        profile.is_first_contact().then(|| "first contact".into()),
        profile.expires_at.map(|expiry| format!("until {}", to_proto_timestamp(expiry))),
        profile.pinned_key.map(|_| "key pinned".into()),
        profile.plaintext.then(|| "kept on plaintext".into()),
        format_operations("allows", &profile.allowed),
        format_operations("blocks", &profile.blocked),
        (!label.is_empty()).then(|| format!("labelled {label:?}")),
    ];
    attributes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
