//! The time by which a service deletes old data.
//!
//! A system clock that is wrongly ahead cannot be told from a long downtime. So a forward gap of over
//! [`MAX_TRUSTED_GAP`] counts only after the service has run for [`VERIFICATION_PERIOD`] with it.
//! Until then this clock advances by running time alone.

use std::time::Duration;

use doorkeep_domain::{DAY, Timestamp};
use doorkeep_system::clock::{now, now_monotonic};
use parking_lot::Mutex;
use rusqlite::{Connection, Result};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::{
    database::Database,
    queries::{load_state, save_state},
};

pub const MAX_TRUSTED_GAP: Duration = DAY;
const VERIFICATION_PERIOD: Duration = DAY;
const SAVE_INTERVAL: Duration = Duration::from_hours(1);
const STATE_KEY: &str = "retention clock";

/// Stored with postcard.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct State {
    verified_time: Timestamp,
    candidate: Option<Candidate>,
}

/// A system time beyond the trusted gap, advanced by the running time since it was first read.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Candidate {
    time: Timestamp,
    running_time: Duration,
}

impl State {
    fn advance_by(&mut self, elapsed: Duration, system_time: Timestamp) {
        self.verified_time = self.verified_time + elapsed;
        if let Some(candidate) = &mut self.candidate {
            candidate.time = system_time.min(candidate.time + elapsed);
            candidate.running_time += elapsed;
        }
        if let Some(verified) = self.candidate.take_if(|it| it.running_time >= VERIFICATION_PERIOD) {
            self.verified_time = verified.time;
        }
        if system_time.duration_since(self.verified_time) <= MAX_TRUSTED_GAP {
            *self = Self { verified_time: system_time, candidate: None };
        } else {
            self.candidate.get_or_insert(Candidate { time: system_time, running_time: Duration::ZERO });
        }
    }
}

/// The state, and the monotonic time to which it has been advanced.
pub struct RetentionClock(Mutex<(State, Timestamp)>);

impl RetentionClock {
    /// `newest_record_time` is the starting point for a database that has no saved clock.
    pub fn load(db: &Connection, newest_record_time: Option<Timestamp>) -> Result<Self> {
        let initial = || State { verified_time: newest_record_time.unwrap_or_else(now), candidate: None };
        let saved: Option<State> = load_state(db, STATE_KEY)?;
        Ok(Self(Mutex::new((saved.unwrap_or_else(initial), now_monotonic()))))
    }

    /// Returns the system time, or an earlier time while a gap is unverified.
    pub fn now(&self) -> Timestamp {
        self.update_state().verified_time
    }

    /// Returns how far `time` is ahead of the verified time, or 0 if that gap is trusted. It does not
    /// read the system clock, so it can be asked about the time before a step of that clock.
    pub fn get_unverified_gap(&self, time: Timestamp) -> Duration {
        let (state, advanced_to) = *self.0.lock();
        let gap = time.duration_since(state.verified_time + now_monotonic().duration_since(advanced_to));
        if gap > MAX_TRUSTED_GAP { gap } else { Duration::ZERO }
    }

    pub fn save(&self, db: &Connection) -> Result<()> {
        save_state(db, STATE_KEY, &Some(self.update_state()))
    }

    /// Saves now, every hour, and once more when `stop` is cancelled.
    pub async fn save_periodically(&self, db: &Database, stop: &CancellationToken) {
        loop {
            let (state, is_last) = (self.update_state(), stop.is_cancelled());
            // After a failure the stored time is older, which only delays deletion.
            db.write(move |db| save_state(db, STATE_KEY, &Some(state))).await.ok();
            if is_last {
                return;
            }
            stop.run_until_cancelled(tokio::time::sleep(SAVE_INTERVAL)).await;
        }
    }

    fn update_state(&self) -> State {
        let (state, advanced_to) = &mut *self.0.lock();
        let monotonic_time = now_monotonic();
        state
            .advance_by(monotonic_time.duration_since(std::mem::replace(advanced_to, monotonic_time)), now());
        *state
    }
}

#[cfg(test)]
mod tests {
    use doorkeep_domain::HOUR;

    use super::*;

    /// Each step is the running time and the system time, in hours. Returns the verified hours.
    fn run_steps<const N: usize>(steps: [(u32, u32); N]) -> [i64; N] {
        let mut state = State { verified_time: Timestamp::EPOCH, candidate: None };
        steps.map(|(elapsed, system_time)| {
            state.advance_by(elapsed * HOUR, Timestamp::EPOCH + system_time * HOUR);
            state.verified_time.as_millis() / 3_600_000
        })
    }

    #[test]
    fn gap_of_a_day_is_trusted() {
        assert_eq!(run_steps([(0, 24), (1, 40), (0, 10)]), [24, 40, 10]);
    }

    #[test]
    fn longer_gap_counts_after_a_day_of_running_time() {
        assert_eq!(run_steps([(0, 480), (0, 480), (23, 503), (1, 504)]), [0, 0, 23, 504]);
    }

    #[test]
    fn corrected_clock_discards_the_gap() {
        assert_eq!(run_steps([(0, 480), (23, 503), (0, 24), (0, 480), (2, 482)]), [0, 23, 24, 24, 26]);
    }

    #[test]
    fn second_gap_needs_its_own_verification() {
        assert_eq!(run_steps([(0, 100), (23, 123), (1, 999), (24, 1023)]), [0, 23, 124, 1023]);
    }
}
