//! The outbox: outgoing messages, and the results of sending them.

use doorkeep_domain::{MessageId, PeerId, ThreadKey, Timestamp};
use doorkeep_store::{PAGE_ROWS, Queries, RowExt};
use doorkeep_text::truncate_text;
use rusqlite::{Connection, Result, Row, params};

use super::{
    columns::{RouteColumn, read_code},
    inbox::{self, THREAD_READ_LIMIT},
    predicates::{OUTBOX_PENDING, OUTBOX_QUEUED, Sql, format_sql},
};
use crate::domain::{FailureReason, Origin, OutboxMessage, OutboxState};

pub const MAX_PENDING_PER_PEER: u64 = 1000;
pub(super) const MAX_DETAIL_CHARS: usize = 200;
const MAX_LISTED_REPLIES: i64 = 20;

const COLUMNS: &str =
    "seq, recipient, message_id, thread_id, state, text, route, created_at, detail, failure_reason";

pub(super) static COUNT_PENDING: Sql = format_sql!("SELECT count(*) FROM outbox WHERE {OUTBOX_PENDING}");
pub(super) static COUNT_PENDING_TO_PEER: Sql =
    format_sql!("SELECT count(*) FROM outbox WHERE {OUTBOX_PENDING} AND recipient = ?");
pub(super) static SELECT_QUEUE_HEADS: Sql = format_sql!(
    "SELECT min(seq) AS head_seq, next_try_at FROM outbox WHERE {OUTBOX_PENDING} GROUP BY recipient ORDER BY head_seq"
);
pub(super) static RESET_RETRY_TIMES: Sql =
    format_sql!("UPDATE outbox SET next_try_at = 0 WHERE {OUTBOX_PENDING} AND next_try_at > 0");
pub(super) static SELECT_REPLIES: Sql =
    format_sql!("SELECT {COLUMNS} FROM outbox WHERE reply_to = ? ORDER BY seq LIMIT {MAX_LISTED_REPLIES}");

/// What a transport reports about a message that it has tried to send.
pub struct SendResult<'a> {
    pub state: OutboxState,
    pub failure_reason: Option<FailureReason>,
    pub detail: &'a str,
    /// The monotonic time of the next attempt, if `state` is pending.
    pub retry_at: Timestamp,
}

/// Returns false, and stores nothing, if [`MAX_PENDING_PER_PEER`] messages to this peer are pending.
pub fn insert_message(
    db: &Connection,
    message: &OutboxMessage,
    envelope: &str,
    origin: Origin,
) -> Result<bool> {
    let thread = &message.thread;
    if db.query_count(&COUNT_PENDING_TO_PEER, [thread.peer.0])? >= MAX_PENDING_PER_PEER {
        return Ok(false);
    }
    // Each message copies the flag from the previous one, since the first is eventually pruned.
    let is_operator_agent_thread = match is_operator_agent_thread(db, thread)? {
        Some(flag) => flag,
        None => origin.is_from_operator_agent && !inbox::has_delivered_message(db, thread)?,
    };
    db.execute_cached(
        "INSERT INTO outbox
         (recipient, message_id, thread_id, route, created_at, reply_to, is_secret, is_agents, text, envelope)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            thread.peer.0,
            message.id.as_str(),
            thread.thread_id.as_str(),
            RouteColumn(message.route),
            message.created_at.as_millis(),
            origin.reply_to,
            origin.is_credential,
            is_operator_agent_thread,
            message.text,
            envelope,
        ],
    )?;
    Ok(true)
}

/// Returns the message's recipient and origin.
pub fn get_origin(db: &Connection, seq: i64) -> Result<Option<(PeerId, Origin)>> {
    db.query_optional(
        "SELECT recipient, reply_to, is_secret, is_agents FROM outbox WHERE seq = ?",
        [seq],
        |row| {
            let origin = Origin {
                reply_to: row.get("reply_to")?,
                is_credential: row.get("is_secret")?,
                is_from_operator_agent: row.get("is_agents")?,
            };
            Ok((row.get_peer_id("recipient")?, origin))
        },
    )
}

/// Fails a pending message that trust now refuses for the reason `reason_code`.
pub fn withhold_message(db: &Connection, seq: i64, reason_code: &str) -> Result<()> {
    static SQL: Sql = format_sql!(
        "UPDATE outbox SET state = ?, failure_reason = ?, detail = ? WHERE seq = ? AND {OUTBOX_PENDING}"
    );
    let detail = format!("trust changed before it was sent: {reason_code}");
    db.execute_cached(&SQL, (OutboxState::Failed, <&str>::from(FailureReason::TrustChanged), detail, seq))
        .map(drop)
}

