//! A span context, small enough to travel with every message and to be stored with it.

use std::{cell::Cell, fmt, str::FromStr};

use opentelemetry::{
    Context, SpanId, TraceFlags, TraceId,
    trace::{SpanContext, TraceContextExt, TraceState},
};
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// Asks the callee to continue the trace under a non-recording span too.
pub const NON_RECORDING_HEADER: &str = "doorkeep-stand-in";
const NON_RECORDING_SPAN_NAME: &str = "stand-in";

pub fn is_in_non_recording_span() -> bool {
    Span::current().metadata().is_some_and(|span| span.name() == NON_RECORDING_SPAN_NAME)
}

/// Its text form is a W3C `traceparent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    pub(super) id: TraceId,
    pub(super) span: SpanId,
    pub sampled: bool,
}

impl Trace {
    /// The root of a new trace, unsampled until someone decides otherwise.
    pub fn generate() -> Self {
        Self { id: rand::random::<u128>().into(), span: rand::random::<u64>().into(), sampled: false }
    }

    pub fn current() -> Option<Self> {
        let context = Span::current().context();
        let span = context.span().span_context().clone();
        span.is_valid().then(|| Self {
            id: span.trace_id(),
            span: span.span_id(),
            sampled: span.is_sampled(),
        })
    }

    pub fn current_id() -> Option<String> {
        Self::current().map(Self::id)
    }

    /// The trace id as 32 hex digits.
    pub fn id(self) -> String {
        const_hex::encode(self.id.to_bytes())
    }

    /// Makes a span that has not been entered yet a child of this context.
    pub fn set_as_parent_of(self, span: Span) -> Span {
        span.set_parent(self.to_otel_context()).ok();
        span
    }

    /// A span that has this context's ids and is never exported, nor are the calls made within it.
    /// Polling under it adds nothing to the trace but the work that it finally causes.
    pub fn create_non_recording_span(self) -> Span {
        let span = self.set_as_parent_of(tracing::info_span!(NON_RECORDING_SPAN_NAME));
        with_ids(self, || drop(span.context()));
        span
    }

    pub(super) fn to_otel_context(self) -> Context {
        let flags = TraceFlags::default().with_sampled(self.sampled);
        Context::new().with_remote_span_context(SpanContext::new(
            self.id,
            self.span,
            flags,
            true,
            TraceState::NONE,
        ))
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (mut id, mut span) = (const_hex::Buffer::<16>::new(), const_hex::Buffer::<8>::new());
        let (id, span) = (id.format(&self.id.to_bytes()), span.format(&self.span.to_bytes()));
        f.write_str(&["00-", id, "-", span, if self.sampled { "-01" } else { "-00" }].concat())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("not a W3C traceparent")]
pub struct InvalidTraceparent;

impl FromStr for Trace {
    type Err = InvalidTraceparent;

    fn from_str(traceparent: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let mut parts = traceparent.strip_prefix("00-")?.split('-');
            let id = TraceId::from_bytes(const_hex::decode_to_array(parts.next()?).ok()?);
            let span = SpanId::from_bytes(const_hex::decode_to_array(parts.next()?).ok()?);
            let [flags] = const_hex::decode_to_array(parts.next()?).ok()?;
            Some(Self { id, span, sampled: TraceFlags::new(flags).is_sampled() })
        };
        parse().ok_or(InvalidTraceparent)
    }
}

thread_local! {
    /// The SDK takes a span's ids from its generator alone, so this is how a caller chooses them.
    static CHOSEN_IDS: Cell<Option<Trace>> = const { Cell::new(None) };
}

pub(crate) fn with_ids(ids: Trace, start_span: impl FnOnce()) {
    CHOSEN_IDS.set(Some(ids));
    start_span();
    CHOSEN_IDS.set(None);
}

#[derive(Debug)]
pub(crate) struct ChosenIdGenerator;

impl IdGenerator for ChosenIdGenerator {
    fn new_trace_id(&self) -> TraceId {
        CHOSEN_IDS.get().map_or_else(|| RandomIdGenerator::default().new_trace_id(), |trace| trace.id)
    }

    fn new_span_id(&self) -> SpanId {
        CHOSEN_IDS.get().map_or_else(|| RandomIdGenerator::default().new_span_id(), |trace| trace.span)
    }
}
