//! The handle through which the service runs its queries.

use std::{path::Path, sync::Arc};

use backon::Retryable;
use doorkeep_store::{Database, open_database};
use doorkeep_telemetry::LogRateLimiter;
use rusqlite::{Connection, Result};
use tokio::sync::watch;

use super::migrations::MIGRATIONS;
use crate::retry::UNLIMITED_RETRIES;

#[derive(Clone)]
pub struct Store {
    database: Database,
    /// The last error of an operation that is being retried.
    retried_error: watch::Sender<Option<String>>,
    error_log: LogRateLimiter,
}

impl Store {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            database: Database::new(open_database(path, MIGRATIONS)?),
            retried_error: watch::Sender::default(),
            error_log: LogRateLimiter::new("database failures"),
        })
    }

    pub fn get_database(&self) -> &Database {
        &self.database
    }

    /// Runs `operation` on a blocking thread, for a caller that can report an error.
    pub async fn run_once<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&mut Connection) -> T + Send + 'static,
    ) -> T {
        self.database.write(operation).await
    }

    /// Runs `operation`, retrying every 500 ms until it succeeds, and publishes its error meanwhile. The
    /// pipeline's earlier stages then block on their queues, so nothing is acknowledged.
    pub async fn run_with_retry<T: Send + 'static>(
        &self,
        operation: impl Fn(&mut Connection) -> Result<T> + Send + Sync + 'static,
    ) -> T {
        let (operation, mut has_failed) = (Arc::new(operation), false);
        let run_attempt = || {
            let operation = operation.clone();
            self.run_once(move |db| operation(db))
        };
        let attempts = run_attempt.retry(UNLIMITED_RETRIES).notify(|error, _| {
            if !std::mem::replace(&mut has_failed, true) && self.error_log.try_acquire() {
                tracing::error!("the database failed; retrying: {error}");
            }
            self.retried_error.send_replace(Some(error.to_string()));
        });
        let output = attempts.await.expect("the number of retries is unlimited");
        if has_failed {
            self.retried_error.send_replace(None);
        }
        output
    }

    /// The value is `Some` while [`Self::run_with_retry`] is failing.
    pub fn watch_error(&self) -> watch::Receiver<Option<String>> {
        self.retried_error.subscribe()
    }
}
