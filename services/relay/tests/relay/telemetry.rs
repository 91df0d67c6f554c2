//! Health, logs and metrics.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::mpsc::{Sender, channel},
};

use opentelemetry_proto::tonic::{
    collector::metrics::v1::{
        ExportMetricsServiceRequest, ExportMetricsServiceResponse,
        metrics_service_server::{MetricsService, MetricsServiceServer},
    },
    common::v1::any_value::Value::StringValue,
    metrics::v1::{Metric, metric::Data, number_data_point::Value::AsInt},
};
use serde_json::json;
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

use crate::{
    client::{DEFAULT_TIMEOUT, generate_keys},
    process::Relay,
};

#[test]
fn health_needs_no_token() {
    let relay = Relay::start("");
    let (mut stream, mut response) = (TcpStream::connect(relay.address).unwrap(), String::new());
    stream.write_all(b"GET /health HTTP/1.1\r\nHost: relay\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 200") && response.ends_with(r#"{"status":"ok"}"#), "{response}");
}

struct Collector(Sender<Metric>);

#[tonic::async_trait]
impl MetricsService for Collector {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        let scopes =
            request.into_inner().resource_metrics.into_iter().flat_map(|resource| resource.scope_metrics);
        scopes.flat_map(|scope| scope.metrics).for_each(|metric| drop(self.0.send(metric)));
        Ok(Response::new(ExportMetricsServiceResponse::default()))
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn refusals_are_all_counted_and_their_logs_are_rate_limited_without_peer_text() {
    let (incoming, (exported, metrics)) = (TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap(), channel());
    let url = format!("http://{}", incoming.local_addr().unwrap());
    tokio::spawn(
        Server::builder().serve_with_incoming(MetricsServiceServer::new(Collector(exported)), incoming),
    );
    let env = [("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", url.as_str()), ("RUST_LOG", "trace")];
    let (mut relay, [alice, bob]) = (Relay::start_with_env("", &env), generate_keys());

    let mut client = relay.log_in(&alice);
    assert_eq!(client.send_and_read_ack(&bob.build_message(&alice, "SECRET")), "Sender fingerprint mismatch");
    for _ in 0..150 {
        client.send_frame(&json!({"type": "SECRET"}));
        client.expect_frame("error");
    }
    client.log_out();
    relay.send_sigterm();
    let log = relay.wait_for_exit();
    assert!(!log.contains("SECRET") && log.contains("count=51"), "{log}");
    assert_eq!(log.matches(&format!("refused reason=invalid_frame client={}", alice.id)).count(), 99);

    let mut metrics = std::iter::repeat_with(|| metrics.recv_timeout(DEFAULT_TIMEOUT).unwrap());
    let refusals = metrics.find(|metric| metric.name == "doorkeep.relay.refusals").unwrap();
    let Some(Data::Sum(sum)) = refusals.data else { panic!("not a counter") };
    for (reason, count) in [("invalid_frame", 150), ("sender_mismatch", 1)] {
        let reason = Some(StringValue(reason.into()));
        let point =
            sum.data_points.iter().find(|point| point.attributes[0].value.as_ref().unwrap().value == reason);
        assert_eq!(point.unwrap().value, Some(AsInt(count)));
    }
}
