//! The `held` table: envelopes that have no verdict and no ack yet, within limits for each sender.

use std::time::Duration;

use doorkeep_domain::{DAY, MessageId, PeerId, Timestamp};
use doorkeep_store::{Queries, RowExt, TextColumn};
use doorkeep_telemetry::Trace;
use rusqlite::{Connection, Result, Row};

pub const MAX_AGE: Duration = DAY;
const PAGE_ENVELOPES: i64 = 256;

/// For each sender that has had a message admitted under a grant, and for all other senders together.
const MAX_PER_OWNER: Size = Size { envelope_count: 10_000, byte_count: 32 << 20 };
const MAX_TOTAL: Size = Size { envelope_count: 100_000, byte_count: 256 << 20 };

#[derive(Clone, Copy, Default)]
struct Size {
    envelope_count: i64,
    byte_count: i64,
}

impl Size {
    fn is_below(self, limit: Self) -> bool {
        self.envelope_count < limit.envelope_count && self.byte_count < limit.byte_count
    }

    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self { envelope_count: row.get("envelopes")?, byte_count: row.get("bytes")? })
    }
}

pub struct SpooledEnvelope {
    pub json: String,
    pub arrived_at: Timestamp,
    pub trace: Trace,
}

/// An envelope to insert, with the fields by which it is counted and found.
pub struct SpoolEntry {
    pub sender: Option<PeerId>,
    pub message_id: MessageId,
    pub envelope: SpooledEnvelope,
}

/// Returns whether each entry was stored. A shutdown is too short for one sender to fill the spool, and
/// must lose nothing, so `is_stopping` lifts the limit for each owner.
pub fn insert_batch(db: &mut Connection, entries: &[SpoolEntry], is_stopping: bool) -> Result<Vec<bool>> {
    let (transaction, mut outcomes) = (db.transaction()?, Vec::with_capacity(entries.len()));
    let owner_limit = if is_stopping { MAX_TOTAL } else { MAX_PER_OWNER };
    let sql =
        "SELECT coalesce(sum(envelopes), 0) AS envelopes, coalesce(sum(bytes), 0) AS bytes FROM held_totals";
    let mut total = transaction.query_optional(sql, [], Size::from_row)?.unwrap_or_default();
    for SpoolEntry { sender, message_id, envelope } in entries {
        let sql = "SELECT fingerprint FROM senders WHERE fingerprint = ?";
        let owner: Vec<u8> =
            transaction.query_scalar(sql, [sender.map(|sender| sender.0)])?.unwrap_or_default();
        let sql = "SELECT envelopes, bytes FROM held_totals WHERE owner = ?";
        let owner_size = transaction.query_optional(sql, [&owner], Size::from_row)?.unwrap_or_default();
        let has_capacity = owner_size.is_below(owner_limit) && total.is_below(MAX_TOTAL);
        outcomes.push(has_capacity);
        if has_capacity {
            let SpooledEnvelope { json, arrived_at, trace } = envelope;
            transaction.execute_cached(
                "INSERT INTO held (owner, message_id, arrived_at, traceparent, envelope) VALUES (?, ?, ?, ?, ?)",
                (owner, message_id.as_str(), arrived_at.as_millis(), trace.to_string(), json),
            )?;
            total.envelope_count += 1;
            total.byte_count += json.len() as i64;
        }
    }
    transaction.commit()?;
    Ok(outcomes)
}

/// Returns the number of envelopes that it deleted.
pub fn delete_expired(db: &Connection, now: Timestamp) -> Result<u64> {
    Ok(db.execute_cached("DELETE FROM held WHERE arrived_at < ?", [(now - MAX_AGE).as_millis()])? as u64)
}

pub fn delete_envelope(db: &Connection, seq: i64) -> Result<()> {
    db.execute_cached("DELETE FROM held WHERE seq = ?", [seq]).map(drop)
}

/// Returns each envelope with its `seq`, oldest first.
pub fn list_page(db: &Connection, after_seq: i64) -> Result<Vec<(i64, SpooledEnvelope)>> {
    let sql = "SELECT seq, arrived_at, traceparent, envelope FROM held WHERE seq > ? ORDER BY seq LIMIT ?";
    db.query_all(sql, (after_seq, PAGE_ENVELOPES), |row| Ok((row.get("seq")?, read_envelope(row)?)))
}

pub fn find_envelope(db: &Connection, id: &MessageId) -> Result<Option<SpooledEnvelope>> {
    let sql = "SELECT arrived_at, traceparent, envelope FROM held WHERE message_id = ?";
    db.query_optional(sql, [id.as_str()], read_envelope)
}

pub fn count_envelopes(db: &Connection) -> Result<u64> {
    db.query_count("SELECT sum(envelopes) FROM held_totals", [])
}

fn read_envelope(row: &Row) -> Result<SpooledEnvelope> {
    Ok(SpooledEnvelope {
        json: row.get("envelope")?,
        arrived_at: row.get_timestamp("arrived_at")?,
        trace: row.get_column::<TextColumn<Trace>>("traceparent")?.0,
    })
}
