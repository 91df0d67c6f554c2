//! Serializing the operator's changes, and interleaving large ones with verdicts.
//!
//! A [`Plan`] is validated completely before it is applied. One that exceeds a batch is stored first, so after
//! a crash it is finished before the next verdict, and after an error before the next change.

use std::sync::Arc;

use doorkeep_domain::Timestamp;
use doorkeep_policy::Mode;
use doorkeep_telemetry::Trace;
use rusqlite::Connection;
use tokio::{
    sync::{Mutex, MutexGuard},
    task::yield_now,
};

use crate::{
    admin::plan_batch,
    engine::{SharedEngine, VerdictEngine},
    error::{Result, TrustError},
    model::{audit::AuditContext, plan::Plan},
    notifier::Notifier,
    statistics::{SharedStatistics, Statistics},
    store::state,
    validation::check_reason,
};

/// The number of peers that are processed between two yields to the verdicts.
pub const BATCH_SIZE: usize = 500;
/// An automatic checkpoint would copy a much larger WAL at once, while verdicts wait.
const CHECKPOINT_INTERVAL: usize = 10 * BATCH_SIZE;

pub struct Admin {
    engine: SharedEngine,
    statistics: SharedStatistics,
    notifier: Arc<Notifier>,
    write_lock: Mutex<()>,
}

impl Admin {
    pub fn new(engine: SharedEngine, statistics: SharedStatistics, notifier: Arc<Notifier>) -> Self {
        Self { engine, statistics, notifier, write_lock: Mutex::default() }
    }

    /// Takes the exclusive right to change profiles other than by traffic, and finishes any stored plan.
    pub async fn lock_admin_writes(&self) -> Result<MutexGuard<'_, ()>> {
        let guard = self.write_lock.lock().await;
        let unfinished = state::load_unfinished_plan(self.engine.lock().get_connection())?;
        if let Some((plan, next_index)) = unfinished {
            self.apply_batches(&plan, next_index).await?;
        }
        Ok(guard)
    }

    /// Returns the previous mode.
    pub async fn set_mode(&self, mode: Mode, reason: &str) -> Result<Mode> {
        check_reason(reason)?;
        let _write_guard = self.lock_admin_writes().await?;
        let previous_mode = self.run_step(|engine, _, now| {
            engine.set_mode(mode, AuditContext::for_operator("mode", now).with_reason(reason))
        })?;
        self.notify_change();
        tracing::info!(%mode, trace_id = Trace::current_id(), "the mode was set");
        Ok(previous_mode)
    }

    pub(super) fn notify_change(&self) {
        self.notifier.notify_change();
    }

    /// Applies any clock step, and calls `step` with the current time. Verdicts wait until it returns.
    pub(super) fn run_step<T>(
        &self,
        step: impl FnOnce(&mut VerdictEngine, &mut Statistics, Timestamp) -> Result<T>,
    ) -> Result<T> {
        let mut engine = self.engine.lock();
        let now = engine.apply_clock_step()?;
        step(&mut engine, &mut self.statistics.lock(), now)
    }

    /// Runs `change` as one step and one transaction, which is on disk when this returns.
    pub(super) fn run_durable_transaction<T>(
        &self,
        change: impl FnOnce(&Connection, Timestamp) -> Result<T>,
    ) -> Result<T> {
        self.run_step(|engine, _, now| engine.get_store().run_durable_transaction(|db| change(db, now)))
    }

    /// Calls `visit` for each item, in one read transaction for each batch.
    pub(super) async fn visit_in_batches<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        mut visit: impl FnMut(&Connection, &Statistics, T) -> Result<()>,
    ) -> Result<()> {
        let mut items = items.into_iter().peekable();
        while items.peek().is_some() {
            self.run_step(|engine, statistics, _| {
                let mut batch = items.by_ref().take(BATCH_SIZE);
                engine
                    .get_store()
                    .run_transaction(|db| batch.try_for_each(|item| visit(db, statistics, item)))
            })?;
            yield_now().await;
        }
        Ok(())
    }

    /// Returns the number of profiles written.
    ///
    /// The caller must hold the guard of [`Self::lock_admin_writes`], and must not be cancelled.
    pub(super) async fn execute_plan(&self, plan: &Plan) -> Result<u64> {
        if plan.get_peer_count() <= BATCH_SIZE {
            return self.apply_batches(plan, 0).await;
        }
        self.run_durable_transaction(|db, _| Ok(state::save_unfinished_plan(db, plan)?))?;
        self.apply_batches(plan, 0)
            .await
            .map_err(|cause| TrustError::ChangeUnfinished { cause: cause.into() })
    }

    async fn apply_batches(&self, plan: &Plan, start_index: usize) -> Result<u64> {
        let result = self.write_batches(plan, start_index).await;
        // After an error too, since the earlier batches are committed.
        self.notify_change();
        result
    }

    async fn write_batches(&self, plan: &Plan, start_index: usize) -> Result<u64> {
        let (peer_count, mut written_count) = (plan.get_peer_count(), 0);
        for start in (start_index..peer_count).step_by(BATCH_SIZE) {
            let end = peer_count.min(start + BATCH_SIZE);
            written_count += self.run_step(|engine, statistics, _| {
                plan_batch::apply_batch(engine, statistics, plan, start..end)
            })?;
            yield_now().await;
            if end < peer_count && end.is_multiple_of(CHECKPOINT_INTERVAL) {
                self.engine.lock().get_store().checkpoint_wal()?;
                yield_now().await;
            }
        }
        Ok(written_count)
    }
}
