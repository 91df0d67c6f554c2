//! Logs, traces and metrics, set by `RUST_LOG`, `DOORKEEP_LOG_FORMAT` and the `OTEL_*` variables.
//!
//! Unbatched work is traced with live `tracing` spans. Messages are judged in batches,
//! and whether one is sampled depends on its verdict, so those spans are recorded after the fact.

mod export;
mod log_rate_limiter;
mod trace;

use std::{
    env,
    io::IsTerminal,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context as _, Result};
pub use log_rate_limiter::LogRateLimiter;
use opentelemetry::{
    Context,
    metrics::{Meter, MeterProvider},
    trace::{Span, Tracer, TracerProvider},
};
pub use opentelemetry::{KeyValue, trace::SpanKind};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::{
    Resource,
    metrics::SdkMeterProvider,
    trace::{
        BatchConfigBuilder, BatchSpanProcessor, SamplingDecision, SdkTracer, SdkTracerProvider, ShouldSample,
    },
};
use tonic::transport::ClientTlsConfig;
pub use trace::Trace;
pub use trace::{NON_RECORDING_HEADER, is_in_non_recording_span};
use tracing::{Dispatch, Level};
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::{FilterExt, LevelFilter, Targets},
    layer::SubscriberExt,
};

use crate::trace::{ChosenIdGenerator, with_ids};

/// Holds the largest burst that sampling lets through, while the exporter catches up.
const EXPORT_QUEUE_SPANS: usize = 16_384;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Telemetry {
    traces: SdkTracerProvider,
    metrics: SdkMeterProvider,
    tracer: SdkTracer,
    /// Absent when no collector is set.
    sampler: Option<Box<dyn ShouldSample>>,
}

/// A span whose work is already done.
pub struct CompletedSpan {
    pub name: &'static str,
    pub kind: SpanKind,
    pub start: SystemTime,
    pub end: SystemTime,
    pub attributes: Vec<KeyValue>,
}

impl Telemetry {
    /// Must be called within the service's runtime, which carries the exporters' connections.
    pub fn start(service_name: &'static str) -> Result<(Arc<Self>, Dispatch)> {
        let resource = Resource::builder()
            .with_service_name(service_name)
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
            .build();

        let mut traces = SdkTracerProvider::builder()
            .with_resource(resource.clone())
            .with_id_generator(ChosenIdGenerator)
            .with_sampler(export::create_sampler());
        let (failure, failures) = tokio::sync::watch::channel(None);
        let trace_collector = get_collector_url("TRACES");
        if let Some(url) = &trace_collector {
            let exporter = configure_tls(SpanExporter::builder().with_tonic(), url).build();
            let exporter = exporter.context("cannot use the OTEL_EXPORTER_OTLP_* variables")?;
            let mut batches = BatchConfigBuilder::default();
            if env::var_os("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
                batches = batches.with_max_queue_size(EXPORT_QUEUE_SPANS);
            }
            let processor = BatchSpanProcessor::builder(export::MonitoredExporter { exporter, failure })
                .with_batch_config(batches.build());
            traces = traces.with_span_processor(export::RecordingSpanFilter(processor.build()));
        }
        let mut metrics = SdkMeterProvider::builder().with_resource(resource);
        if let Some(url) = get_collector_url("METRICS") {
            let exporter = configure_tls(MetricExporter::builder().with_tonic(), &url).build();
            metrics = metrics
                .with_periodic_exporter(exporter.context("cannot use the OTEL_EXPORTER_OTLP_* variables")?);
        }

        let traces = traces.build();
        let tracer = traces.tracer("doorkeep");
        let subscriber = build_subscriber(tracer.clone())?;
        export::log_outages(failures, subscriber.clone());
        let sampler = trace_collector.map(|_| export::create_sampler());
        Ok((Arc::new(Self { traces, metrics: metrics.build(), tracer, sampler }), subscriber))
    }

    pub fn meter(&self) -> Meter {
        self.metrics.meter("doorkeep")
    }

