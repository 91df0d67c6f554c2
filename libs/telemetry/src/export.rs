//! Which spans reach the collector, and logging export failures.

use std::time::Duration;

use opentelemetry::{
    Context, KeyValue, TraceId,
    trace::{Link, SpanKind},
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{
        BatchSpanProcessor, Config, Sampler, SamplingResult, ShouldSample, Span, SpanData, SpanExporter,
        SpanProcessor,
    },
};
use tokio::sync::watch;
use tracing::instrument::WithSubscriber;

/// `OTEL_TRACES_SAMPLER` decides on roots only. A span always follows its parent, so that no
/// sampler can leave half a trace, or undo the sampling of a flood.
pub fn create_sampler() -> Box<dyn ShouldSample> {
    Box::new(Sampler::ParentBased(Box::new(RootSampler(Config::default().sampler))))
}

/// Only a message or a call starts a trace. Work that a service does by itself does not.
#[derive(Clone, Debug)]
struct RootSampler(Box<dyn ShouldSample>);

impl ShouldSample for RootSampler {
    fn should_sample(
        &self,
        parent: Option<&Context>,
        trace: TraceId,
        name: &str,
        kind: &SpanKind,
        attributes: &[KeyValue],
        links: &[Link],
    ) -> SamplingResult {
        let is_entry = matches!(kind, SpanKind::Consumer | SpanKind::Server);
        let sampler = if is_entry { &*self.0 } else { &Sampler::AlwaysOff };
        sampler.should_sample(parent, trace, name, kind, attributes, links)
    }
}

/// Drops the spans of [`crate::Trace::create_non_recording_span`].
#[derive(Debug)]
pub struct RecordingSpanFilter(pub BatchSpanProcessor);

impl SpanProcessor for RecordingSpanFilter {
    fn on_start(&self, span: &mut Span, context: &Context) {
        self.0.on_start(span, context);
    }

    fn on_end(&self, span: SpanData) {
        if span.span_context.span_id() != span.parent_span_id {
            self.0.on_end(span);
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}

/// An exporter that reports whether its last export failed. The SDK would drop spans silently.
#[derive(Debug)]
pub struct MonitoredExporter<Exporter> {
    pub exporter: Exporter,
    pub failure: watch::Sender<Option<String>>,
}

impl<Exporter: SpanExporter> SpanExporter for MonitoredExporter<Exporter> {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.exporter.export(batch).await;
        if outcome.is_err() != self.failure.borrow().is_some() {
            self.failure.send_replace(outcome.as_ref().err().map(ToString::to_string));
        }
        outcome
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.exporter.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

/// Logs one line when exports start to fail, and one when they work again.
pub fn log_outages(mut failure: watch::Receiver<Option<String>>, subscriber: tracing::Dispatch) {
    let log_changes = async move {
        while failure.changed().await.is_ok() {
            match failure.borrow_and_update().as_deref() {
                Some(cause) => {
                    tracing::warn!(cause, "cannot export traces; check OTEL_EXPORTER_OTLP_ENDPOINT")
                }
                None => tracing::info!("trace export has recovered"),
            }
        }
    };
    tokio::spawn(log_changes.with_subscriber(subscriber));
}
