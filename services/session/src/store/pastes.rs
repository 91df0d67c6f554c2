//! The `pastes` table. It makes delivery idempotent, and the turn limits count its rows.

use std::time::Duration;

use doorkeep_domain::{HOUR, SessionId, Timestamp};
use doorkeep_store::{Queries, RowExt};
use rusqlite::{Connection, Result};

use crate::model::{deferral::Deferral, thread::Owner};

/// Ingress repeats a delivery only if it missed the response. A peer may reuse a message id after
/// ingress's shortest `ledger_days`, which is two, so the row must be deleted before that.
const RETENTION_PERIOD: Duration = Duration::from_hours(46);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PasteRow {
    /// When the last attempt began.
    pub started_at: Timestamp,
    pub is_from_peer: bool,
    /// If false, the program may or may not have received the prompt.
    pub is_confirmed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct TurnLimits {
    pub per_thread: u64,
    pub total: u64,
}

pub fn find_paste(db: &Connection, id: &str) -> Result<Option<PasteRow>> {
    let sql = "SELECT at, owner NOT NULL AS is_from_peer, is_read FROM pastes WHERE id = ?";
    db.query_optional(sql, [id], |row| {
        Ok(PasteRow {
            started_at: row.get_timestamp("at")?,
            is_from_peer: row.get("is_from_peer")?,
            is_confirmed: row.get("is_read")?,
        })
    })
}

/// Returns the limit that one more turn of `owner` in `session_id` would exceed.
pub fn find_exceeded_limit(
    db: &Connection,
    limits: TurnLimits,
    owner: Owner,
    session_id: Option<SessionId>,
    now: Timestamp,
) -> Result<Option<Deferral>> {
    let sql = "SELECT count(owner) AS total_count,
                      count(*) FILTER (WHERE owner = ?1) AS owner_count,
                      count(owner) FILTER (WHERE session = ?2) AS session_count
               FROM pastes WHERE at > ?3";
    let params = (encode_owner(owner), session_id.map(|id| id.0), (now - HOUR).as_millis());
    db.prepare_cached(sql)?.query_row(params, |row| {
        let get_count = |column| row.get(column).map(i64::unsigned_abs);
        Ok(if get_count("session_count")? >= limits.per_thread {
            Some(Deferral::ThreadTurnLimit { limit: limits.per_thread })
        } else if get_count("total_count")? >= limits.total {
            Some(Deferral::TotalTurnLimit { limit: limits.total })
        } else if get_count("owner_count")? >= owner.compute_share(limits.total) {
            Some(Deferral::SenderTurnLimit { limit: limits.total })
        } else {
            None
        })
    })
}

pub(super) fn upsert_paste(
    db: &Connection,
    id: &str,
    session_id: SessionId,
    owner: Option<Owner>,
    now: Timestamp,
) -> Result<()> {
    let sql = "INSERT INTO pastes (id, session, owner, at, is_read) VALUES (?, ?, ?, ?, false)
               ON CONFLICT DO UPDATE SET at = excluded.at";
    db.execute_cached(sql, (id, session_id.0, owner.map(encode_owner), now.as_millis())).map(drop)
}

pub(super) fn confirm_paste(db: &Connection, id: &str) -> Result<()> {
    db.execute_cached("UPDATE pastes SET is_read = true WHERE id = ? AND NOT is_read", [id]).map(drop)
}

pub fn delete_paste(db: &Connection, id: &str) -> Result<()> {
    db.execute_cached("DELETE FROM pastes WHERE id = ?", [id]).map(drop)
}

pub(super) fn clamp_future_times(db: &Connection, now: Timestamp) -> Result<()> {
    db.execute_cached("UPDATE pastes SET at = ?1 WHERE at > ?1", [now.as_millis()]).map(drop)
}

pub(super) fn delete_expired(db: &Connection, now: Timestamp) -> Result<()> {
    let cutoff = now - RETENTION_PERIOD;
    db.execute_cached("DELETE FROM pastes WHERE at < ? AND is_read", [cutoff.as_millis()]).map(drop)
}

fn encode_owner(owner: Owner) -> String {
    match owner {
        Owner::Peer(peer) => peer.to_string(),
        Owner::Strangers => String::new(),
    }
}