    /// Exports a gauge that is read whenever metrics are collected.
    pub fn register_gauge(
        &self,
        name: &'static str,
        description: &'static str,
        read: impl Fn() -> Option<u64> + Send + Sync + 'static,
    ) {
        let meter = self.meter();
        let gauge = meter.u64_observable_gauge(name).with_description(description);
        gauge
            .with_callback(move |observer| read().into_iter().for_each(|value| observer.observe(value, &[])))
            .build();
    }

    pub fn exports_traces(&self) -> bool {
        self.sampler.is_some()
    }

    /// Whether there is a collector, and `OTEL_TRACES_SAMPLER` would keep this trace.
    pub fn would_sample(&self, trace: Trace) -> bool {
        self.sampler.as_ref().is_some_and(|sampler| {
            let result = sampler.should_sample(None, trace.id, "", &SpanKind::Consumer, &[], &[]);
            result.decision == SamplingDecision::RecordAndSample
        })
    }

    /// Records the root span of `trace`, under the ids that its children already name.
    pub fn record_root(&self, trace: Trace, span: CompletedSpan) {
        with_ids(trace, || self.record_in(&Context::new(), span));
    }

    pub fn record_child(&self, parent: Trace, span: CompletedSpan) {
        self.record_in(&parent.to_otel_context(), span);
    }

    fn record_in(&self, parent: &Context, span: CompletedSpan) {
        let builder = self.tracer.span_builder(span.name).with_kind(span.kind).with_start_time(span.start);
        let builder = builder.with_attributes(span.attributes);
        self.tracer.build_with_context(builder, parent).end_with_timestamp(span.end);
    }

    /// Exports what is queued, unless the collector is too slow to wait for.
    pub async fn flush(self: Arc<Self>) {
        let (done, flushed) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            self.traces.shutdown().ok();
            self.metrics.shutdown().ok();
            done.send(()).ok();
        });
        tokio::time::timeout(FLUSH_TIMEOUT, flushed).await.ok();
    }
}

/// The collector for `TRACES` or `METRICS`. Nothing is exported unless one is named.
pub fn get_collector_url(signal: &str) -> Option<String> {
    let get_variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    let is_set_to =
        |name: &str, value: &str| get_variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    let url = get_variable(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"))
        .or_else(|| get_variable("OTEL_EXPORTER_OTLP_ENDPOINT"));
    url.filter(|_| {
        !is_set_to("OTEL_SDK_DISABLED", "true") && !is_set_to(&format!("OTEL_{signal}_EXPORTER"), "none")
    })
}

fn configure_tls<Builder: WithTonicConfig>(builder: Builder, url: &str) -> Builder {
    if url.starts_with("https:") {
        builder.with_tls_config(ClientTlsConfig::new().with_native_roots())
    } else {
        builder
    }
}

fn build_subscriber(tracer: SdkTracer) -> Result<Dispatch> {
    let requested = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env();
    // Below `info`, libraries print frames and headers, which hold message text and tokens.
    let safe = Targets::new().with_default(Level::INFO).with_target("doorkeep", Level::TRACE);
    // Reporting a failed write would panic once the terminal is closed, in the middle of the shutdown.
    let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let logs = match env::var("DOORKEEP_LOG_FORMAT").as_deref() {
        Ok("json") => logs.json().flatten_event(true).with_span_list(false).boxed(),
        Ok("text" | "") | Err(_) => {
            logs.with_ansi(std::io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none()).boxed()
        }
        Ok(other) => anyhow::bail!("DOORKEEP_LOG_FORMAT is `text` or `json`, not `{other}`"),
    };
    // A log line names its own trace, so it needs nothing from the spans around it.
    let events_only = tracing_subscriber::filter::filter_fn(|metadata| metadata.is_event());
    let logs = logs.with_filter(requested.context("cannot use RUST_LOG")?.and(safe).and(events_only));

    let spans = tracing_opentelemetry::layer()
        .with_tracer(tracer)
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false)
        .with_filter(Targets::new().with_target("doorkeep", Level::INFO));
    Ok(Dispatch::new(tracing_subscriber::registry().with(logs).with(spans)))
}
