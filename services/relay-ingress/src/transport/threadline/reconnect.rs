//! Logging in to the relay, and logging in again after a failure.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use doorkeep_threadline::{
    Identity,
    client::{self, Connector, LoginError, LoginMetadata},
};
use futures_util::FutureExt;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{
    connection::{ConnectionFailure, ConnectionState, OutgoingFrames, RelayConnection},
    frames::FrameHandler,
    socket::{CLOSE_TIMEOUT, CloseReason, run_socket},
};

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(15))
    .with_jitter()
    .without_max_times();
/// A connection that lasts this long resets the backoff.
const MIN_HEALTHY_UPTIME: Duration = Duration::from_secs(10);

pub struct Reconnector {
    pub connection: Arc<RelayConnection>,
    pub identity: Arc<Identity>,
    pub agent_name: String,
    pub tls_connector: Connector,
    pub frame_handler: FrameHandler,
    pub stop: CancellationToken,
}

impl Reconnector {
    /// Stays connected until `stop` is cancelled or another login takes over the identity. It returns only
    /// after `stop` is cancelled.
    pub async fn run_until_stopped(self, mut frames: OutgoingFrames) {
        let (connection, stop) = (&self.connection, &self.stop);
        let mut delays = BACKOFF.build();
        while stop.run_until_cancelled(connection.acquire_login()).await.is_some() && !stop.is_cancelled() {
            let started_at = Instant::now();
            match self.run_connection(&mut frames).await {
                CloseReason::Stopped => return,
                CloseReason::Failed(failure @ ConnectionFailure::Displaced) => {
                    tracing::error!("displaced: {failure}");
                    connection.replace_state(ConnectionState::Displaced);
                    return stop.cancelled().await;
                }
                CloseReason::Failed(failure) => {
                    let (cause, state) = (failure.to_string(), ConnectionState::Reconnecting(failure));
                    if connection.replace_state(state.clone()) != state {
                        tracing::warn!(url = connection.url, cause, "no connection to the relay; retrying");
                    }
                }
            }
            if started_at.elapsed() > MIN_HEALTHY_UPTIME {
                delays = BACKOFF.build();
            }
            stop.run_until_cancelled(sleep(delays.next().unwrap_or_default())).await;
        }
    }

    async fn run_connection(&self, frames: &mut OutgoingFrames) -> CloseReason {
        let connection = &self.connection;
        let metadata = LoginMetadata { name: &self.agent_name, is_listed: connection.is_listed };
        let login =
            client::log_in(&connection.url, &self.identity, metadata, Some(self.tls_connector.clone()));
        // The relay sends its offline queue at the login, so cancelling a login in progress loses messages.
        let socket = tokio::select! {
            result = login => match result {
                Ok(socket) => socket,
                Err(error) => return CloseReason::Failed(to_connection_failure(&error)),
            },
            () = self.stop.cancelled().then(|()| sleep(CLOSE_TIMEOUT)) => return CloseReason::Stopped,
        };
        tracing::info!(url = connection.url, "connected to the relay");
        connection.replace_state(ConnectionState::Connected);
        run_socket(socket, frames, &self.frame_handler, &self.stop, &connection.close_requested).await
    }
}

fn to_connection_failure(error: &LoginError) -> ConnectionFailure {
    let description = error.to_string();
    match error {
        LoginError::Socket(_) => ConnectionFailure::Socket { description },
        _ => ConnectionFailure::Login { description },
    }
}
