//! The `charges` table, which makes charging idempotent: a message that is judged again is charged once.

use aws_lc_rs::digest::{Context, SHA256};
use doorkeep_domain::{MessageId, PeerId, Timestamp};
use doorkeep_policy::Operation;
use doorkeep_store::{
    Queries,
    row_index::{KeyHash, RowIndex},
};
use foldhash::HashSet;
use rusqlite::{Connection, Result, Row};

const PRUNE_BATCH_SIZE: i64 = 32;

/// Identifies one message's charge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ChargeKey([u8; 16]);

impl ChargeKey {
    pub fn new(sender: PeerId, message_id: &MessageId, operation: Operation) -> Self {
        let mut digest = Context::new(&SHA256);
        digest.update(&sender.0);
        // A charged probe must not exempt a message with the same id from its charge.
        digest.update(&[operation.is_probe().into()]);
        digest.update(message_id.as_str().as_bytes());
        let digest = digest.finish();
        Self(std::array::from_fn(|index| digest.as_ref()[index]))
    }
}

/// The unsaved charges of one batch of verdicts.
#[derive(Default)]
pub struct PendingCharges {
    keys: HashSet<ChargeKey>,
    latest_time: Timestamp,
}

impl PendingCharges {
    pub fn add_charge(&mut self, key: ChargeKey, time: Timestamp) {
        self.keys.insert(key);
        self.latest_time = self.latest_time.max(time);
    }
}

/// Maps a charge key to the rows that may contain it.
pub struct ChargeIndex(RowIndex);

impl ChargeIndex {
    pub fn load_from(db: &Connection) -> Result<Self> {
        let mut index = Self(RowIndex::default());
        let rows = db.query_all("SELECT seq, receipts FROM charges", [], |row| index.read_entries(row))?;
        index.0.replace_all(rows.into_iter().flatten());
        Ok(index)
    }

    pub fn is_charged(&self, db: &Connection, pending: &PendingCharges, key: ChargeKey) -> Result<bool> {
        for sequence in self.0.find_rows(self.hash_key(key.0)) {
            if db.query_count("SELECT instr(receipts, ?) FROM charges WHERE seq = ?", (key.0, sequence))? > 0
            {
                return Ok(true);
            }
        }
        Ok(pending.keys.contains(&key))
    }

    /// A later rollback is harmless, since [`Self::is_charged`] checks each row that the index names.
    pub fn save_charges(&mut self, db: &Connection, pending: PendingCharges) -> Result<()> {
        let keys: Vec<_> = pending.keys.into_iter().map(|key| key.0).collect();
        if !keys.is_empty() {
            let values = (pending.latest_time.as_millis(), keys.as_flattened());
            db.execute_cached("INSERT INTO charges (at, receipts) VALUES (?, ?)", values)?;
        }
        keys.into_iter().for_each(|key| self.0.insert(self.hash_key(key), db.last_insert_rowid()));
        Ok(())
    }

    /// Deletes the rows older than `cutoff` among the next [`PRUNE_BATCH_SIZE`] after `cursor`. Returns the
    /// next cursor, or `None` at the end of the table.
    pub fn prune_batch(&mut self, db: &Connection, cursor: i64, cutoff: Timestamp) -> Result<Option<i64>> {
        let sql = "SELECT max(seq) FROM (SELECT seq FROM charges WHERE seq > ? ORDER BY seq LIMIT ?)";
        let last = db.query_scalar(sql, (cursor, PRUNE_BATCH_SIZE))?;
        let sql = "DELETE FROM charges WHERE seq > ? AND seq <= ? AND at < ? RETURNING seq, receipts";
        let deleted = db.query_all(sql, (cursor, last, cutoff.as_millis()), |row| self.read_entries(row))?;
        deleted.into_iter().flatten().for_each(|(hash, sequence)| self.0.remove(hash, sequence));
        Ok(last)
    }

    fn read_entries(&self, row: &Row) -> Result<Vec<(KeyHash, i64)>> {
        let (sequence, (keys, _)) = (row.get("seq")?, row.get_ref("receipts")?.as_blob()?.as_chunks());
        Ok(keys.iter().map(|&key| (self.hash_key(key), sequence)).collect())
    }

    fn hash_key(&self, key: [u8; 16]) -> KeyHash {
        self.0.hash_key(&key[..8], &key[8..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::migrations::MIGRATIONS;

    #[test]
    fn charge_from_first_schema_is_found_until_pruned() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("test.db");
        let [old, new] =
            ["old", "new"].map(|id| ChargeKey::new(PeerId([1; 16]), &id.into(), Operation::MESSAGE));
        let old_db = doorkeep_store::open_database(&path, &MIGRATIONS[..1]).unwrap();
        old_db
            .execute_cached("INSERT INTO charges (digest, at) VALUES (?, 1), (?, 3)", (old.0, new.0))
            .unwrap();
        drop(old_db);

        let db = doorkeep_store::open_database(&path, MIGRATIONS).unwrap();
        let mut index = ChargeIndex::load_from(&db).unwrap();
        let check_keys = |index: &ChargeIndex| {
            [old, new].map(|key| index.is_charged(&db, &PendingCharges::default(), key).unwrap())
        };
        assert_eq!(check_keys(&index), [true, true]);
        index.prune_batch(&db, 0, Timestamp::from_millis(2)).unwrap();
        assert_eq!(check_keys(&index), [false, true]);
    }
}
