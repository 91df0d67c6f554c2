//! How long messages are stored, and so which sealed envelopes are too old to be told from a replay.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use doorkeep_config::IngressSettings;
use doorkeep_domain::{HOUR, Timestamp};
use doorkeep_store::{Database, PAGE_ROWS, Queries, RowExt, retention_clock::RetentionClock};
use rusqlite::{Connection, Result, Row};
use tokio::time::sleep;

use super::{
    credentials::CredentialEraser,
    message_id_index::MessageIdIndex,
    predicates::{INBOX_TERMINAL, OUTBOX_TERMINAL, Sql, format_sql},
};

const CLOCK_SKEW: Duration = IngressSettings::CLOCK_SKEW;
const FIRST_PRUNE_DELAY: Duration = Duration::from_secs(10);
const PRUNE_INTERVAL: Duration = HOUR;
const PRUNED_BEFORE_KEY: &str = "forgotten before";

pub struct Retention {
    pub clock: RetentionClock,
    retention_period: Duration,
    /// In milliseconds. Raising `ledger_days` does not restore the ids that were pruned before this time.
    pruned_before: AtomicI64,
}

/// The send times for which the inbox would still have an envelope's id, had it arrived before.
#[derive(Clone, Copy)]
pub struct ReplayWindow {
    retention_time: Timestamp,
    retention_period: Duration,
    pruned_before: Timestamp,
}

impl ReplayWindow {
    pub fn contains(self, sent_at: Timestamp, arrived_at: Timestamp) -> bool {
        // Only a wrong clock prunes this close to the present. The margin for senders whose clocks are
        // ahead would then refuse every new envelope.
        let margin =
            if self.pruned_before > arrived_at - 2 * CLOCK_SKEW { Duration::ZERO } else { CLOCK_SKEW };
        let oldest_retained = arrived_at.min(self.retention_time) - self.retention_period + CLOCK_SKEW;
        (oldest_retained.max(self.pruned_before + margin)..=arrived_at + CLOCK_SKEW).contains(&sent_at)
    }
}

impl Retention {
    pub fn load(db: &Connection, retention_period: Duration) -> Result<Self> {
        let pruned_before = AtomicI64::new(load_pruned_before(db)?.as_millis());
        let newest_record_time = db.query_scalar(
            "SELECT max(time) FROM (
                 SELECT arrived_at AS time FROM inbox WHERE seq = (SELECT max(seq) FROM inbox)
                 UNION SELECT created_at FROM outbox WHERE seq = (SELECT max(seq) FROM outbox))",
            [],
        )?;
        let clock = RetentionClock::load(db, newest_record_time.map(Timestamp::from_millis))?;
        Ok(Self { clock, retention_period, pruned_before })
    }

    pub fn get_replay_window(&self) -> ReplayWindow {
        ReplayWindow {
            retention_time: self.clock.now(),
            retention_period: self.retention_period,
            pruned_before: Timestamp::from_millis(self.pruned_before.load(Ordering::Relaxed)),
        }
    }

    pub async fn prune_periodically(
        &self,
        database: &Database,
        id_index: &MessageIdIndex,
        eraser: &CredentialEraser,
    ) {
        sleep(FIRST_PRUNE_DELAY).await;
        loop {
            let cutoff = self.clock.now() - self.retention_period;
            match self.prune_before(database, id_index, eraser, cutoff).await {
                Ok(()) => tracing::debug!(cutoff = cutoff.as_millis(), "pruned the inbox and the outbox"),
                Err(error) => tracing::error!("cannot prune old messages: {error}"),
            }
            sleep(PRUNE_INTERVAL).await;
        }
    }

    /// Deletes the messages in a terminal state from before `cutoff`. It works a page at a time, so that
    /// commits continue in between.
    pub(super) async fn prune_before(
        &self,
        database: &Database,
        id_index: &MessageIdIndex,
        eraser: &CredentialEraser,
        cutoff: Timestamp,
    ) -> Result<()> {
        let eraser = eraser.clone();
        database.write(move |db| eraser.erase_unread(db, cutoff)).await?;
        loop {
            let id_index = id_index.clone();
            let prune_page = move |db: &mut Connection| prune_inbox_page(db, &id_index, cutoff);
            let Some(pruned_before) = database.write(prune_page).await? else { break };
            self.pruned_before.fetch_max(pruned_before.as_millis(), Ordering::Relaxed);
        }
        while database.write(move |db| prune_outbox_page(db, cutoff)).await? > 0 {}
        Ok(())
    }
}

fn load_pruned_before(db: &Connection) -> Result<Timestamp> {
    Ok(db.get_state(PRUNED_BEFORE_KEY)?.map_or(Timestamp::MIN, Timestamp::from_millis))
}

/// Returns the millisecond after the newest arrival that it deleted, or `None` if it deleted nothing.
fn prune_inbox_page(
    db: &mut Connection,
    id_index: &MessageIdIndex,
    cutoff: Timestamp,
) -> Result<Option<Timestamp>> {
    static SQL: Sql = format_sql!(
        "DELETE FROM inbox WHERE arrived_at < ? AND seq IN (
             SELECT seq FROM inbox WHERE {INBOX_TERMINAL} ORDER BY seq LIMIT ?)
         RETURNING arrived_at, sender, message_id, seq"
    );
    let read_row = |row: &Row| {
        let key = (row.get_peer_id("sender")?, row.get_message_id("message_id")?);
        Ok((row.get_timestamp("arrived_at")?, key, row.get("seq")?))
    };
    let transaction = db.transaction()?;
    let deleted_rows = transaction.query_all(&SQL, (cutoff.as_millis(), PAGE_ROWS), read_row)?;
    let pruned_before =
        deleted_rows.iter().map(|&(arrived_at, ..)| arrived_at + Duration::from_millis(1)).max();
    if let Some(pruned_before) = pruned_before
        && pruned_before > load_pruned_before(&transaction)?
    {
        transaction.set_state(PRUNED_BEFORE_KEY, pruned_before.as_millis())?;
    }
    transaction.commit()?;
    deleted_rows.into_iter().for_each(|(_, (sender, id), seq)| id_index.remove(sender, &id, seq));
    Ok(pruned_before)
}

/// Returns the number of rows that it deleted.
fn prune_outbox_page(db: &Connection, cutoff: Timestamp) -> Result<usize> {
    static SQL: Sql = format_sql!(
        "DELETE FROM outbox WHERE created_at < ? AND seq IN (
             SELECT seq FROM outbox WHERE {OUTBOX_TERMINAL} ORDER BY seq LIMIT ?)"
    );
    db.execute_cached(&SQL, (cutoff.as_millis(), PAGE_ROWS))
}
