//! The `sessions` table. After the insert, only a session's actor writes its row.

use doorkeep_config::token::Digest;
use doorkeep_domain::{SessionId, Timestamp};
use doorkeep_policy::refresh::Platform;
use doorkeep_proto::{Message, session::v1::Thread};
use doorkeep_store::{PAGE_ROWS, Queries, RowExt, TextColumn};
use doorkeep_tmux::Name;
use rusqlite::{
    Connection, Params, Result, Row, ToSql, params,
    types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef},
};
use uuid::Uuid;

use super::{
    refreshes::IS_PENDING,
    thread_codec::{decode_thread, encode_thread},
};
use crate::model::{
    cause::{Cause, OutputTail},
    conversation::Conversation,
    record::{Binding, SessionRecord, SessionStatus},
    thread::ThreadContext,
};

/// Matches [`SessionRecord::is_live`]. SQLite uses a partial index only if the query has its
/// literal condition.
const IS_LIVE: &str = "status IN (1, 2)";
const MUTABLE_COLUMNS: &str =
    "name, platform, platform_id, thread, profile, workspace, resume_id, has_conversation,
    recovery_step, previous_resume_id, status, detail, detail_code, output_tail, token_digest, launched_for,
    launch_digest, started_at, last_turn_at, ended_at, failed_starts";

impl ToSql for SessionStatus {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::from(encode_status(*self)))
    }
}

impl FromSql for SessionStatus {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let number = value.as_i64()?;
        let mut statuses =
            [Self::Starting, Self::Running, Self::Completed, Self::Failed, Self::Stopped].into_iter();
        statuses.find(|&status| encode_status(status) == number).ok_or(FromSqlError::OutOfRange(number))
    }
}

fn encode_status(status: SessionStatus) -> i64 {
    match status {
        SessionStatus::Starting => 1,
        SessionStatus::Running => 2,
        SessionStatus::Completed => 3,
        SessionStatus::Failed => 4,
        SessionStatus::Stopped => 5,
    }
}

impl ToSql for ThreadContext {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(encode_thread(self.clone()).encode_to_vec().into())
    }
}

impl FromSql for ThreadContext {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        decode_thread(Thread::decode(value.as_blob()?).map_err(FromSqlError::other)?)
            .map_err(FromSqlError::other)
    }
}

/// A session that has not run yet.
pub struct NewSession {
    pub name: String,
    pub tmux_name: Name,
    pub profile: String,
    pub binding: Option<Binding>,
    pub thread: Option<ThreadContext>,
}

pub fn insert_session(db: &Connection, session: &NewSession) -> Result<SessionRecord> {
    let sql = format!(
        "INSERT INTO sessions (
             name, tmux_name, profile, platform, platform_id, thread, resume_id, status,
             has_conversation, detail, failed_starts
         ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, false, '', 0) RETURNING id, tmux_name, {MUTABLE_COLUMNS}"
    );
    let params = (
        &session.name,
        session.tmux_name.as_str(),
        &session.profile,
        session.binding.as_ref().map(|binding| <&str>::from(binding.platform)),
        session.binding.as_ref().map(|binding| &binding.id),
        &session.thread,
        Uuid::new_v4().to_string(),
        SessionStatus::Stopped,
    );
    // `query_row` would return before the commit, and would not report its failure.
    db.prepare_cached(&sql)?.query_one(params, read_record)
}

pub(super) fn update_session(db: &Connection, record: &SessionRecord) -> Result<()> {
    let sql = format!(
        "UPDATE sessions SET ({MUTABLE_COLUMNS}) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         WHERE id = ?"
    );
    let params = params![
        record.name,
        record.binding.as_ref().map(|binding| <&str>::from(binding.platform)),
        record.binding.as_ref().map(|binding| &binding.id),
        record.thread,
        record.profile,
        record.workspace,
        record.conversation.resume_id,
        record.conversation.is_saved,
        <&str>::from(record.conversation.recovery_step),
        record.conversation.previous_resume_id,
        record.status,
        record.detail.message,
        record.detail.code.map(<&str>::from),
        record.detail.output_tail.as_ref().map(OutputTail::reveal_text),
        record.token_digest.map(|digest| digest.0),
        record.launched_for,
        record.launch_digest.map(|digest| digest.0),
        record.started_at.map(Timestamp::as_millis),
        record.last_turn_at.map(Timestamp::as_millis),
        record.ended_at.map(Timestamp::as_millis),
        record.failed_start_count,
        record.id.0,
    ];
    db.execute_cached(&sql, params).map(drop)
}

pub fn delete_session(db: &Connection, id: SessionId) -> Result<()> {
    db.execute_cached("DELETE FROM sessions WHERE id = ?", [id.0]).map(drop)
}

pub fn find_by_id(db: &Connection, id: SessionId) -> Result<Option<SessionRecord>> {
    find_where(db, "id = ?", [id.0])
}

