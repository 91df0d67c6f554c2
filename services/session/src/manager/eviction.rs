//! Freeing capacity by stopping an idle session.

use doorkeep_system::clock;

use super::registry::SessionManager;
use crate::{
    actor::Command,
    error::Result,
    model::{deferral::CapacityError, record::SessionRecord, thread::Owner},
    store::sessions,
};

/// Stops the least recently used idle session that the owner in `error` may evict. Returns whether
/// there was one. The caller must acquire the freed capacity like any other.
pub async fn evict_idle_session(manager: &SessionManager, error: CapacityError) -> Result<bool> {
    let may_evict_others = !error.is_share_used && error.owner != Owner::Strangers;
    let mut candidates = manager.context.store.run_query(sessions::list_active).await?;
    let now = clock::now();
    candidates.retain(|record| {
        record.thread.as_ref().is_some_and(|thread| may_evict_others || thread.get_owner() == error.owner)
            && !record.is_recently_active(now)
    });
    candidates.sort_by_key(SessionRecord::get_last_active_time);
    for record in candidates {
        if manager.send_if_idle(record.id, |reply| Command::EvictIfIdle { reply }).await? == Some(true) {
            return Ok(true);
        }
    }
    Ok(false)
}
