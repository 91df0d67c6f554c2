//! The counts of waiting messages, which bound the inbox. No other code changes them.

use doorkeep_domain::PeerId;
use doorkeep_store::Queries;
use foldhash::HashMap;
use rusqlite::{Connection, Result};

use crate::domain::Verdict;

const TOTAL_KEY: &str = "waiting";
const FROM_STRANGERS_KEY: &str = "waiting from strangers";
/// All strangers together may use `max_waiting` divided by this.
const STRANGER_QUOTA_DIVISOR: u64 = 10;

/// The counts within one transaction. Increments stay in memory until [`Self::save_increments`], so
/// that a batch updates each count once.
pub struct QueueCounts {
    total: i64,
    from_strangers: i64,
    /// The unsaved increments for each sender that has a grant.
    sender_increments: HashMap<PeerId, i64>,
}

impl QueueCounts {
    pub fn load_total(db: &Connection) -> Result<u64> {
        Ok(db.get_state(TOTAL_KEY)?.map_or(0, i64::unsigned_abs))
    }

    pub(super) fn load(db: &Connection) -> Result<Self> {
        Ok(Self {
            total: db.get_state(TOTAL_KEY)?.unwrap_or(0),
            from_strangers: db.get_state(FROM_STRANGERS_KEY)?.unwrap_or(0),
            sender_increments: HashMap::default(),
        })
    }

    /// One sender with a grant may use three quarters of `max_waiting`.
    pub(super) fn has_capacity(
        &self,
        db: &Connection,
        sender: PeerId,
        verdict: &Verdict,
        max_waiting: u64,
    ) -> Result<bool> {
        let (total, sender_quota) = (self.total.unsigned_abs(), max_waiting - max_waiting / 4);
        if total >= max_waiting {
            return Ok(false);
        }
        if verdict.is_from_stranger() {
            return Ok(self.from_strangers.unsigned_abs() < max_waiting.div_ceil(STRANGER_QUOTA_DIVISOR));
        }
        if total < sender_quota {
            return Ok(true);
        }
        let saved_count = db.query_count("SELECT waiting FROM senders WHERE fingerprint = ?", [sender.0])?;
        let unsaved_count = self.sender_increments.get(&sender).map_or(0, |count| count.unsigned_abs());
        Ok(saved_count + unsaved_count < sender_quota)
    }

    pub(super) fn count_insertion(&mut self, sender: PeerId, verdict: &Verdict) {
        self.total += 1;
        if verdict.is_from_stranger() {
            self.from_strangers += 1;
        } else {
            *self.sender_increments.entry(sender).or_default() += 1;
        }
    }

    pub(super) fn save_increments(self, db: &Connection) -> Result<()> {
        let sql = "INSERT INTO senders (fingerprint, waiting) VALUES (?1, ?2)
                   ON CONFLICT DO UPDATE SET waiting = waiting + ?2";
        for (sender, increment) in self.sender_increments {
            db.execute_cached(sql, (sender.0, increment))?;
        }
        db.set_state(FROM_STRANGERS_KEY, self.from_strangers)?;
        db.set_state(TOTAL_KEY, self.total)
    }

    /// Decrements the counts for a message that stops waiting in `db`'s open transaction. `verdict` is
    /// the one that admitted it.
    pub(super) fn save_removal(db: &Connection, sender: PeerId, verdict: &Verdict) -> Result<()> {
        let is_from_stranger = verdict.is_from_stranger();
        let sql = "UPDATE state SET value = value - 1 WHERE name IN (?, ?)";
        db.execute_cached(sql, (TOTAL_KEY, is_from_stranger.then_some(FROM_STRANGERS_KEY)))?;
        if !is_from_stranger {
            db.execute_cached("UPDATE senders SET waiting = waiting - 1 WHERE fingerprint = ?", [sender.0])?;
        }
        Ok(())
    }
}
