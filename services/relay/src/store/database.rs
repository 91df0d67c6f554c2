//! The migrations, and every query.

use std::path::Path;

use doorkeep_domain::PeerId;
use doorkeep_store::{Database, Queries, RowExt, open_database};
use rusqlite::{Connection, types::FromSqlError};

use crate::{
    queue::{FrameBatch, QueueChanges, QueuedMessage},
    registry::{RegistryChanges, RegistryEntry},
};

const MIGRATIONS: &[&str] =
    &[include_str!("migrations/0001_initial.sql"), include_str!("migrations/0002_registry_and_state.sql")];

pub struct Store {
    database: Database,
}

impl Store {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let connection = open_database(path, MIGRATIONS)?;
        // A row is written once and read once, so a large cache would only cost memory.
        connection.pragma_update(None, "cache_size", -1024)?;
        Ok(Self { database: Database::new(connection) })
    }

    pub fn get_database(&self) -> &Database {
        &self.database
    }

    /// Returns the queued messages in order of serial, without their frames. Blocks the thread.
    pub fn load_queue(&self) -> rusqlite::Result<Vec<QueuedMessage>> {
        let sql =
            "SELECT serial, sender, recipient, message_id, accepted_at, octet_length(frame) AS frame_bytes
                   FROM queue ORDER BY serial";
        self.database.lock().query_all(sql, [], |row| {
            Ok(QueuedMessage {
                serial: row.get("serial")?,
                sender: row.get_peer_id("sender")?,
                recipient: row.get_peer_id("recipient")?,
                id: row.get_message_id("message_id")?,
                accepted_at: row.get_timestamp("accepted_at")?,
                frame_bytes: row.get_column::<u32>("frame_bytes")? as usize,
                frame: None,
            })
        })
    }

    /// Returns the entries in ascending order of `last_seen`. Blocks the thread.
    pub fn load_registry(&self) -> rusqlite::Result<Vec<(PeerId, RegistryEntry)>> {
        let sql = "SELECT fingerprint, public_key, listing, last_seen FROM registry ORDER BY last_seen";
        self.database.lock().query_all(sql, [], |row| {
            let entry = RegistryEntry {
                public_key: row.get("public_key")?,
                listing: serde_json::from_str(row.get_ref("listing")?.as_str()?)
                    .map_err(FromSqlError::other)?,
                last_seen: row.get_timestamp("last_seen")?,
            };
            Ok((row.get_peer_id("fingerprint")?, entry))
        })
    }

    /// Loads the frames of `batch` that are `None`. A frame stays `None` if its row has been deleted.
    pub async fn load_frames(&self, mut batch: FrameBatch) -> rusqlite::Result<FrameBatch> {
        if batch.iter().all(|(_, frame)| frame.is_some()) {
            return Ok(batch);
        }
        let load_missing = move |connection: &mut Connection| {
            for (serial, frame) in batch.iter_mut().filter(|(_, frame)| frame.is_none()) {
                let sql = "SELECT frame FROM queue WHERE serial = ?";
                *frame = connection.query_scalar::<String>(sql, [*serial])?.map(Into::into);
            }
            Ok(batch)
        };
        self.database.write(load_missing).await
    }

    /// Applies `changes` in one transaction, and returns them with the result.
    pub async fn commit_queue(&self, changes: QueueChanges) -> (rusqlite::Result<()>, QueueChanges) {
        self.database.write(move |connection| (apply_queue_changes(connection, &changes), changes)).await
    }

    /// Applies `changes` in one transaction, and returns them with the result.
    pub async fn commit_registry(&self, changes: RegistryChanges) -> (rusqlite::Result<()>, RegistryChanges) {
        self.database.write(move |connection| (apply_registry_changes(connection, &changes), changes)).await
    }
}

fn apply_queue_changes(connection: &mut Connection, changes: &QueueChanges) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for QueuedMessage { serial, sender, recipient, id, accepted_at, frame, .. } in &changes.added {
        transaction.execute_cached(
            "INSERT INTO queue (serial, sender, recipient, message_id, accepted_at, frame)
             VALUES (?, ?, ?, ?, ?, ?)",
            (serial, sender.0, recipient.0, id.as_str(), accepted_at.as_millis(), frame.as_deref()),
        )?;
    }
    for serial in &changes.removed {
        transaction.execute_cached("DELETE FROM queue WHERE serial = ?", [serial])?;
    }
    transaction.commit()
}

fn apply_registry_changes(connection: &mut Connection, changes: &RegistryChanges) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for (peer, entry) in changes {
        match entry {
            Some(RegistryEntry { public_key, listing, last_seen }) => transaction.execute_cached(
                "REPLACE INTO registry (fingerprint, public_key, listing, last_seen) VALUES (?, ?, ?, ?)",
                (peer.0, public_key, serde_json::json!(listing).to_string(), last_seen.as_millis()),
            ),
            None => transaction.execute_cached("DELETE FROM registry WHERE fingerprint = ?", [peer.0]),
        }?;
    }
    transaction.commit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schema_file_matches_the_migrations() {
        doorkeep_store::check_schema(MIGRATIONS, include_str!("schema.sql")).unwrap();
    }
}
