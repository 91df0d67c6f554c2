//! Background tasks: flushing the statistics, announcing expired grants, and pruning.

use std::{sync::Arc, time::Duration};

use doorkeep_domain::{HOUR, MINUTE, Timestamp};
use doorkeep_system::clock;
use tokio::time::{sleep, timeout};

use crate::{
    engine::SharedEngine,
    error::Result,
    notifier::Notifier,
    statistics::SharedStatistics,
    store::{invites, profiles},
};

const FLUSH_DELAY: Duration = Duration::from_secs(1);
/// The system clock can be stepped while a timer sleeps.
const MAX_EXPIRY_WAIT: Duration = MINUTE;
const FIRST_PRUNE_DELAY: Duration = Duration::from_secs(10);
const PRUNE_INTERVAL: Duration = HOUR;

#[derive(Clone)]
pub struct Maintenance {
    engine: SharedEngine,
    statistics: SharedStatistics,
    notifier: Arc<Notifier>,
}

impl Maintenance {
    pub fn new(engine: SharedEngine, statistics: SharedStatistics, notifier: Arc<Notifier>) -> Self {
        Self { engine, statistics, notifier }
    }

    /// Charges are kept for `replay_window`: while a replayed message can reach a verdict, it must not be
    /// charged to its sender again.
    pub fn spawn_tasks(&self, replay_window: Duration) {
        tokio::spawn(self.clone().flush_on_request());
        tokio::spawn(self.clone().announce_expiries());
        tokio::spawn(self.clone().prune_periodically(replay_window));
    }

    pub fn flush_at_shutdown(&self) -> Result<()> {
        self.flush_statistics()?;
        Ok(self.statistics.lock().save_recent_verdicts(self.engine.lock().get_connection())?)
    }

    async fn flush_on_request(self) {
        loop {
            self.notifier.wait_for_flush_request().await;
            sleep(FLUSH_DELAY).await;
            if let Err(error) = self.flush_statistics() {
                tracing::error!("cannot save the counters and the pending list: {error}");
            }
        }
    }

    fn flush_statistics(&self) -> Result<()> {
        let mut engine = self.engine.lock();
        let now = engine.apply_clock_step()?;
        engine.save_clock()?;
        Ok(self.statistics.lock().flush_to(engine.get_connection(), now, engine.get_retention_time())?)
    }

    /// Each verdict checks the expiry itself. This notification is for sessions that are already running.
    async fn announce_expiries(self) {
        let mut changes = self.notifier.subscribe_to_changes();
        let mut announced_until = clock::now();
        loop {
            let next_expiry = self.find_next_expiry(announced_until).unwrap_or_else(|error| {
                tracing::error!("cannot find the next grant expiry: {error}");
                None
            });
            let now = clock::now();
            if next_expiry.is_some_and(|expiry| expiry <= now) {
                announced_until = now;
                self.notifier.notify_change();
                continue;
            }
            let wait = next_expiry.map_or(Duration::MAX, |expiry| expiry.duration_since(now));
            timeout(wait.min(MAX_EXPIRY_WAIT), changes.changed()).await.ok();
            announced_until = announced_until.min(clock::now());
        }
    }

    fn find_next_expiry(&self, after: Timestamp) -> Result<Option<Timestamp>> {
        let mut engine = self.engine.lock();
        engine.apply_clock_step()?;
        Ok(profiles::find_next_expiry(engine.get_connection(), after)?)
    }

    async fn prune_periodically(self, replay_window: Duration) {
        sleep(FIRST_PRUNE_DELAY).await;
        loop {
            // An idle service must save its clock too.
            self.notifier.request_flush();
            if let Err(error) = self.prune_invites() {
                tracing::error!("cannot prune old invites: {error}");
            }
            if let Err(error) = self.prune_charges(replay_window).await {
                tracing::error!("cannot prune old charges: {error}");
            }
            sleep(PRUNE_INTERVAL).await;
        }
    }

    fn prune_invites(&self) -> Result<()> {
        let mut engine = self.engine.lock();
        engine.apply_clock_step()?;
        Ok(invites::prune_expired(engine.get_connection(), engine.get_retention_time())?)
    }

    async fn prune_charges(&self, replay_window: Duration) -> Result<()> {
        let cutoff = {
            let mut engine = self.engine.lock();
            engine.apply_clock_step()?;
            engine.get_retention_time() - replay_window
        };
        let mut next_cursor = Some(0);
        while let Some(cursor) = next_cursor {
            tokio::task::yield_now().await;
            next_cursor = self.engine.lock().prune_charge_batch(cursor, cutoff)?;
        }
        Ok(())
    }
}
