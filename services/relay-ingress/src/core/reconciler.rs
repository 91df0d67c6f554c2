//! Keeping the levels of peers' running sessions equal to what trust now says.

use std::{convert::Infallible, sync::Arc};

use backon::Retryable;
use futures_util::future::try_join_all;
use tokio::{sync::watch, time::sleep};

use super::{dispatch::DispatchControl, transport::Transport};
use crate::{
    clients::{Authorizer, ClientError, SessionService, TrustService},
    retry::{RETRY_INTERVAL, UNLIMITED_RETRIES},
};

pub struct Reconciler {
    pub trust: TrustService,
    pub authorizer: Authorizer,
    pub sessions: SessionService,
    pub dispatch: Arc<DispatchControl>,
    pub transport: Arc<dyn Transport>,
    /// True while trust's stream of changes is open.
    pub is_trust_connected: watch::Sender<bool>,
}

impl Reconciler {
    pub async fn run_forever(self) {
        let attempts = (|| self.watch_changes()).retry(UNLIMITED_RETRIES).notify(|error, _| {
            self.is_trust_connected.send_replace(false);
            tracing::debug!(cause = error.to_string(), "cannot watch trust's changes; retrying");
        });
        attempts.await.ok();
    }

    /// The stream starts with an item, so changes made while it was closed are reconciled too.
    async fn watch_changes(&self) -> Result<Infallible, ClientError> {
        let mut changes = self.trust.watch_changes().await?;
        self.is_trust_connected.send_replace(true);
        let mut needs_retry = false;
        loop {
            tokio::select! {
                biased;
                change = changes.wait_for_change() => {
                    change?;
                    self.transport.clear_trust_cache();
                }
                () = sleep(RETRY_INTERVAL), if needs_retry => {}
            }
            needs_retry = self.reconcile_around_pending_attempts().await.is_err();
        }
    }

    /// An attempt that got its permit just before the change may still start a session, hence the second pass.
    async fn reconcile_around_pending_attempts(&self) -> Result<(), ClientError> {
        self.reconcile_levels().await?;
        self.dispatch.wait_for_pending_attempts().await;
        self.reconcile_levels().await
    }

    async fn reconcile_levels(&self) -> Result<(), ClientError> {
        let threads = self.sessions.list_threads().await?;
        let verdicts = self.authorizer.recheck_threads(&threads).await?;
        let updates = threads.into_iter().zip(verdicts).map(|(thread, verdict)| {
            self.sessions.set_thread_level(thread.key, verdict.is_admitted().then(|| verdict.get_level()))
        });
        try_join_all(updates).await.map(drop)
    }
}
