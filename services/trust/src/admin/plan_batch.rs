//! Applying one batch of a plan to the profiles and the pending list.

use std::ops::Range;

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::{AuthorizationRequest, Level, Mode, Operation, Policy, Reason, Route, Source};
use rusqlite::Connection;

use crate::{
    engine::VerdictEngine,
    error::Result,
    model::{
        audit::AuditContext,
        plan::{ImportedProfile, Plan},
        refusals::RefusalStats,
    },
    statistics::Statistics,
    store::{TrustStore, audit::update_profile_with_audit, profiles, state},
};

/// Applies the peers of `plan` in `range`, and returns the number of profiles written.
pub fn apply_batch(
    engine: &VerdictEngine,
    statistics: &mut Statistics,
    plan: &Plan,
    range: Range<usize>,
) -> Result<u64> {
    let next_index = Some(range.end).filter(|&end| end < plan.get_peer_count());
    match plan {
        Plan::Grant(plan) => {
            let context = AuditContext::for_operator(&plan.action, plan.time).with_reason(&plan.reason);
            let updates = &plan.updates[range];
            commit_batch(engine.get_store(), next_index, |db| {
                updates.iter().try_for_each(|(peer, update)| {
                    update_profile_with_audit(db, context, PeerId(*peer), |row| {
                        update.apply_to(row, plan.time)
                    })
                })
            })?;
            for (peer, _) in updates {
                resolve_pending_entry(engine, statistics, PeerId(*peer), plan.time)?;
            }
            Ok(updates.len() as u64)
        }
        Plan::Import(plan) => {
            let (written, created_untrusted_count) = commit_batch(engine.get_store(), next_index, |db| {
                write_imported_profiles(db, &plan.profiles[range], plan.time)
            })?;
            statistics.record_untrusted_profiles(created_untrusted_count);
            written.iter().for_each(|imported| update_pending_after_import(statistics, imported));
            Ok(written.len() as u64)
        }
    }
}

/// Runs `write` and advances the stored plan in one transaction. `next_index` is `None` for the last batch.
fn commit_batch<T>(
    store: &TrustStore,
    next_index: Option<usize>,
    write: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    match next_index {
        // The plan is on disk already, so only its last batch needs an fsync.
        Some(index) => {
            store.run_transaction(|db| state::save_plan_cursor(db, index).and_then(|()| write(db)))
        }
        None => {
            store.run_durable_transaction(|db| state::delete_unfinished_plan(db).and_then(|()| write(db)))
        }
    }
}

/// Returns the profiles that were written, and how many of them are new, untrusted and undecided.
fn write_imported_profiles<'a>(
    db: &Connection,
    batch: &'a [ImportedProfile],
    time: Timestamp,
) -> rusqlite::Result<(Vec<&'a ImportedProfile>, u64)> {
    let context = AuditContext::for_operator("import", time);
    let (mut written, mut created_untrusted_count) = (Vec::new(), 0);
    for imported in batch {
        let stored = profiles::find_profile(db, PeerId(imported.peer))?;
        if stored.as_ref().is_none_or(|row| imported.should_replace(&row.profile)) {
            update_profile_with_audit(db, context, PeerId(imported.peer), |row| imported.apply_to(row))?;
            let is_untrusted_default =
                imported.profile.level == Level::Untrusted && imported.profile.source == Source::SetupDefault;
            created_untrusted_count += u64::from(stored.is_none() && is_untrusted_default);
            written.push(imported);
        }
    }
    Ok((written, created_untrusted_count))
}

fn update_pending_after_import(statistics: &mut Statistics, imported: &ImportedProfile) {
    let peer = PeerId(imported.peer);
    let stats = statistics.remove_pending(peer);
    if imported.profile.is_first_contact() {
        let derive_stats = || {
            RefusalStats::from_first_contact(imported.message_count, imported.granted_at, imported.last_seen)
        };
        statistics.insert_pending(peer, stats.unwrap_or_else(derive_stats));
    }
}

/// Removes a peer that was just granted or revoked from the pending list. If the mode admitted more than its
/// grant allows, `enforce` would still refuse it, so the entry remains for the rollout report.
pub fn resolve_pending_entry(
    engine: &VerdictEngine,
    statistics: &mut Statistics,
    peer: PeerId,
    time: Timestamp,
) -> rusqlite::Result<()> {
    let Some(mut stats) = statistics.remove_pending(peer).filter(|stats| stats.mode_admitted_count > 0)
    else {
        return Ok(());
    };
    let row = profiles::find_profile(engine.get_connection(), peer)?;
    let Some(profile) = row.map(|row| row.profile).filter(|profile| !profile.is_revoked(time)) else {
        return Ok(());
    };
    let enforcing = Policy { mode: Mode::Enforce, levels: engine.get_policy().levels.clone() };
    stats.operations.retain(|name| {
        let request = AuthorizationRequest {
            operation: Operation::from_name(name),
            route: Route::Plaintext,
            defect: None,
            time,
        };
        enforcing.recheck_request(&request, Some(&profile)).reason == Some(Reason::InsufficientTrust)
    });
    let operation_refusal = (!stats.operations.is_empty()).then_some(Reason::InsufficientTrust);
    let limits = enforcing.levels.get_permissions(profile.get_held_level(time));
    if let Some(last_reason) = operation_refusal.or(stats.find_exceeded_limit(limits)) {
        statistics.insert_pending(peer, RefusalStats { last_reason, is_granted: true, ..stats });
    }
    Ok(())
}
