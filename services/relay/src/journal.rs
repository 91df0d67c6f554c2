//! The only task that writes the queue and the registry to disk. Each commit batches the changes made
//! during the previous one.

use tokio::time::sleep;

use crate::{queue::Serial, state::RelayState};

/// Bounds the `delivery_expired` frames of one batch, so that a sender's control buffer does not overflow.
const MAX_EXPIRIES_PER_COMMIT: usize = 1_000;
/// Connections pause reading while more than this is uncommitted.
const MAX_UNCOMMITTED_BYTES: usize = 512 * 1024;

/// Expires messages and commits changes until `relay.stop` is cancelled, then commits the buffered messages.
pub async fn run_writer(relay: &RelayState) {
    let mut failed_removals = Vec::new();
    while !relay.stop.is_cancelled() {
        relay.router.lock().expire_due_messages(relay.retention_clock.now(), MAX_EXPIRIES_PER_COMMIT);
        commit_queue(relay, &mut failed_removals).await;
        commit_registry(relay).await;
        let next_expiry = relay.router.lock().get_next_expiry();
        let delay = next_expiry.map(|expiry| expiry.duration_since(relay.retention_clock.now()));
        tokio::select! {
            () = relay.journal.changed.notified() => {}
            () = sleep(delay.unwrap_or_default()), if delay.is_some() => {}
            () = relay.stop.cancelled() => {}
        }
    }
    // Connections poll `stop` first, so no message is accepted or delivered after this point.
    let recipients = relay.router.lock().queue.list_recipients();
    recipients.into_iter().for_each(|recipient| relay.router.lock().enqueue_buffered_messages(recipient));
    commit_queue(relay, &mut failed_removals).await;
    commit_registry(relay).await;
    relay.journal.finished.cancel();
}

/// Waits for the next commit if more than [`MAX_UNCOMMITTED_BYTES`] are uncommitted.
pub async fn wait_for_commit_capacity(relay: &RelayState) {
    if relay.router.lock().queue.get_uncommitted_bytes() > MAX_UNCOMMITTED_BYTES {
        relay.journal.committed.notified().await;
    }
}

/// `failed_removals` carries the removals of a failed commit to the next one, so that a restart does
/// not deliver those messages again.
async fn commit_queue(relay: &RelayState, failed_removals: &mut Vec<Serial>) {
    let mut changes = relay.router.lock().queue.take_changes();
    if changes.added.is_empty() && changes.removed.is_empty() && !relay.stop.is_cancelled() {
        return;
    }
    changes.removed.append(failed_removals);
    match relay.store.commit_queue(changes).await {
        (Ok(()), changes) => relay.router.lock().record_commit(changes.added),
        (Err(error), changes) => {
            if relay.storage_error_log.try_acquire() {
                tracing::error!(%error, "cannot write the offline queue");
            }
            *failed_removals = changes.removed;
            // Bounds the list while commits keep failing: the table has at most `queue_messages` rows.
            failed_removals.sort_unstable();
            failed_removals.truncate(relay.limits.queue_messages);
            relay.router.lock().record_commit_failure(changes.added);
        }
    }
    relay.journal.committed.notify_waiters();
}

async fn commit_registry(relay: &RelayState) {
    let changes = relay.router.lock().registry.public_agents.take_changes();
    if !changes.is_empty()
        && let (Err(error), changes) = relay.store.commit_registry(changes).await
    {
        if relay.storage_error_log.try_acquire() {
            tracing::error!(%error, "cannot write the registry");
        }
        relay.router.lock().registry.public_agents.requeue_changes(changes);
    }
}
