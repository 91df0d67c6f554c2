//! Ingress is ready while it can receive a message, get a verdict on it and store it.

use tokio::sync::watch;

use crate::transport::threadline::ConnectionState;

pub struct ReadinessInputs {
    pub connection_state: watch::Receiver<ConnectionState>,
    pub is_trust_connected: watch::Receiver<bool>,
    pub is_judging_failing: watch::Receiver<bool>,
    pub storage_error: watch::Receiver<Option<String>>,
}

impl ReadinessInputs {
    /// Keeps `is_ready` up to date. It sets it to false and returns when the source of an input has stopped.
    pub async fn publish_readiness(mut self, is_ready: watch::Sender<bool>) {
        loop {
            is_ready.send_replace(
                *self.connection_state.borrow() == ConnectionState::Connected
                    && *self.is_trust_connected.borrow()
                    && !*self.is_judging_failing.borrow()
                    && self.storage_error.borrow().is_none(),
            );
            let change = tokio::select! {
                change = self.connection_state.changed() => change,
                change = self.is_trust_connected.changed() => change,
                change = self.is_judging_failing.changed() => change,
                change = self.storage_error.changed() => change,
            };
            if change.is_err() {
                is_ready.send_replace(false);
                return;
            }
        }
    }
}
