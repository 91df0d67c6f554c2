//! The `refreshes` table. A row is the durable job, the charge against the rate limit, and the outcome.

use doorkeep_domain::{SessionId, Timestamp};
use doorkeep_policy::refresh::ATTEMPT_WINDOW;
use doorkeep_store::{Queries, RowExt, TextColumn};
use rusqlite::{
    Connection, Result, ToSql,
    types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef},
};

use crate::model::refresh::{RefreshJob, RefreshOutcome, RefreshRecord, RefreshState};

/// Matches [`RefreshState::Accepted`]. SQLite uses a partial index only if the query has its
/// literal condition.
pub(super) const IS_PENDING: &str = "state = 1";

impl ToSql for RefreshState {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::from(encode_state(*self)))
    }
}

impl FromSql for RefreshState {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let number = value.as_i64()?;
        let mut states = [Self::Accepted, Self::Succeeded, Self::Failed, Self::Cancelled].into_iter();
        states.find(|&state| encode_state(state) == number).ok_or(FromSqlError::OutOfRange(number))
    }
}

fn encode_state(state: RefreshState) -> i64 {
    match state {
        RefreshState::Accepted => 1,
        RefreshState::Succeeded => 2,
        RefreshState::Failed => 3,
        RefreshState::Cancelled => 4,
    }
}

pub(super) fn insert_job(db: &Connection, job: &RefreshJob, reason: &str, now: Timestamp) -> Result<()> {
    let sql = "INSERT INTO refreshes (id, session, fresh, reason, traceparent, accepted_at, due_at, state, cause, follow_up)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, '', ?)";
    let params = (
        &job.id,
        job.session_id.0,
        job.is_fresh,
        reason,
        job.trace.to_string(),
        now.as_millis(),
        job.due_at.as_millis(),
        RefreshState::Accepted,
        &job.follow_up_prompt,
    );
    db.execute_cached(sql, params).map(drop)
}

pub fn find_pending_job(db: &Connection, session_id: SessionId) -> Result<Option<RefreshJob>> {
    let sql = format!(
        "SELECT id, fresh, follow_up, traceparent, due_at FROM refreshes WHERE session = ? AND {IS_PENDING}"
    );
    db.query_optional(&sql, [session_id.0], |row| {
        Ok(RefreshJob {
            id: row.get("id")?,
            session_id,
            is_fresh: row.get("fresh")?,
            follow_up_prompt: row.get("follow_up")?,
            trace: row.get::<_, TextColumn<_>>("traceparent")?.0,
            due_at: row.get_timestamp("due_at")?,
        })
    })
}

pub fn has_pending_job(db: &Connection, session_id: SessionId) -> Result<bool> {
    let sql = format!("SELECT count(*) FROM refreshes WHERE session = ? AND {IS_PENDING}");
    Ok(db.query_count(&sql, [session_id.0])? > 0)
}

pub(super) fn list_recent_attempts(
    db: &Connection,
    session_id: SessionId,
    now: Timestamp,
) -> Result<Vec<Timestamp>> {
    let sql = "SELECT accepted_at FROM refreshes WHERE session = ? AND accepted_at > ? ORDER BY accepted_at";
    db.query_all(sql, (session_id.0, (now - ATTEMPT_WINDOW).as_millis()), |row| {
        row.get_timestamp("accepted_at")
    })
}

pub(super) fn save_outcome(db: &Connection, outcome: &RefreshOutcome) -> Result<()> {
    let sql = format!(
        "UPDATE refreshes SET state = ?, cause = ?, cause_code = ?, finished_at = ?, follow_up = ''
         WHERE id = ? AND {IS_PENDING}"
    );
    let RefreshOutcome { id, state, cause, finished_at, .. } = outcome;
    let params =
        (state, cause.format_with_output(), cause.code.map(<&str>::from), finished_at.as_millis(), id);
    db.execute_cached(&sql, params).map(drop)
}

pub fn find_refresh(db: &Connection, id: &str) -> Result<Option<RefreshRecord>> {
    let sql =
        "SELECT tmux_name, state, cause, cause_code, fresh, reason, accepted_at, finished_at, traceparent
               FROM refreshes JOIN sessions ON sessions.id = session WHERE refreshes.id = ?";
    db.query_optional(sql, [id], |row| {
        Ok(RefreshRecord {
            id: id.into(),
            tmux_name: row.get("tmux_name")?,
            state: row.get("state")?,
            cause: row.get("cause")?,
            cause_code: row.get::<_, Option<TextColumn<_>>>("cause_code")?.map(|column| column.0),
            is_fresh: row.get("fresh")?,
            reason: row.get("reason")?,
            accepted_at: row.get_timestamp("accepted_at")?,
            finished_at: row.get_optional_timestamp("finished_at")?,
            trace: row.get::<_, TextColumn<_>>("traceparent")?.0,
        })
    })
}

pub(super) fn clamp_future_times(db: &Connection, now: Timestamp) -> Result<()> {
    let sql = "UPDATE refreshes SET accepted_at = ?1 WHERE accepted_at > ?1";
    db.execute_cached(sql, [now.as_millis()]).map(drop)
}

pub(super) fn delete_finished_before(db: &Connection, cutoff: Timestamp) -> Result<()> {
    db.execute_cached("DELETE FROM refreshes WHERE finished_at < ?", [cutoff.as_millis()]).map(drop)
}
