//! Reading the inbox, and recording the progress of its messages.

use doorkeep_domain::{PeerId, RunId, ThreadKey, Timestamp};
use doorkeep_store::{PAGE_ROWS, Queries, RowExt, TextColumn};
use doorkeep_telemetry::Trace;
use rusqlite::{Connection, Result, Row};

use super::{
    columns::{RouteColumn, find_column_indexes, read_code},
    predicates::{INBOX_DELIVERED, INBOX_WAITING, Sql, format_sql},
    queue_counts::QueueCounts,
};
use crate::domain::{
    Deferral, InboxMessage, InboxState, ReadProgress, Verdict, WaitingMessage, WithholdReason,
};

/// The most messages of one thread that a query returns.
pub const THREAD_READ_LIMIT: i64 = 50;

const COLUMNS: &str =
    "seq, sender, message_id, thread_id, operation, route, arrived_at, verdict, traceparent,
    expects_ack, wants_kinded_acks, state, detail, defer_reason, withhold_reason, settled_at, text, read_by,
    read_offset, paged_read_count";

pub(super) static SELECT_WAITING: Sql = format_sql!(
    "SELECT seq, sender, thread_id, verdict FROM inbox WHERE {INBOX_WAITING} AND seq > ? ORDER BY seq LIMIT ?"
);
pub(super) static SELECT_FOR_SESSION: Sql = format_sql!(
    "SELECT {COLUMNS} FROM inbox WHERE seq IN (
         SELECT seq FROM inbox WHERE sender = ?1 AND thread_id = ?2 AND {INBOX_DELIVERED}
         UNION SELECT seq FROM inbox WHERE seq = ?3 AND sender = ?1 AND thread_id = ?2 AND {INBOX_WAITING}
     ) AND (?4 OR NOT read_by OR read_offset IS NOT NULL OR {INBOX_WAITING} AND read_by != ?6)
     ORDER BY iif(?4, -seq, seq) LIMIT ?5"
);
pub(super) static SELECT_DELIVERED_SINCE: Sql = format_sql!(
    "SELECT {COLUMNS} FROM inbox WHERE sender = ? AND thread_id = ? AND {INBOX_DELIVERED} AND arrived_at >= ?
     ORDER BY seq LIMIT ?"
);
pub(super) static SELECT_ANY_DELIVERED: Sql =
    format_sql!("SELECT 1 FROM inbox WHERE sender = ? AND thread_id = ? AND {INBOX_DELIVERED}");

