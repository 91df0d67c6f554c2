//! The metric and the log line of each refusal.

use std::fmt::Display;

use doorkeep_telemetry::{KeyValue, LogRateLimiter};
use opentelemetry::metrics::{Counter, Meter};

use crate::wire::Refusal;

#[derive(Clone)]
pub struct RefusalRecorder {
    counter: Counter<u64>,
    log_limiter: LogRateLimiter,
}

impl RefusalRecorder {
    pub fn new(meter: &Meter) -> Self {
        let counter = meter.u64_counter("doorkeep.relay.refusals");
        let counter = counter.with_description("Connections, frames and messages that were refused");
        Self { counter: counter.build(), log_limiter: LogRateLimiter::new("refusals") }
    }

    /// `client` is logged, so it must be an authenticated fingerprint or an IP address, never a peer's text.
    pub fn record_refusal(&self, refusal: Refusal, client: impl Display) {
        let reason: &'static str = refusal.into();
        self.counter.add(1, &[KeyValue::new("reason", reason)]);
        if self.log_limiter.try_acquire() {
            tracing::warn!(%reason, %client, "refused");
        }
    }
}
