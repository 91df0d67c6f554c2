//! Adding admitted messages to the inbox.

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::Operation;
use doorkeep_store::Queries;
use rusqlite::{Connection, Result, params};

use super::{columns::RouteColumn, credentials, message_id_index::MessageIdIndex, queue_counts::QueueCounts};
use crate::{
    clients::Admitted,
    domain::{InboundMessage, Verdict},
};

const LAST_SEQ_KEY: &str = "admitted";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InsertOutcome {
    Inserted,
    /// The inbox already has this sender's message id.
    Duplicate,
    QueueFull,
}

/// Inserts a batch within one transaction. It accepts nothing but [`Admitted`].
pub struct InboxWriter<'a> {
    db: &'a Connection,
    id_index: &'a MessageIdIndex,
    max_waiting: u64,
    counts: QueueCounts,
    last_seq: i64,
    has_inserted: bool,
}

impl<'a> InboxWriter<'a> {
    pub fn new(db: &'a Connection, id_index: &'a MessageIdIndex, max_waiting: u64) -> Result<Self> {
        let (counts, last_seq) = (QueueCounts::load(db)?, db.get_state(LAST_SEQ_KEY)?.unwrap_or(0));
        Ok(Self { db, id_index, max_waiting, counts, last_seq, has_inserted: false })
    }

    pub fn insert_message(&mut self, admitted: &Admitted) -> Result<InsertOutcome> {
        self.insert_row(admitted.get_message(), admitted.get_sender(), admitted.get_verdict())
    }

    /// Must be called before the transaction is committed.
    pub fn save_counts(self) -> Result<()> {
        if !self.has_inserted {
            return Ok(());
        }
        self.db.set_state(LAST_SEQ_KEY, self.last_seq)?;
        self.counts.save_increments(self.db)
    }

    fn insert_row(
        &mut self,
        message: &InboundMessage,
        sender: PeerId,
        verdict: &Verdict,
    ) -> Result<InsertOutcome> {
        if self.id_index.find_seq(self.db, sender, &message.id)?.is_some() {
            return Ok(InsertOutcome::Duplicate);
        }
        if !self.counts.has_capacity(self.db, sender, verdict, self.max_waiting)? {
            return Ok(InsertOutcome::QueueFull);
        }
        let (seq, is_credential) = (self.last_seq + 1, message.get_operation() == Operation::CREDENTIAL);
        self.db.execute_cached(
            "INSERT INTO inbox
             (seq, sender, message_id, thread_id, operation, route, arrived_at, verdict, traceparent, expects_ack,
              wants_kinded_acks, text)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                seq,
                sender.0,
                message.id.as_str(),
                message.thread_id.as_str(),
                message.operation_name,
                RouteColumn(message.route),
                Timestamp::from(message.arrived_at).as_millis(),
                verdict,
                message.trace.to_string(),
                message.expects_ack,
                message.accepts_statuses,
                if is_credential { "" } else { &message.text },
            ],
        )?;
        self.id_index.insert(sender, &message.id, seq);
        if is_credential {
            credentials::insert_credential(self.db, seq, &message.text)?;
        }
        self.counts.count_insertion(sender, verdict);
        (self.last_seq, self.has_inserted) = (seq, true);
        Ok(InsertOutcome::Inserted)
    }
}

/// Returns how many messages have been admitted since the database was created.
pub fn count_admitted(db: &Connection) -> Result<u64> {
    Ok(db.get_state(LAST_SEQ_KEY)?.map_or(0, i64::unsigned_abs))
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use doorkeep_policy::{Level, Route};
    use doorkeep_proto::trust::v1 as proto;
    use doorkeep_telemetry::Trace;

    use super::*;
    use crate::store::{
        inbox::{self, FinalState},
        migrations::MIGRATIONS,
        predicates::INBOX_WAITING,
    };

    const MAX_WAITING: u64 = 20;
    const STRANGER: PeerId = PeerId([0; 16]);

    fn insert_batch(
        db: &Connection,
        id_index: &MessageIdIndex,
        batch: &[(PeerId, u32)],
    ) -> Vec<InsertOutcome> {
        let mut writer = InboxWriter::new(db, id_index, MAX_WAITING).unwrap();
        let outcomes = Vec::from_iter(batch.iter().map(|&(sender, id)| {
            let message = InboundMessage {
                sender: Some(sender),
                id: id.to_string().into(),
                thread_id: "thread".into(),
                operation_name: Operation::MESSAGE.name().into(),
                route: Route::Plaintext,
                text: String::new(),
                arrived_at: SystemTime::now(),
                trace: Trace::generate(),
                defect: None,
                may_be_credential: false,
                is_retry: false,
                expects_ack: true,
                accepts_statuses: false,
                in_reply_to: Vec::new(),
                report: None,
            };
            let level = if sender == STRANGER { Level::Untrusted } else { Level::Verified };
            let verdict = proto::Verdict { held_level: proto::Level::to_number(level), ..Default::default() };
            writer.insert_row(&message, sender, &verdict.into()).unwrap()
        }));
        writer.save_counts().unwrap();
        outcomes
    }

    fn assert_counts_match_rows(db: &Connection, senders: [PeerId; 2]) {
        let sql =
            format!("SELECT count(*) FROM inbox WHERE {INBOX_WAITING} AND sender = coalesce(?, sender)");
        let count_rows = |sender: Option<PeerId>| db.query_count(&sql, [sender.map(|sender| sender.0)]);
        assert_eq!(QueueCounts::load_total(db), count_rows(None));
        let from_strangers =
            db.query_count("SELECT value FROM state WHERE name = 'waiting from strangers'", []);
        assert_eq!(from_strangers, count_rows(Some(STRANGER)));
        for sender in senders {
            let count = db.query_count("SELECT waiting FROM senders WHERE fingerprint = ?", [sender.0]);
            assert_eq!(count, count_rows(Some(sender)));
        }
    }

    #[test]
    fn queue_counts_equal_row_counts_after_insertions_rejections_and_removals() {
        let mut db = Connection::open_in_memory().unwrap();
        db.execute_batch(&MIGRATIONS.concat()).unwrap();
        let (id_index, senders) = (MessageIdIndex::load(&db).unwrap(), [PeerId([1; 16]), PeerId([2; 16])]);

        // Each sender repeats an id and then exceeds a limit: the strangers', one sender's, and the total.
        for (sender, expected_count) in [(STRANGER, 2), (senders[0], 15), (senders[1], 3)] {
            let batch = Vec::from_iter([0].into_iter().chain(0..20).map(|id| (sender, id)));
            let mut expected = vec![InsertOutcome::Inserted; expected_count];
            expected.insert(1, InsertOutcome::Duplicate);
            expected.resize(batch.len(), InsertOutcome::QueueFull);
            assert_eq!(insert_batch(&db, &id_index, &batch), expected);
            assert_counts_match_rows(&db, senders);
        }

        // Removing a message twice must decrement once.
        for seq in (1..=20).flat_map(|seq| [seq, seq]) {
            let state = FinalState::Delivered { recipient: "session".into() };
            inbox::set_final_state(&mut db, seq, &state, Timestamp::EPOCH).unwrap();
            assert_counts_match_rows(&db, senders);
        }
        assert_eq!((QueueCounts::load_total(&db), count_admitted(&db)), (Ok(0), Ok(20)));
    }
}