/// How a message's wait ended.
pub enum FinalState {
    Delivered { recipient: String },
    Withheld { reason: WithholdReason, detail: &'static str },
}

impl FinalState {
    pub fn get_state(&self) -> InboxState {
        match self {
            Self::Delivered { .. } => InboxState::Delivered,
            Self::Withheld { .. } => InboxState::Withheld,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadScope {
    /// The oldest messages that the run has not fetched to the end.
    Unread,
    /// The latest messages, read or not.
    All,
}

pub fn get_message(db: &Connection, seq: i64) -> Result<Option<InboxMessage>> {
    static SQL: Sql = format_sql!("SELECT {COLUMNS} FROM inbox WHERE seq = ?");
    db.query_optional(&SQL, [seq], read_message)
}

/// Returns the `seq` after which the last `limit` messages come. A `limit` of 0 means all.
pub fn find_start_of_last(db: &Connection, limit: u64) -> Result<i64> {
    db.find_start_of_last("inbox", limit)
}

pub fn list_page(db: &Connection, after_seq: i64) -> Result<Vec<InboxMessage>> {
    static SQL: Sql = format_sql!("SELECT {COLUMNS} FROM inbox WHERE seq > ? ORDER BY seq LIMIT ?");
    db.query_all(&SQL, (after_seq, PAGE_ROWS), read_message)
}

/// Returns messages that were delivered to a thread's session, oldest first.
///
/// `last_delivered_seq` may reach the session just before its row is updated. Until then it is unread for
/// every `run` but the one that read it.
pub fn list_for_session(
    db: &Connection,
    thread: &ThreadKey,
    last_delivered_seq: Option<i64>,
    run: RunId,
    scope: ReadScope,
) -> Result<Vec<InboxMessage>> {
    let (sender, thread_id, is_all) = (thread.peer.0, thread.thread_id.as_str(), scope == ReadScope::All);
    let params = (sender, thread_id, last_delivered_seq, is_all, THREAD_READ_LIMIT, run.0.as_millis());
    let mut messages = db.query_all(&SELECT_FOR_SESSION, params, read_message)?;
    messages.sort_by_key(|message| message.seq);
    Ok(messages)
}

pub fn list_delivered_since(
    db: &Connection,
    thread: &ThreadKey,
    since: Timestamp,
) -> Result<Vec<InboxMessage>> {
    let params = (thread.peer.0, thread.thread_id.as_str(), since.as_millis(), THREAD_READ_LIMIT);
    db.query_all(&SELECT_DELIVERED_SINCE, params, read_message)
}

pub(super) fn has_delivered_message(db: &Connection, thread: &ThreadKey) -> Result<bool> {
    Ok(db.query_count(&SELECT_ANY_DELIVERED, (thread.peer.0, thread.thread_id.as_str()))? > 0)
}

pub fn list_waiting(db: &Connection, after_seq: i64) -> Result<Vec<WaitingMessage>> {
    let [seq, sender, thread_id, verdict] =
        find_column_indexes(db, &SELECT_WAITING, ["seq", "sender", "thread_id", "verdict"])?;
    db.query_all(&SELECT_WAITING, (after_seq, PAGE_ROWS), |row| {
        Ok(WaitingMessage {
            seq: row.get(seq)?,
            thread: ThreadKey {
                peer: PeerId(row.get(sender)?),
                thread_id: row.get::<_, String>(thread_id)?.into(),
            },
            is_from_stranger: row.get::<_, Verdict>(verdict)?.is_from_stranger(),
        })
    })
}

pub fn record_deferral(db: &Connection, seq: i64, deferral: &Deferral) -> Result<()> {
    static SQL: Sql =
        format_sql!("UPDATE inbox SET detail = ?, defer_reason = ? WHERE seq = ? AND {INBOX_WAITING}");
    db.execute_cached(&SQL, (&deferral.cause, deferral.reason.map(<&str>::from), seq)).map(drop)
}

/// Does nothing unless the message is waiting.
pub fn set_final_state(db: &mut Connection, seq: i64, state: &FinalState, now: Timestamp) -> Result<()> {
    static SQL: Sql = format_sql!(
        "UPDATE inbox SET state = ?, detail = ?, defer_reason = NULL, withhold_reason = ?, settled_at = ?
         WHERE seq = ? AND {INBOX_WAITING} RETURNING sender, verdict"
    );
    let (detail, withhold_reason) = match state {
        FinalState::Delivered { recipient } => (recipient.as_str(), None),
        FinalState::Withheld { reason, detail } => (*detail, Some(<&str>::from(reason))),
    };
    let transaction = db.transaction()?;
    let params = (state.get_state(), detail, withhold_reason, now.as_millis(), seq);
    let read_row = |row: &Row| Ok((row.get_peer_id("sender")?, row.get("verdict")?));
    for (sender, verdict) in transaction.query_all(&SQL, params, read_row)? {
        QueueCounts::save_removal(&transaction, sender, &verdict)?;
    }
    transaction.commit()
}

/// `positions` has each message's `seq`, and the offset of its next page if it has one.
pub fn save_read_positions(db: &mut Connection, positions: &[(i64, Option<u32>)], run: RunId) -> Result<()> {
    let transaction = db.transaction()?;
    for (seq, next_offset) in positions {
        transaction.execute_cached(
            "UPDATE inbox SET read_by = ?1, read_offset = ?2,
                 paged_read_count = paged_read_count + (read_by != ?1 AND ?2 IS NOT NULL)
             WHERE seq = ?3 AND (read_by != ?1 OR read_offset IS NOT ?2)",
            (run.0.as_millis(), next_offset, seq),
        )?;
    }
    transaction.commit()
}

fn read_message(row: &Row) -> Result<InboxMessage> {
    Ok(InboxMessage {
        seq: row.get("seq")?,
        thread: ThreadKey { peer: row.get_peer_id("sender")?, thread_id: row.get_thread_id("thread_id")? },
        id: row.get_message_id("message_id")?,
        operation: row.get("operation")?,
        route: row.get_column::<RouteColumn>("route")?.0,
        arrived_at: row.get_timestamp("arrived_at")?,
        verdict: row.get("verdict")?,
        trace: row.get_column::<TextColumn<Trace>>("traceparent")?.0,
        expects_ack: row.get("expects_ack")?,
        accepts_statuses: row.get("wants_kinded_acks")?,
        state: row.get("state")?,
        detail: row.get("detail")?,
        defer_reason: read_code(row, "defer_reason")?,
        withhold_reason: read_code(row, "withhold_reason")?,
        finished_at: row.get_optional_timestamp("settled_at")?,
        text: row.get("text")?,
        read_progress: ReadProgress {
            run: Some(row.get_timestamp("read_by")?).filter(|&start| start != Timestamp::EPOCH).map(RunId),
            next_offset: row.get("read_offset")?,
            paged_read_count: row.get("paged_read_count")?,
        },
    })
}
