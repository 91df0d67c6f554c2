//! Adjusting stored times when the system clock is stepped, so that a step increases no peer's rights.
//!
//! Budget events shift with the clock in both directions. An expiry shifts back with the clock, and is
//! unchanged by a forward step, so a step can end a grant or an invite early, but never reactivate or extend
//! one. The exception is a backward step that only undoes an unverified gap of the [`RetentionClock`]: rows
//! stored before that gap then have their original times.

use doorkeep_domain::Timestamp;
use doorkeep_store::retention_clock::{MAX_TRUSTED_GAP, RetentionClock};
use doorkeep_system::clock;
use rusqlite::Connection;

use crate::{
    error::{Result, TrustError},
    store::{TrustStore, clock_step, state},
};

/// Smaller steps are applied once their sum reaches this.
const MIN_STEP_MILLIS: i64 = 2000;

pub struct ClockMonitor {
    /// The part of [`clock::get_clock_offset`] that has been applied to the database.
    applied_offset_millis: i64,
    /// How far the clock was behind the latest stored time at the start, as on a host that has not
    /// synchronized its clock yet. Expiries do shift forward by up to this much, to their original times.
    startup_lag_millis: i64,
    retention_clock: RetentionClock,
}

impl ClockMonitor {
    pub fn load_from(db: &Connection) -> rusqlite::Result<Self> {
        let latest_time = state::load_latest_time(db)?;
        let startup_lag_millis =
            latest_time.unwrap_or_default().duration_since(clock::now()).as_millis() as i64;
        Ok(Self {
            applied_offset_millis: clock::get_clock_offset() + startup_lag_millis,
            startup_lag_millis,
            retention_clock: RetentionClock::load(db, latest_time)?,
        })
    }

    pub fn save_to(&self, db: &Connection) -> rusqlite::Result<()> {
        self.save_with_offset(db, self.applied_offset_millis)
    }

    pub fn get_retention_time(&self) -> Timestamp {
        self.retention_clock.now()
    }

    /// Applies any step of at least [`MIN_STEP_MILLIS`] to `store`, and returns the current time.
    pub fn apply_clock_step(&mut self, store: &TrustStore) -> Result<Timestamp> {
        loop {
            // The time is read before the measurement, so it never includes an unapplied step.
            let now = clock::now();
            let Some(offset_millis) = self.measure_step() else { return Ok(now) };
            self.shift_stored_times(store, offset_millis)
                .map_err(|cause| TrustError::ClockStepNotApplied { offset_millis, cause })?;
        }
    }

    fn measure_step(&self) -> Option<i64> {
        let measure = || {
            Some(clock::get_clock_offset() - self.applied_offset_millis)
                .filter(|step| step.abs() >= MIN_STEP_MILLIS)
        };
        // A process that is suspended between its reads of the two clocks measures a false step, but only once.
        measure().and_then(|_| measure())
    }

    fn shift_stored_times(&mut self, store: &TrustStore, step_millis: i64) -> rusqlite::Result<()> {
        let correction_millis = self.compute_correction(step_millis);
        let new_offset_millis = self.applied_offset_millis + step_millis;
        let expiry_offset_millis = step_millis.min(self.startup_lag_millis);
        store.run_durable_transaction(|db| {
            let now = clock::now();
            clock_step::shift_budgets(
                db,
                step_millis,
                if correction_millis > 0 { now } else { Timestamp::MIN },
            )?;
            clock_step::shift_expiries(db, expiry_offset_millis, correction_millis, now)?;
            self.save_with_offset(db, new_offset_millis)
        })?;
        self.applied_offset_millis = new_offset_millis;
        self.startup_lag_millis =
            (self.startup_lag_millis - expiry_offset_millis.max(correction_millis)).max(0);
        tracing::warn!(
            seconds = step_millis / 1000,
            "the system clock stepped; budgets and expiry times were adjusted"
        );
        Ok(())
    }

    /// Returns the part of a negative `step_millis` that undoes an unverified gap.
    fn compute_correction(&self, step_millis: i64) -> i64 {
        let time_before_step = get_monotonic_time_with_offset(self.applied_offset_millis);
        let gap_millis = self.retention_clock.get_unverified_gap(time_before_step).as_millis() as i64;
        let is_correction = (0..=gap_millis + MAX_TRUSTED_GAP.as_millis() as i64).contains(&-step_millis);
        if is_correction { gap_millis.min(-step_millis) } else { 0 }
    }

    fn save_with_offset(&self, db: &Connection, offset_millis: i64) -> rusqlite::Result<()> {
        state::save_latest_time(db, get_monotonic_time_with_offset(offset_millis))?;
        self.retention_clock.save(db)
    }
}

fn get_monotonic_time_with_offset(offset_millis: i64) -> Timestamp {
    Timestamp::from_millis(clock::now_monotonic().as_millis() + offset_millis)
}

#[cfg(test)]
mod tests {
    use doorkeep_domain::HOUR;

    use super::*;

    #[test]
    fn failed_step_is_reported_and_applied_on_retry() {
        let directory = tempfile::tempdir().unwrap();
        let store = TrustStore::open(&directory.path().join("trust.db")).unwrap();
        let db = store.get_connection();
        state::save_latest_time(db, clock::now() + HOUR).unwrap();
        let mut monitor = ClockMonitor::load_from(db).unwrap();

        db.pragma_update(None, "query_only", true).unwrap();
        let error = monitor.apply_clock_step(&store).unwrap_err();
        assert!(
            matches!(error, TrustError::ClockStepNotApplied { offset_millis: ..-3_000_000, .. }),
            "{error}"
        );

        db.pragma_update(None, "query_only", false).unwrap();
        let now = monitor.apply_clock_step(&store).unwrap();
        assert!(state::load_latest_time(db).unwrap().unwrap() < now + HOUR / 2);
    }
}
