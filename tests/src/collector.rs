//! An OTLP collector that stores every export.

use std::{collections::BTreeMap, sync::Arc};

use opentelemetry_proto::tonic::{
    collector::{
        metrics::v1::{
            ExportMetricsServiceRequest, ExportMetricsServiceResponse,
            metrics_service_server::{MetricsService, MetricsServiceServer},
        },
        trace::v1::{
            ExportTraceServiceRequest, ExportTraceServiceResponse,
            trace_service_server::{TraceService, TraceServiceServer},
        },
    },
    common::v1::{KeyValue, any_value::Value},
    metrics::v1::{NumberDataPoint, metric::Data, number_data_point},
};
use parking_lot::Mutex;
use prost::Message;
use tokio::{net::TcpListener, task::JoinHandle};
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

use crate::{runtime::RUNTIME, wait::wait_for_value};

pub struct Collector {
    pub url: String,
    store: ExportStore,
    server: JoinHandle<()>,
}

/// IDs are hexadecimal. `parent` is empty for a root span.
#[derive(Clone, Debug)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub attributes: BTreeMap<String, String>,
}

impl Span {
    /// Returns an empty string if the span has no attribute `key`.
    pub fn get_attribute(&self, key: &str) -> &str {
        self.attributes.get(key).map_or("", String::as_str)
    }
}

#[derive(Clone, Default)]
struct ExportStore(Arc<Mutex<Exports>>);

#[derive(Default)]
struct Exports {
    spans: Vec<Span>,
    metrics: BTreeMap<String, f64>,
    bytes: Vec<u8>,
}

impl Collector {
    pub fn start() -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, store) = (format!("http://{}", listener.local_addr().unwrap()), ExportStore::default());
        let routes = Server::builder()
            .add_service(TraceServiceServer::new(store.clone()))
            .add_service(MetricsServiceServer::new(store.clone()));
        let server =
            RUNTIME.spawn(async { routes.serve_with_incoming(TcpIncoming::from(listener)).await.unwrap() });
        Self { url, store, server }
    }

    /// Returns the environment variables that make a stack export to this collector at short intervals.
    pub fn get_env(&self) -> Vec<(String, String)> {
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &*self.url),
            ("OTEL_BSP_SCHEDULE_DELAY", "20"),
            ("OTEL_METRIC_EXPORT_INTERVAL", "200"),
        ];
        variables.map(|(name, value)| (name.into(), value.into())).into()
    }

    pub fn get_spans(&self) -> Vec<Span> {
        self.store.0.lock().spans.clone()
    }

    /// Waits until trace `id` has a span for each of `names`, and contains the parent of each of its spans.
    #[track_caller]
    pub fn wait_for_trace(&self, id: &str, names: &[&str]) -> Vec<Span> {
        wait_for_value(&format!("a complete trace with {names:?}"), || {
            let trace: Vec<_> =
                self.store.0.lock().spans.iter().filter(|span| span.trace == id).cloned().collect();
            let has_parent =
                |span: &Span| span.parent.is_empty() || trace.iter().any(|other| other.id == span.parent);
            let has_names = names.iter().all(|name| trace.iter().any(|span| span.name == *name));
            (has_names && trace.iter().all(has_parent)).then_some(trace)
        })
    }

    /// Returns the latest value of `series`, such as `name` or `name{key=value,key=value}` with sorted keys.
    /// The value of a histogram is its count.
    pub fn get_metric(&self, series: &str) -> Option<f64> {
        self.store.0.lock().metrics.get(series).copied()
    }

    /// Returns the protobuf encoding of all exports as lossy UTF-8, for substring searches.
    pub fn get_raw_exports(&self) -> String {
        String::from_utf8_lossy(&self.store.0.lock().bytes).into()
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.server.abort();
        if std::thread::panicking() {
            self.get_spans().iter().take(60).for_each(|span| eprintln!("{span:?}"));
            eprintln!("{:#?}", self.store.0.lock().metrics);
        }
    }
}

#[tonic::async_trait]
impl TraceService for ExportStore {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let mut exports = self.0.lock();
        exports.bytes.extend(request.get_ref().encode_to_vec());
        for batch in request.into_inner().resource_spans {
            let resource = to_map(batch.resource.unwrap_or_default().attributes);
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            exports.spans.extend(spans.map(|span| Span {
                service: resource["service.name"].clone(),
                name: span.name,
                trace: const_hex::encode(span.trace_id),
                id: const_hex::encode(span.span_id),
                parent: const_hex::encode(span.parent_span_id),
                attributes: to_map(span.attributes),
            }));
        }
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for ExportStore {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        let mut exports = self.0.lock();
        exports.bytes.extend(request.get_ref().encode_to_vec());
        let scopes = request.into_inner().resource_metrics.into_iter().flat_map(|batch| batch.scope_metrics);
        for metric in scopes.flat_map(|scope| scope.metrics) {
            for (attributes, value) in extract_data_points(metric.data.unwrap()) {
                let labels: Vec<_> =
                    to_map(attributes).iter().map(|(key, value)| format!("{key}={value}")).collect();
                let labels =
                    if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
                exports.metrics.insert(format!("{}{labels}", metric.name), value);
            }
        }
        Ok(Response::new(Default::default()))
    }
}

fn extract_data_points(data: Data) -> Vec<(Vec<KeyValue>, f64)> {
    let convert_point = |point: NumberDataPoint| match point.value.unwrap() {
        number_data_point::Value::AsInt(value) => (point.attributes, value as f64),
        number_data_point::Value::AsDouble(value) => (point.attributes, value),
    };
    match data {
        Data::Gauge(gauge) => gauge.data_points.into_iter().map(convert_point).collect(),
        Data::Sum(sum) => sum.data_points.into_iter().map(convert_point).collect(),
        Data::Histogram(histogram) => {
            histogram.data_points.into_iter().map(|point| (point.attributes, point.count as f64)).collect()
        }
        _ => Vec::new(),
    }
}

fn to_map(attributes: Vec<KeyValue>) -> BTreeMap<String, String> {
    let format_value = |value| match value {
        Some(Value::StringValue(text)) => text,
        Some(Value::IntValue(number)) => number.to_string(),
        Some(Value::BoolValue(flag)) => flag.to_string(),
        other => format!("{other:?}"),
    };
    attributes
        .into_iter()
        .map(|pair| (pair.key, format_value(pair.value.and_then(|any| any.value))))
        .collect()
}
