//! The in-memory index from a sender and message id to the inbox's row. It is what detects a replay.

use std::sync::Arc;

use doorkeep_domain::{MessageId, PeerId};
use doorkeep_store::{Queries, row_index::RowIndex};
use parking_lot::Mutex;
use rusqlite::{Connection, Result};

use super::{columns::find_column_indexes, inbox};
use crate::domain::InboxMessage;

/// The most messages that [`MessageIdIndex::list_messages`] returns.
const MAX_SENDERS_PER_ID: usize = 100;

#[derive(Clone)]
pub struct MessageIdIndex(Arc<Mutex<RowIndex>>);

impl MessageIdIndex {
    pub fn load(db: &Connection) -> Result<Self> {
        let sql = "SELECT seq, message_id, sender FROM inbox INDEXED BY inbox_ids";
        let [seq, message_id, sender] = find_column_indexes(db, sql, ["seq", "message_id", "sender"])?;
        let mut index = RowIndex::default();
        let rows = db.query_all(sql, [], |row| {
            let hash = index.hash_key(row.get_ref(message_id)?.as_bytes()?, row.get_ref(sender)?.as_bytes()?);
            Ok((hash, row.get(seq)?))
        })?;
        index.replace_all(rows);
        Ok(Self(Arc::new(index.into())))
    }

    pub fn find_seq(&self, db: &Connection, sender: PeerId, id: &MessageId) -> Result<Option<i64>> {
        let index = self.0.lock();
        for seq in index.find_rows(index.hash_key(id.as_str().as_bytes(), &sender.0)) {
            let sql = "SELECT 1 FROM inbox WHERE seq = ? AND sender = ? AND message_id = ?";
            if db.query_count(sql, (seq, sender.0, id.as_str()))? > 0 {
                return Ok(Some(seq));
            }
        }
        Ok(None)
    }

    pub fn find_message(
        &self,
        db: &Connection,
        sender: PeerId,
        id: &MessageId,
    ) -> Result<Option<InboxMessage>> {
        self.find_seq(db, sender, id)?.map_or(Ok(None), |seq| inbox::get_message(db, seq))
    }

    /// Returns each sender's message with this `id`, oldest first.
    pub fn list_messages(&self, db: &Connection, id: &MessageId) -> Result<Vec<InboxMessage>> {
        let mut seqs =
            Vec::from_iter(self.0.lock().find_group_rows(id.as_str().as_bytes()).take(MAX_SENDERS_PER_ID));
        seqs.sort_unstable();
        seqs.dedup();
        let messages = seqs.into_iter().map(|seq| inbox::get_message(db, seq)).collect::<Result<Vec<_>>>()?;
        Ok(messages.into_iter().flatten().filter(|message| message.id == *id).collect())
    }

    /// It is harmless if the row is then rolled back, since each lookup checks the row.
    pub(super) fn insert(&self, sender: PeerId, id: &MessageId, seq: i64) {
        let mut index = self.0.lock();
        let hash = index.hash_key(id.as_str().as_bytes(), &sender.0);
        index.insert(hash, seq);
    }

    /// Only for a row whose deletion has been committed.
    pub(super) fn remove(&self, sender: PeerId, id: &MessageId, seq: i64) {
        let mut index = self.0.lock();
        let hash = index.hash_key(id.as_str().as_bytes(), &sender.0);
        index.remove(hash, seq);
    }
}
