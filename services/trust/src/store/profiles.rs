//! The `profiles` table.

use std::sync::LazyLock;

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::{Level, PeerProfile};
use doorkeep_store::{PAGE_ROWS, PostcardColumn, Queries, RowExt, TextColumn};
use rusqlite::{Connection, Result, Row, named_params, types::FromSql};
use strum::VariantNames;

use crate::model::profile::{Grantor, ProfileRow};

const IS_FIRST_CONTACT: &str = "source = 'setup-default' AND first_contact = 1";
/// An imported level that no grant has confirmed.
const IS_UNREVIEWED: &str =
    "source = 'setup-default' AND first_contact = 0 AND level IN ('verified', 'trusted', 'autonomous')";

/// The column list of every query that reads or writes a whole row.
///
/// A variant's discriminant is its index in that list, so names are resolved at compile time. rusqlite's
/// lookup by name is a linear search for each value, and each verdict on a known peer reads a row.
#[derive(Clone, Copy, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Column {
    Fingerprint,
    Level,
    Source,
    FirstContact,
    PublicKey,
    Plaintext,
    SealedSeen,
    Allowed,
    Blocked,
    GrantedAt,
    ExpiresAt,
    Messages,
    LastSeen,
    Usage,
    Label,
    Note,
    Grantor,
    InvitePaired,
}

impl Column {
    fn read_from<T: FromSql>(self, row: &Row) -> Result<T> {
        row.get(self as usize)
    }
}

fn build_select(condition: &str) -> String {
    format!("SELECT {} FROM profiles WHERE {condition}", Column::VARIANTS.join(", "))
}

fn read_row(row: &Row) -> Result<ProfileRow> {
    let read_operations = |column: Column| {
        column.read_from(row).map(|text: String| text.split_whitespace().map(Into::into).collect())
    };
    let read_time =
        |column: Column| column.read_from(row).map(|millis: Option<i64>| millis.map(Timestamp::from_millis));
    Ok(ProfileRow {
        peer: PeerId(Column::Fingerprint.read_from(row)?),
        profile: PeerProfile {
            level: Column::Level.read_from::<TextColumn<_>>(row)?.0,
            source: Column::Source.read_from::<TextColumn<_>>(row)?.0,
            first_contact: Column::FirstContact.read_from(row)?,
            pinned_key: Column::PublicKey.read_from(row)?,
            plaintext: Column::Plaintext.read_from(row)?,
            sealed_seen: Column::SealedSeen.read_from(row)?,
            allowed: read_operations(Column::Allowed)?,
            blocked: read_operations(Column::Blocked)?,
            expires_at: read_time(Column::ExpiresAt)?,
            invite_paired: Column::InvitePaired.read_from(row)?,
        },
        granted_at: Timestamp::from_millis(Column::GrantedAt.read_from(row)?),
        message_count: Column::Messages.read_from(row)?,
        last_seen: read_time(Column::LastSeen)?,
        usage: Column::Usage.read_from::<PostcardColumn<_>>(row)?.0,
        label: Column::Label.read_from(row)?,
        note: Column::Note.read_from(row)?,
        grantor: Grantor::from_repr(Column::Grantor.read_from(row)?).unwrap_or_default(),
    })
}

pub fn find_profile(db: &Connection, peer: PeerId) -> Result<Option<ProfileRow>> {
    static SQL: LazyLock<String> = LazyLock::new(|| build_select("fingerprint = ?"));
    db.query_optional(&SQL, [peer.0], read_row)
}

/// Returns the next page in order of peer id, or the first page if `after` is `None`.
pub fn list_page(db: &Connection, after: Option<PeerId>) -> Result<Vec<ProfileRow>> {
    let cursor = after.as_ref().map_or(&[][..], |peer| &peer.0);
    db.query_all(&build_select("fingerprint > ? ORDER BY fingerprint LIMIT ?"), (cursor, PAGE_ROWS), read_row)
}

pub fn list_first_contacts(db: &Connection) -> Result<Vec<ProfileRow>> {
    db.query_all(&build_select(IS_FIRST_CONTACT), [], read_row)
}

pub fn count_first_contacts(db: &Connection) -> Result<u64> {
    db.query_count(&format!("SELECT count(*) FROM profiles WHERE {IS_FIRST_CONTACT}"), [])
}

pub fn list_unreviewed(db: &Connection, limit: usize) -> Result<Vec<ProfileRow>> {
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    db.query_all(&build_select(&format!("{IS_UNREVIEWED} LIMIT ?")), [limit], read_row)
}

pub fn count_unreviewed(db: &Connection) -> Result<u64> {
    db.query_count(&format!("SELECT count(*) FROM profiles WHERE {IS_UNREVIEWED}"), [])
}

