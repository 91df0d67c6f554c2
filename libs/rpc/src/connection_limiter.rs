//! The limit on a port's connections. Callers without a token cannot evict one that has a token.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio_util::sync::CancellationToken;

/// A WebSocket releases its permit at the upgrade; the relay has its own limits for those.
const MAX_CONNECTIONS: usize = 512;
/// From the accept to the end of the first request's head, TLS handshake included.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// Oldest first.
#[derive(Default)]
pub struct ConnectionLimiter(Vec<Weak<ConnectionPermit>>);

/// One connection's share of the port. Its requests carry it among their extensions.
#[derive(Default)]
pub struct ConnectionPermit {
    has_request: AtomicBool,
    is_authenticated: AtomicBool,
    evicted: CancellationToken,
}

impl ConnectionLimiter {
    /// On a full port, the oldest connection without a valid token is evicted.
    pub fn try_acquire(&mut self) -> Option<Arc<ConnectionPermit>> {
        if self.0.len() >= MAX_CONNECTIONS {
            self.0.retain(|permit| permit.strong_count() > 0);
        }
        if self.0.len() >= MAX_CONNECTIONS {
            let is_authenticated = |permit: &Weak<ConnectionPermit>| {
                permit.upgrade().is_some_and(|it| it.is_authenticated.load(Relaxed))
            };
            let oldest = self.0.iter().position(|permit| !is_authenticated(permit))?;
            if let Some(permit) = self.0.remove(oldest).upgrade() {
                permit.evicted.cancel();
            }
        }
        let permit = Arc::default();
        self.0.push(Arc::downgrade(&permit));
        Some(permit)
    }
}

impl ConnectionPermit {
    pub fn record_request(&self) {
        self.has_request.store(true, Relaxed);
    }

    /// Resolves when the connection is to be closed.
    pub async fn wait_for_eviction(&self) {
        let is_evicted = tokio::time::timeout(FIRST_REQUEST_TIMEOUT, self.evicted.cancelled()).await.is_ok();
        if !is_evicted && self.has_request.load(Relaxed) {
            self.evicted.cancelled().await;
        }
    }
}

/// The request's connection keeps its permit when the port is full.
pub fn mark_authenticated<Body>(request: &http::Request<Body>) {
    if let Some(permit) = request.extensions().get::<Arc<ConnectionPermit>>() {
        permit.is_authenticated.store(true, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn authenticated_connections_are_never_evicted() {
        let mut limiter = ConnectionLimiter::default();
        let mut permits: Vec<_> = (0..MAX_CONNECTIONS).filter_map(|_| limiter.try_acquire()).collect();
        permits.iter().for_each(|permit| permit.is_authenticated.store(true, Relaxed));
        assert!(limiter.try_acquire().is_none());
        permits.pop();
        assert!(limiter.try_acquire().is_some());
        assert!(permits.iter().all(|permit| !permit.evicted.is_cancelled()));
    }
}
