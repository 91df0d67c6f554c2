//! Removing peers from the pending list.

use doorkeep_domain::PeerId;
use foldhash::HashSet;
use rusqlite::Connection;
use tokio::task::yield_now;

use crate::{
    admin::writer::{Admin, BATCH_SIZE},
    error::Result,
    model::audit::AuditContext,
    peer_name::resolve_peer,
    store::{audit, profiles},
};

/// Also deletes their first-contact profiles. Returns how many of the peers had an entry or such a profile.
///
/// An invalid name changes nothing. No plan is stored, since a dismissal grants nothing and is idempotent.
pub async fn dismiss_peers(admin: &Admin, names: &[String]) -> Result<u64> {
    let _write_guard = admin.lock_admin_writes().await?;
    let mut peers = Vec::with_capacity(names.len());
    admin.visit_in_batches(names, |db, _, name| resolve_peer(db, name).map(|peer| peers.push(peer))).await?;

    let mut dismissed_count = 0;
    for batch in peers.chunks(BATCH_SIZE) {
        admin.run_step(|engine, statistics, now| {
            let context = AuditContext::for_operator("dismiss", now);
            let mut dismissed =
                engine.get_store().run_durable_transaction(|db| delete_first_contacts(db, batch, context))?;
            dismissed.extend(batch.iter().filter(|&&peer| statistics.remove_pending(peer).is_some()));
            dismissed_count += dismissed.len() as u64;
            Ok(())
        })?;
        yield_now().await;
    }
    admin.notify_change();
    Ok(dismissed_count)
}

/// Returns the peers whose profile was deleted.
fn delete_first_contacts(
    db: &Connection,
    peers: &[PeerId],
    context: AuditContext,
) -> Result<HashSet<PeerId>> {
    let mut deleted = HashSet::default();
    for &peer in peers {
        if let Some(row) = profiles::find_profile(db, peer)?.filter(|row| row.profile.is_first_contact()) {
            audit::delete_profile_with_audit(db, context, &row)?;
            deleted.insert(peer);
        }
    }
    Ok(deleted)
}