/// Returns the `seq` of the oldest pending message to each peer, with the monotonic time of its next
/// attempt. Sending only these keeps each peer's messages in order.
pub fn list_queue_heads(db: &Connection) -> Result<Vec<(i64, Timestamp)>> {
    db.query_all(&SELECT_QUEUE_HEADS, [], |row| Ok((row.get("head_seq")?, row.get_timestamp("next_try_at")?)))
}

/// Counts an attempt and returns the envelope.
pub fn begin_attempt(db: &Connection, seq: i64, retry_at: Timestamp) -> Result<Option<String>> {
    let sql = "UPDATE outbox SET attempts = attempts + 1, next_try_at = ? WHERE seq = ?";
    db.execute_cached(sql, (retry_at.as_millis(), seq))?;
    db.query_scalar("SELECT envelope FROM outbox WHERE seq = ?", [seq])
}

/// Makes every pending message due now.
pub fn reset_retry_times(db: &Connection) -> Result<()> {
    db.execute_cached(&RESET_RETRY_TIMES, []).map(drop)
}

pub fn count_attempts(db: &Connection, id: &MessageId) -> Result<u64> {
    db.query_count("SELECT attempts FROM outbox WHERE message_id = ?", [id.as_str()])
}

/// Applies only to a pending or a queued message, and never returns a queued one to pending.
pub fn record_send_result(db: &Connection, id: &MessageId, result: &SendResult) -> Result<()> {
    static SQL: Sql = format_sql!(
        "UPDATE outbox SET state = ?, failure_reason = ?, detail = ?, next_try_at = ?
         WHERE message_id = ? AND ({OUTBOX_PENDING} OR {OUTBOX_QUEUED} AND ?)"
    );
    let params = params![
        result.state,
        result.failure_reason.map(<&str>::from),
        truncate_text(result.detail, MAX_DETAIL_CHARS),
        result.retry_at.as_millis(),
        id.as_str(),
        result.state.is_terminal(),
    ];
    db.execute_cached(&SQL, params).map(drop)
}

/// Returns the `seq` after which the last `limit` messages come. A `limit` of 0 means all.
pub fn find_start_of_last(db: &Connection, limit: u64) -> Result<i64> {
    db.find_start_of_last("outbox", limit)
}

/// Returns each message with its `seq`.
pub fn list_page(db: &Connection, after_seq: i64) -> Result<Vec<(i64, OutboxMessage)>> {
    static SQL: Sql = format_sql!("SELECT {COLUMNS} FROM outbox WHERE seq > ? ORDER BY seq LIMIT ?");
    db.query_all(&SQL, (after_seq, PAGE_ROWS), |row| Ok((row.get("seq")?, read_message(row)?)))
}

pub fn find_message(db: &Connection, id: &MessageId) -> Result<Option<OutboxMessage>> {
    static SQL: Sql = format_sql!("SELECT {COLUMNS} FROM outbox WHERE message_id = ?");
    db.query_optional(&SQL, [id.as_str()], read_message)
}

/// Returns whether the operator's agent started the thread, or `None` if it has no outgoing message.
pub fn is_operator_agent_thread(db: &Connection, thread: &ThreadKey) -> Result<Option<bool>> {
    let sql = "SELECT is_agents FROM outbox WHERE recipient = ? AND thread_id = ? ORDER BY seq DESC LIMIT 1";
    db.query_scalar(sql, (thread.peer.0, thread.thread_id.as_str()))
}

/// Returns the thread's latest messages, oldest first.
pub fn list_latest(db: &Connection, thread: &ThreadKey) -> Result<Vec<OutboxMessage>> {
    static SQL: Sql = format_sql!(
        "SELECT {COLUMNS} FROM outbox WHERE recipient = ? AND thread_id = ? ORDER BY seq DESC LIMIT ?"
    );
    let params = (thread.peer.0, thread.thread_id.as_str(), THREAD_READ_LIMIT);
    let mut messages = db.query_all(&SQL, params, read_message)?;
    messages.reverse();
    Ok(messages)
}

pub fn list_replies(db: &Connection, inbox_seq: i64) -> Result<Vec<OutboxMessage>> {
    db.query_all(&SELECT_REPLIES, [inbox_seq], read_message)
}

pub fn count_pending(db: &Connection) -> Result<u64> {
    db.query_count(&COUNT_PENDING, [])
}

fn read_message(row: &Row) -> Result<OutboxMessage> {
    Ok(OutboxMessage {
        thread: ThreadKey { peer: row.get_peer_id("recipient")?, thread_id: row.get_thread_id("thread_id")? },
        id: row.get_message_id("message_id")?,
        state: row.get("state")?,
        text: row.get("text")?,
        route: row.get_column::<RouteColumn>("route")?.0,
        created_at: row.get_timestamp("created_at")?,
        detail: row.get("detail")?,
        failure_reason: read_code(row, "failure_reason")?,
    })
}
