//! The path of a batch of messages: the engine judges it, and the statistics record the verdicts.

use std::{mem, sync::Arc, time::SystemTime};

use tokio::sync::watch;

use crate::{
    engine::SharedEngine,
    error::{Result, TrustError},
    model::verdict::{Verdict, VerdictRequest},
    notifier::Notifier,
    statistics::SharedStatistics,
};

pub struct VerdictPipeline {
    engine: SharedEngine,
    statistics: SharedStatistics,
    notifier: Arc<Notifier>,
    /// False if the latest batch failed with a database error.
    readiness: watch::Sender<bool>,
}

impl VerdictPipeline {
    pub fn new(engine: SharedEngine, statistics: SharedStatistics, notifier: Arc<Notifier>) -> Self {
        Self { engine, statistics, notifier, readiness: watch::Sender::new(true) }
    }

    pub fn subscribe_to_readiness(&self) -> watch::Receiver<bool> {
        self.readiness.subscribe()
    }

    pub fn judge_batch(&self, requests: Vec<VerdictRequest>) -> Result<Vec<Verdict>> {
        let start_time = SystemTime::now();
        self.notifier.request_flush();
        let result = self.engine.lock().judge_batch(&requests);
        let is_ready = !matches!(result, Err(TrustError::Storage(_)));
        self.readiness.send_if_modified(|was_ready| mem::replace(was_ready, is_ready) != is_ready);

        let mut statistics = self.statistics.lock();
        if !is_ready {
            statistics.record_lookup_error();
        }
        let mut batch = result?;
        statistics.record_batch(requests, &mut batch, start_time);
        Ok(batch.verdicts)
    }
}
