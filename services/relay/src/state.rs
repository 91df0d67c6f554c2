//! The state that the connections, the HTTP handlers and the journal writer share.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use doorkeep_config::RelayLimits;
use doorkeep_runtime::Context;
use doorkeep_store::retention_clock::RetentionClock;
use doorkeep_telemetry::LogRateLimiter;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{refusal_recorder::RefusalRecorder, registry::PublicAgents, router::Router, store::Store};

pub struct RelayState {
    pub limits: RelayLimits,
    pub router: Mutex<Router>,
    pub store: Store,
    pub storage_error_log: LogRateLimiter,
    pub retention_clock: RetentionClock,
    pub journal: JournalSignals,
    pub refusals: RefusalRecorder,
    /// One permit for each connection that has not logged in, up to `pending_logins`.
    pub login_permits: Arc<Semaphore>,
    pub connections: TaskTracker,
    pub stop: CancellationToken,
}

/// Notifications to and from the journal writer.
#[derive(Default)]
pub struct JournalSignals {
    /// Notified when the queue or the registry has an uncommitted change.
    pub changed: Arc<Notify>,
    /// Notified after each attempt to commit the queue.
    pub committed: Notify,
    /// Cancelled after the last commit of a shutdown.
    pub finished: CancellationToken,
}

impl RelayState {
    /// Opens the database, and restores the offline queue and the registry from it.
    pub fn load(context: &Context) -> Result<Self> {
        let path = context.database_file();
        let store = Store::open(&path)?;
        let queued = store.load_queue().with_context(|| format!("cannot read {}", path.display()))?;
        let (limits, meter) = (context.settings.relay.limits.clone(), context.telemetry.meter());
        let (journal, refusals) = (JournalSignals::default(), RefusalRecorder::new(&meter));
        let public_agents =
            PublicAgents::new(store.load_registry()?, limits.registry_agents, journal.changed.clone());
        let newest_accepted_at = queued.last().map(|message| message.accepted_at);
        let retention_clock = RetentionClock::load(&store.get_database().lock(), newest_accepted_at)?;
        let mut router =
            Router::new(&limits, public_agents, journal.changed.clone(), refusals.clone(), &meter);
        router.restore_queue(queued, retention_clock.now());
        Ok(Self {
            router: Mutex::new(router),
            store,
            storage_error_log: LogRateLimiter::new("storage failures"),
            retention_clock,
            journal,
            refusals,
            login_permits: Arc::new(Semaphore::new(limits.pending_logins.min(Semaphore::MAX_PERMITS))),
            connections: TaskTracker::new(),
            stop: context.stop.clone(),
            limits,
        })
    }
}