pub fn find_by_tmux_name(db: &Connection, name: &str) -> Result<Option<SessionRecord>> {
    find_where(db, "tmux_name = ?", [name])
}

pub fn find_by_display_name(db: &Connection, name: &str) -> Result<Option<SessionRecord>> {
    find_where(db, "name = ? COLLATE NOCASE", [name])
}

/// Returns the tmux name of the live session whose display name is `name`.
pub fn find_display_name_match(db: &Connection, name: &str) -> Result<Option<Name>> {
    Ok(find_by_display_name(db, name)?.filter(SessionRecord::is_live).map(|record| record.tmux_name))
}

pub fn find_by_binding(db: &Connection, binding: &Binding) -> Result<Option<SessionRecord>> {
    find_where(db, "platform = ? AND platform_id = ?", (<&str>::from(binding.platform), &binding.id))
}

pub fn find_by_token(db: &Connection, digest: Digest) -> Result<Option<SessionRecord>> {
    find_where(db, "token_digest = ?", [digest.0])
}

/// Lists the sessions that are live or have a pending refresh.
pub fn list_active(db: &Connection) -> Result<Vec<SessionRecord>> {
    let condition = format!(
        "id IN (SELECT id FROM sessions WHERE {IS_LIVE} UNION SELECT session FROM refreshes WHERE {IS_PENDING})
         ORDER BY id"
    );
    list_where(db, &condition, [])
}

pub fn list_page(db: &Connection, after: SessionId) -> Result<Vec<SessionRecord>> {
    list_where(db, "id > ? ORDER BY id LIMIT ?", (after.0, PAGE_ROWS))
}

/// Returns the cursor for [`list_page`] that precedes the last `limit` sessions. A `limit` of 0 means all.
pub fn find_page_start(db: &Connection, limit: u64) -> Result<SessionId> {
    db.find_start_of_last("sessions", limit).map(SessionId)
}

/// Lists peers' sessions that have not run since `cutoff`.
pub(super) fn list_expired(db: &Connection, cutoff: Timestamp) -> Result<Vec<SessionRecord>> {
    list_where(db, "platform = ? AND ended_at < ?", (<&str>::from(Platform::Relay), cutoff.as_millis()))
}

pub(super) fn reset_failed_start_counts(db: &Connection) -> Result<()> {
    db.execute_cached("UPDATE sessions SET failed_starts = 0 WHERE failed_starts > 0", []).map(drop)
}

pub(super) fn find_latest_start_time(db: &Connection) -> Result<Option<Timestamp>> {
    Ok(db.query_scalar("SELECT max(started_at) FROM sessions", [])?.map(Timestamp::from_millis))
}

fn find_where(db: &Connection, condition: &str, params: impl Params) -> Result<Option<SessionRecord>> {
    db.query_optional(&build_query(condition), params, read_record)
}

fn list_where(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<SessionRecord>> {
    db.query_all(&build_query(condition), params, read_record)
}

fn build_query(condition: &str) -> String {
    format!("SELECT id, tmux_name, {MUTABLE_COLUMNS} FROM sessions WHERE {condition}")
}

fn read_record(row: &Row) -> Result<SessionRecord> {
    let platform: Option<TextColumn<Platform>> = row.get("platform")?;
    Ok(SessionRecord {
        id: SessionId(row.get("id")?),
        name: row.get("name")?,
        tmux_name: row.get::<_, TextColumn<_>>("tmux_name")?.0,
        binding: platform
            .zip(row.get("platform_id")?)
            .map(|(TextColumn(platform), id)| Binding { platform, id }),
        thread: row.get("thread")?,
        profile: row.get("profile")?,
        workspace: row.get("workspace")?,
        conversation: Conversation {
            resume_id: row.get("resume_id")?,
            is_saved: row.get("has_conversation")?,
            recovery_step: row.get::<_, TextColumn<_>>("recovery_step")?.0,
            previous_resume_id: row.get("previous_resume_id")?,
        },
        status: row.get("status")?,
        detail: Cause {
            code: row.get::<_, Option<TextColumn<_>>>("detail_code")?.map(|column| column.0),
            message: row.get("detail")?,
            output_tail: row.get::<_, Option<_>>("output_tail")?.and_then(OutputTail::new),
        },
        token_digest: row.get::<_, Option<_>>("token_digest")?.map(Digest),
        launched_for: row.get("launched_for")?,
        launch_digest: row.get::<_, Option<_>>("launch_digest")?.map(Digest),
        started_at: row.get_optional_timestamp("started_at")?,
        last_turn_at: row.get_optional_timestamp("last_turn_at")?,
        ended_at: row.get_optional_timestamp("ended_at")?,
        failed_start_count: row.get("failed_starts")?,
    })
}
