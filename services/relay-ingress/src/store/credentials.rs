//! The text of credentials. It is given to the session that it is for, and then erased.

use std::{sync::Arc, time::Duration};

use backon::Retryable;
use doorkeep_domain::Timestamp;
use doorkeep_store::{Database, Queries};
use rusqlite::{Connection, Result};
use tokio::sync::Notify;

use super::predicates::{INBOX_TERMINAL, Sql, format_sql};
use crate::{domain::InboxMessage, retry::UNLIMITED_RETRIES};

const TRUNCATE_RETRY_INTERVAL: Duration = Duration::from_millis(100);
const ERASED_PLACEHOLDER: &str = "(a credential, erased once it had been given)";

/// SQLite moves the start of a row between pages, and leaves copies that `secure_delete` misses. Bytes
/// after one page of padding are in overflow pages, which are never moved.
fn create_padding() -> String {
    " ".repeat(4096)
}

pub(super) fn insert_credential(db: &Connection, seq: i64, text: &str) -> Result<()> {
    db.execute_cached("INSERT INTO credentials (seq, text) VALUES (?, ?)", (seq, create_padding() + text))
        .map(drop)
}

/// Fills in the text of `message` if it is a credential. Only for a message that is going to its session.
pub fn reveal_text(db: &Connection, mut message: InboxMessage) -> Result<InboxMessage> {
    if message.is_credential() {
        message.text = load_text(db, message.seq)?.unwrap_or_else(|| ERASED_PLACEHOLDER.into());
    }
    Ok(message)
}

pub(super) fn load_text(db: &Connection, seq: i64) -> Result<Option<String>> {
    let padded: Option<String> = db.query_scalar("SELECT text FROM credentials WHERE seq = ?", [seq])?;
    Ok(padded.map(|padded| padded.trim_prefix(&create_padding()).into()))
}

/// Overwrites credentials in the database file and in its write-ahead log.
#[derive(Clone, Default)]
pub struct CredentialEraser {
    /// Notified when a reader, such as a backup, kept the log from being truncated.
    truncation_due: Arc<Notify>,
}

impl CredentialEraser {
    /// Does nothing unless `seq` is a credential. It never waits for a reader.
    pub fn erase_credential(&self, db: &Connection, seq: i64) -> Result<()> {
        if db.query_count("SELECT count(*) FROM credentials WHERE seq = ?", [seq])? == 0 {
            return Ok(());
        }
        db.pragma_update(None, "secure_delete", true)?;
        let deletion = db.execute_cached("DELETE FROM credentials WHERE seq = ?", [seq]);
        db.pragma_update(None, "secure_delete", false)?;
        deletion?;
        if try_truncate_log(db) != Ok(true) {
            self.truncation_due.notify_one();
        }
        Ok(())
    }

    /// Erases the credentials from before `cutoff` that were announced and never read. Pruning their
    /// messages would only unlink the pages.
    pub(super) fn erase_unread(&self, db: &Connection, cutoff: Timestamp) -> Result<()> {
        static SQL: Sql = format_sql!(
            "SELECT seq FROM credentials CROSS JOIN inbox USING (seq) WHERE {INBOX_TERMINAL} AND arrived_at < ?"
        );
        let seqs = db.query_all(&SQL, [cutoff.as_millis()], |row| row.get("seq"))?;
        seqs.into_iter().try_for_each(|seq| self.erase_credential(db, seq))
    }

    /// Truncates the log once no reader uses it. It does so at startup too, for an erasure that a crash
    /// interrupted.
    pub async fn run_log_truncation(self, database: Database) {
        let truncate_log = || database.write(|db| (try_truncate_log(db) == Ok(true)).then_some(()).ok_or(()));
        loop {
            truncate_log.retry(UNLIMITED_RETRIES.with_delay(TRUNCATE_RETRY_INTERVAL)).await.ok();
            self.truncation_due.notified().await;
        }
    }
}

/// Returns false if another connection still reads from the log.
pub(super) fn try_truncate_log(db: &Connection) -> Result<bool> {
    let busy_timeout: u32 = db.pragma_query_value(None, "busy_timeout", |row| row.get("timeout"))?;
    db.busy_timeout(Duration::ZERO)?;
    let is_busy = db.query_scalar::<bool>("PRAGMA wal_checkpoint(TRUNCATE)", []);
    db.busy_timeout(Duration::from_millis(busy_timeout.into()))?;
    Ok(is_busy? == Some(false))
}
