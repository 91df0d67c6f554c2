//! Adjusting the stored timestamps after a step of the system clock.

use doorkeep_domain::Timestamp;
use doorkeep_policy::Usage;
use doorkeep_store::Queries;
use rusqlite::{Connection, Result};

use crate::store::{profiles, state};

/// Adds `offset_millis` to each expiry, and also `correction_millis` unless the row was written after `now`.
pub fn shift_expiries(
    db: &Connection,
    offset_millis: i64,
    correction_millis: i64,
    now: Timestamp,
) -> Result<()> {
    for (table, is_written_in_future) in [
        ("profiles", "EXISTS (SELECT 1 FROM audit WHERE peer = fingerprint AND at > ?3 AND at < expires_at)"),
        ("invites", "created_at > ?3"),
        ("acceptances", "accepted_at > ?3"),
    ] {
        let sql = format!(
            "UPDATE {table} SET expires_at = expires_at + ?1 + iif(?2 AND NOT {is_written_in_future}, ?2, 0)
             WHERE expires_at IS NOT NULL"
        );
        db.execute_cached(&sql, [offset_millis, correction_millis, now.as_millis()])?;
    }
    Ok(())
}

/// Adds `offset_millis` to the time of each budget event later than `after`.
pub fn shift_budgets(db: &Connection, offset_millis: i64, after: Timestamp) -> Result<()> {
    let mut shared_usage = state::load_shared_usage(db)?;
    shared_usage.shift_events(offset_millis, after);
    state::save_shared_usage(db, &shared_usage)?;
    let mut page = profiles::list_page(db, None)?;
    while let Some(last_peer) = page.last().map(|row| row.peer) {
        for row in page.iter_mut().filter(|row| row.usage != Usage::default()) {
            row.usage.shift_events(offset_millis, after);
            profiles::save_traffic(db, row)?;
        }
        page = profiles::list_page(db, Some(last_peer))?;
    }
    Ok(())
}
