//! The `invites`, `guests` and `acceptances` tables.

use std::time::Duration;

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_store::{Queries, RowExt, TextColumn};
use doorkeep_threadline::{
    PublicKey,
    pairing::{InviteId, InviteKey},
};
use rusqlite::{
    Connection, Result, Row, ToSql,
    types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef},
};

use crate::model::invite::{Acceptance, AcceptanceState, Invite};

const RETENTION_PERIOD: Duration = Duration::from_hours(30 * 24);

const SELECT_INVITES: &str = "
    SELECT id, key, level, uses, expiry, expires_at, is_revoked,
           count(fingerprint) FILTER (WHERE is_granted) AS granted_count,
           count(fingerprint) FILTER (WHERE NOT is_granted) AS rejected_count
    FROM invites LEFT JOIN guests ON invite = id";
const SELECT_ACCEPTANCES: &str =
    "SELECT id, host_key, level, expiry, expires_at, state, answers FROM acceptances";

/// A peer that has proved to have an invite's secret.
pub struct GuestRow {
    pub is_granted: bool,
    pub reply_count: u32,
}

impl ToSql for AcceptanceState {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok((*self as u8).into())
    }
}

impl FromSql for AcceptanceState {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let number = u8::column_result(value)?;
        Self::from_repr(number).ok_or(FromSqlError::OutOfRange(number.into()))
    }
}

pub fn insert_invite(db: &Connection, invite: &Invite, created_at: Timestamp) -> Result<()> {
    db.execute_cached(
        "INSERT INTO invites (id, key, level, uses, expiry, expires_at, created_at, is_revoked)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            invite.id.0,
            invite.key.map(|key| key.0),
            <&str>::from(invite.level),
            invite.max_uses,
            &invite.expiry_text,
            invite.expires_at.as_millis(),
            created_at.as_millis(),
            invite.is_revoked,
        ),
    )
    .map(drop)
}

pub fn find_invite(db: &Connection, id: InviteId) -> Result<Option<Invite>> {
    db.query_optional(&format!("{SELECT_INVITES} WHERE id = ? GROUP BY id"), [id.0], read_invite)
}

pub fn list_invites(db: &Connection) -> Result<Vec<Invite>> {
    db.query_all(&format!("{SELECT_INVITES} GROUP BY id ORDER BY created_at"), [], read_invite)
}

pub fn set_revoked(db: &Connection, id: InviteId) -> Result<()> {
    db.execute_cached("UPDATE invites SET is_revoked = TRUE WHERE id = ?", [id.0]).map(drop)
}

pub fn find_guest(db: &Connection, id: InviteId, guest: PeerId) -> Result<Option<GuestRow>> {
    let sql = "SELECT is_granted, answers FROM guests WHERE invite = ? AND fingerprint = ?";
    db.query_optional(sql, (id.0, guest.0), |row| {
        Ok(GuestRow { is_granted: row.get("is_granted")?, reply_count: row.get("answers")? })
    })
}

/// Inserts the guest, or increments its reply count.
pub fn record_reply_to_guest(db: &Connection, id: InviteId, guest: PeerId, is_granted: bool) -> Result<()> {
    db.execute_cached(
        "INSERT INTO guests (invite, fingerprint, is_granted, answers) VALUES (?, ?, ?, 1)
         ON CONFLICT DO UPDATE SET answers = answers + 1",
        (id.0, guest.0, is_granted),
    )
    .map(drop)
}

pub fn save_acceptance(db: &Connection, acceptance: &Acceptance, accepted_at: Timestamp) -> Result<()> {
    db.execute_cached(
        "REPLACE INTO acceptances (id, host, host_key, level, expiry, expires_at, accepted_at, state, answers)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            acceptance.id.0,
            acceptance.host.fingerprint().0,
            acceptance.host.as_bytes(),
            <&str>::from(acceptance.level),
            &acceptance.expiry_text,
            acceptance.expires_at.as_millis(),
            accepted_at.as_millis(),
            acceptance.state,
            acceptance.reply_count,
        ),
    )
    .map(drop)
}

/// Saves the `state` and `reply_count` of `acceptance`.
pub fn update_acceptance(db: &Connection, acceptance: &Acceptance) -> Result<()> {
    let values = (acceptance.state, acceptance.reply_count, acceptance.id.0);
    db.execute_cached("UPDATE acceptances SET state = ?, answers = ? WHERE id = ?", values).map(drop)
}

pub fn find_acceptance(db: &Connection, id: InviteId) -> Result<Option<Acceptance>> {
    db.query_optional(&format!("{SELECT_ACCEPTANCES} WHERE id = ?"), [id.0], read_acceptance)
}

pub fn list_acceptances(db: &Connection) -> Result<Vec<Acceptance>> {
    db.query_all(&format!("{SELECT_ACCEPTANCES} ORDER BY accepted_at"), [], read_acceptance)
}

/// Returns the key that decrypts the reply of a host whose key is not pinned yet.
pub fn find_waiting_host_key(db: &Connection, host: PeerId) -> Result<Option<[u8; 32]>> {
    let sql = "SELECT host_key FROM acceptances WHERE host = ? AND state = ? ORDER BY accepted_at DESC";
    db.query_scalar(sql, (host.0, AcceptanceState::Waiting))
}

/// Erases the keys of expired invites, and deletes the rows that expired over [`RETENTION_PERIOD`] ago.
pub fn prune_expired(db: &Connection, retention_time: Timestamp) -> Result<()> {
    let cutoff = (retention_time - RETENTION_PERIOD).as_millis();
    db.execute_cached(
        "UPDATE invites SET key = NULL WHERE expires_at < ? AND key IS NOT NULL",
        [retention_time.as_millis()],
    )?;
    db.execute_cached("DELETE FROM invites WHERE expires_at < ?", [cutoff])?;
    db.execute_cached("DELETE FROM acceptances WHERE expires_at < ?", [cutoff]).map(drop)
}

fn read_invite(row: &Row) -> Result<Invite> {
    Ok(Invite {
        id: InviteId(row.get("id")?),
        key: row.get::<_, Option<_>>("key")?.map(InviteKey),
        level: row.get::<_, TextColumn<_>>("level")?.0,
        max_uses: row.get("uses")?,
        granted_count: row.get("granted_count")?,
        rejected_count: row.get("rejected_count")?,
        expiry_text: row.get("expiry")?,
        expires_at: row.get_timestamp("expires_at")?,
        is_revoked: row.get("is_revoked")?,
    })
}

fn read_acceptance(row: &Row) -> Result<Acceptance> {
    Ok(Acceptance {
        id: InviteId(row.get("id")?),
        host: PublicKey::from_bytes(row.get_ref("host_key")?.as_blob()?).map_err(FromSqlError::other)?,
        level: row.get::<_, TextColumn<_>>("level")?.0,
        expiry_text: row.get("expiry")?,
        expires_at: row.get_timestamp("expires_at")?,
        state: row.get("state")?,
        reply_count: row.get("answers")?,
    })
}