pub fn find_peers_by_label(db: &Connection, label: &str, limit: u32) -> Result<Vec<PeerId>> {
    let sql = "SELECT fingerprint FROM profiles WHERE label = ? COLLATE NOCASE AND label != '' LIMIT ?";
    db.query_all(sql, (label, limit), |row| row.get_peer_id("fingerprint"))
}

pub fn find_next_expiry(db: &Connection, after: Timestamp) -> Result<Option<Timestamp>> {
    let sql = "SELECT min(expires_at) FROM profiles WHERE expires_at > ?";
    Ok(db.query_scalar(sql, [after.as_millis()])?.map(Timestamp::from_millis))
}

pub struct ProfileSearch {
    /// A prefix of a fingerprint or a public key, or a substring of a label or a note.
    pub text: String,
    pub level: Option<Level>,
    /// Only profiles with an expiry, the earliest first.
    pub is_expiring_only: bool,
    pub offset: u64,
    pub limit: usize,
}

/// Returns one page of the matches, and their total count.
pub fn search_profiles(db: &Connection, search: &ProfileSearch) -> Result<(Vec<ProfileRow>, u64)> {
    // `instr` matches literally, whereas `LIKE` would interpret wildcards in the text.
    const CONTAINS_TEXT: &str = "?1 = ''
        OR instr(hex(fingerprint), upper(?1)) = 1 OR instr(hex(public_key), upper(?1)) = 1
        OR instr(lower(label), lower(?1)) OR instr(lower(note), lower(?1))";
    // A complete fingerprint uses the primary key instead of a scan.
    const IS_PEER: &str = "fingerprint = unhex(?1)";

    let &ProfileSearch { is_expiring_only, offset, limit, .. } = search;
    let (text, level) = (search.text.trim(), search.level.map(<&str>::from));
    let text_condition = if text.parse::<PeerId>().is_ok() { IS_PEER } else { CONTAINS_TEXT };
    let from_clause = format!(
        "FROM profiles WHERE ({text_condition}) AND (?2 IS NULL OR level = ?2) AND (NOT ?3 OR expires_at IS NOT NULL)"
    );
    let order = if is_expiring_only { "expires_at" } else { "max(granted_at, coalesce(last_seen, 0)) DESC" };
    let page = db.query_all(
        &format!("SELECT fingerprint {from_clause} ORDER BY {order}, fingerprint LIMIT ?4 OFFSET ?5"),
        (text, level, is_expiring_only, limit as i64, i64::try_from(offset).unwrap_or(i64::MAX)),
        |row| find_profile(db, row.get_peer_id("fingerprint")?),
    )?;
    let total_count = if offset == 0 && page.len() < limit {
        page.len() as u64
    } else {
        db.query_count(&format!("SELECT count(*) {from_clause}"), (text, level, is_expiring_only))?
    };
    Ok((page.into_iter().flatten().collect(), total_count))
}

pub fn save_profile(db: &Connection, row: &ProfileRow) -> Result<()> {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        format!(
            "REPLACE INTO profiles ({}) VALUES (:{})",
            Column::VARIANTS.join(", "),
            Column::VARIANTS.join(", :")
        )
    });
    let profile = &row.profile;
    let values = named_params! {
        ":fingerprint": row.peer.0,
        ":level": <&str>::from(profile.level),
        ":source": <&str>::from(profile.source),
        ":first_contact": profile.first_contact,
        ":public_key": profile.pinned_key,
        ":plaintext": profile.plaintext,
        ":sealed_seen": profile.sealed_seen,
        ":allowed": profile.allowed.join(" "),
        ":blocked": profile.blocked.join(" "),
        ":granted_at": row.granted_at.as_millis(),
        ":expires_at": profile.expires_at.map(Timestamp::as_millis),
        ":messages": row.message_count,
        ":last_seen": row.last_seen.map(Timestamp::as_millis),
        ":usage": PostcardColumn(&row.usage),
        ":label": row.label,
        ":note": row.note,
        ":grantor": row.grantor as u8,
        ":invite_paired": profile.invite_paired,
    };
    db.execute_cached(&SQL, values).map(drop)
}

/// Updates the only columns that a verdict changes.
pub fn save_traffic(db: &Connection, row: &ProfileRow) -> Result<()> {
    let last_seen = row.last_seen.map(Timestamp::as_millis);
    db.execute_cached(
        "UPDATE profiles SET sealed_seen = ?, messages = ?, last_seen = ?, usage = ? WHERE fingerprint = ?",
        (row.profile.sealed_seen, row.message_count, last_seen, PostcardColumn(&row.usage), row.peer.0),
    )
    .map(drop)
}

pub fn delete_profile(db: &Connection, peer: PeerId) -> Result<()> {
    db.execute_cached("DELETE FROM profiles WHERE fingerprint = ?", [peer.0]).map(drop)
}
