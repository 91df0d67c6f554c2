//! The logs, spans and metrics of verdicts.

use std::{sync::Arc, time::SystemTime};

use doorkeep_policy::{Outcome, Reason, SlidingWindow};
use doorkeep_telemetry::{CompletedSpan, KeyValue, LogRateLimiter, SpanKind, Telemetry, Trace};
use foldhash::HashMap;
use opentelemetry::metrics::Counter;

use crate::model::verdict::{Verdict, VerdictRequest};

const SAMPLING_PERIOD_SECONDS: i64 = 10;
const MAX_PEER_TRACES_PER_PERIOD: u64 = 3000;
const MAX_STRANGER_TRACES_PER_PERIOD: u64 = 500;

pub struct VerdictTelemetry {
    telemetry: Arc<Telemetry>,
    verdict_counter: Counter<u64>,
    peer_limiter: TelemetryRateLimiter,
    /// Separate from `peer_limiter`, so that a flood cannot suppress the telemetry of granted peers.
    stranger_limiter: TelemetryRateLimiter,
}

/// Limits the log lines and traces of one class of senders.
struct TelemetryRateLimiter {
    log_lines: LogRateLimiter,
    traces: SlidingWindow<SAMPLING_PERIOD_SECONDS>,
    max_trace_count: u64,
}

impl TelemetryRateLimiter {
    fn new(subject: &'static str, max_trace_count: u64) -> Self {
        Self { log_lines: LogRateLimiter::new(subject), traces: SlidingWindow::default(), max_trace_count }
    }
}

impl VerdictTelemetry {
    pub fn new(telemetry: Arc<Telemetry>) -> Self {
        let meter = telemetry.meter();
        Self {
            verdict_counter: meter
                .u64_counter("doorkeep.verdicts")
                .with_description("Verdicts by outcome and reason")
                .build(),
            telemetry,
            peer_limiter: TelemetryRateLimiter::new("refusals of granted peers", MAX_PEER_TRACES_PER_PERIOD),
            stranger_limiter: TelemetryRateLimiter::new(
                "refusals of strangers",
                MAX_STRANGER_TRACES_PER_PERIOD,
            ),
        }
    }

    /// Sets `is_traced` in each verdict whose trace is sampled.
    pub fn report_batch(&mut self, requests: &[VerdictRequest], verdicts: &mut [Verdict], start: SystemTime) {
        let (end, now) = (SystemTime::now(), doorkeep_system::clock::now());
        let mut counts = HashMap::<(Outcome, Option<Reason>), u64>::default();
        for (request, verdict) in requests.iter().zip(verdicts) {
            *counts.entry((verdict.outcome, verdict.reason)).or_default() += 1;
            let limiter =
                if verdict.is_from_stranger() { &mut self.stranger_limiter } else { &mut self.peer_limiter };
            if let Some(reason) = verdict.reason
                && verdict.should_count(request.route)
                && limiter.log_lines.try_acquire()
            {
                log_refusal(request, verdict, reason);
            }
            if self.telemetry.exports_traces()
                && limiter.traces.count(now) < limiter.max_trace_count
                && let Ok(mut trace) = request.traceparent.parse::<Trace>()
                && self.telemetry.would_sample(trace)
            {
                limiter.traces.add(now);
                (trace.sampled, verdict.is_traced) = (true, true);
                let attributes = build_span_attributes(request, verdict);
                let span = CompletedSpan { name: "verdict", kind: SpanKind::Server, start, end, attributes };
                self.telemetry.record_child(trace, span);
            }
        }
        for ((outcome, reason), count) in counts {
            self.verdict_counter.add(count, &build_outcome_attributes(outcome, reason));
        }
    }
}

fn log_refusal(request: &VerdictRequest, verdict: &Verdict, reason: Reason) {
    tracing::info!(
        sender = request.sender.map_or_default(|sender| sender.to_string()),
        message_id = request.message_id.as_str(),
        operation = request.operation,
        route = %request.route,
        held_level = %verdict.held_level,
        %reason,
        trace_id = request.traceparent.parse().map(Trace::id).ok(),
        "{}",
        if verdict.outcome == Outcome::Refuse { "refused" } else { "would refuse" },
    );
}

fn build_outcome_attributes(outcome: Outcome, reason: Option<Reason>) -> Vec<KeyValue> {
    let reason = reason.map(|reason| KeyValue::new("doorkeep.reason", <&str>::from(reason)));
    [KeyValue::new("doorkeep.verdict", <&str>::from(outcome))].into_iter().chain(reason).collect()
}

fn build_span_attributes(request: &VerdictRequest, verdict: &Verdict) -> Vec<KeyValue> {
    let mut attributes = build_outcome_attributes(verdict.outcome, verdict.reason);
    attributes.extend([
        KeyValue::new("doorkeep.mode", <&str>::from(verdict.mode)),
        KeyValue::new("doorkeep.level", <&str>::from(verdict.level)),
        KeyValue::new("doorkeep.held_level", <&str>::from(verdict.held_level)),
        KeyValue::new("doorkeep.rule", <&str>::from(verdict.rule)),
        KeyValue::new("doorkeep.operation", request.operation.clone()),
        KeyValue::new("rpc.system.name", "grpc"),
        KeyValue::new("rpc.method", "doorkeep.trust.v1.TrustService/Judge"),
    ]);
    attributes
}
