//! The `history` table: verdict counts in fixed time buckets.

use std::time::Duration;

use doorkeep_domain::Timestamp;
use doorkeep_store::Queries;
use rusqlite::{Connection, Result};

use crate::model::counters::VerdictCounts;

pub const BUCKET_DURATION: Duration = Duration::from_secs(10);
pub const RETENTION_PERIOD: Duration = Duration::from_hours(7 * 24);

/// Adds `counts` to the bucket of `now`, and deletes the buckets that have expired at `retention_time`.
pub fn add_counts(
    db: &Connection,
    counts: VerdictCounts,
    now: Timestamp,
    retention_time: Timestamp,
) -> Result<()> {
    db.execute_cached(
        "DELETE FROM history WHERE start < ?",
        [(retention_time - RETENTION_PERIOD).as_millis()],
    )?;
    db.execute_cached(
        "INSERT INTO history (start, allowed, would_refuse, refused) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE
         SET allowed = allowed + ?2, would_refuse = would_refuse + ?3, refused = refused + ?4",
        [
            round_down(now, BUCKET_DURATION).as_millis(),
            counts.allowed.cast_signed(),
            counts.would_refuse.cast_signed(),
            counts.refused.cast_signed(),
        ],
    )
    .map(drop)
}

/// Returns the start and counts of the latest `count` periods, oldest first. The last one contains `now`.
pub fn list_periods(
    db: &Connection,
    period: Duration,
    count: u32,
    now: Timestamp,
) -> Result<Vec<(Timestamp, VerdictCounts)>> {
    let starts = (0..count).rev().map(|index| round_down(now, period) - period * index);
    starts.map(|start| Ok((start, sum_buckets(db, start, start + period)?))).collect()
}

fn sum_buckets(db: &Connection, start: Timestamp, end: Timestamp) -> Result<VerdictCounts> {
    let sql =
        "SELECT total(allowed) AS allowed, total(would_refuse) AS would_refuse, total(refused) AS refused
               FROM history WHERE start >= ? AND start < ?";
    let counts = db.query_optional(sql, [start.as_millis(), end.as_millis()], |row| {
        let read_count = |column| row.get(column).map(|total: f64| total as u64);
        Ok(VerdictCounts {
            allowed: read_count("allowed")?,
            would_refuse: read_count("would_refuse")?,
            refused: read_count("refused")?,
        })
    })?;
    Ok(counts.unwrap_or_default())
}

fn round_down(time: Timestamp, period: Duration) -> Timestamp {
    Timestamp::from_millis(time.as_millis() - time.as_millis() % period.as_millis() as i64)
}

#[cfg(test)]
mod tests {
    use doorkeep_domain::{DAY, MINUTE};

    use super::*;

    #[test]
    fn verdict_is_in_one_period_until_retention_ends() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(include_str!("schema.sql")).unwrap();
        let add_refusal = |time| {
            add_counts(&db, VerdictCounts { refused: 1, ..VerdictCounts::default() }, time, time).unwrap()
        };
        let list_refused = |period, count, now| -> Vec<_> {
            list_periods(&db, period, count, now).unwrap().iter().map(|(_, counts)| counts.refused).collect()
        };

        let (start, millisecond) = (Timestamp::EPOCH + DAY, Duration::from_millis(1));
        [start, start + millisecond, start + MINUTE - millisecond, start + 2 * MINUTE]
            .into_iter()
            .for_each(add_refusal);
        assert_eq!(list_refused(MINUTE, 4, start + 2 * MINUTE), [0, 3, 0, 1]);
        add_refusal(start + 8 * DAY);
        assert_eq!(list_refused(RETENTION_PERIOD, 2, start + 8 * DAY), [0, 1]);
    }
}
