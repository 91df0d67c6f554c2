//! The `contacts` table: the peers that the operator has sent a message to.

use doorkeep_domain::PeerId;
use doorkeep_store::Queries;
use rusqlite::{Connection, Result};

pub fn insert_contact(db: &Connection, peer: PeerId) -> Result<()> {
    db.execute_cached("INSERT OR IGNORE INTO contacts (fingerprint) VALUES (?)", [peer.0]).map(drop)
}

pub fn is_contact(db: &Connection, peer: PeerId) -> Result<bool> {
    Ok(db.query_count("SELECT count(*) FROM contacts WHERE fingerprint = ?", [peer.0])? > 0)
}
