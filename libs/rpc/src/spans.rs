//! The span of one incoming call, after OpenTelemetry's RPC and HTTP conventions.

use axum::{extract::Request, response::Response};
use tonic::Code;
use tracing::{Span, field::Empty, info_span};

use doorkeep_telemetry::{NON_RECORDING_HEADER, Trace};

use crate::routes::{Role, RouteSpec};

/// A call continues its caller's trace, or starts one if its route says so.
pub fn create_server_span(request: &Request, is_grpc: bool, route: RouteSpec, role: Role) -> Span {
    let traceparent = request.headers().get("traceparent").and_then(|value| value.to_str().ok());
    let parent = traceparent.and_then(|text| text.parse::<Trace>().ok());
    let (method, path) = (request.method().as_str(), request.uri().path());
    match (role, parent) {
        // Whoever has no token cannot write to the collector.
        (Role::Anonymous, _) => return Span::none(),
        (_, Some(parent)) if request.headers().contains_key(NON_RECORDING_HEADER) => {
            return parent.create_non_recording_span();
        }
        // Ingress calls once for many messages, each of which has a trace of its own.
        (Role::Ingress, None) => return Span::none(),
        (_, None) if !route.starts_trace => return Span::none(),
        _ => {}
    }
    let route = route.name;
    let span = if is_grpc {
        let method = path.trim_start_matches('/');
        info_span!(
            "rpc",
            otel.name = method,
            otel.kind = "server",
            otel.status_code = Empty,
            rpc.system.name = "grpc",
            rpc.method = method,
            rpc.status_code = Empty,
            "error.type" = Empty,
        )
    } else {
        info_span!(
            "http",
            otel.name = format!("{method} {route}"),
            otel.kind = "server",
            otel.status_code = Empty,
            http.request.method = method,
            http.route = route,
            url.path = path,
            "error.type" = Empty,
            http.response.status_code = Empty,
        )
    };
    parent.into_iter().fold(span, |span, parent| parent.set_as_parent_of(span))
}

/// A refusal is the caller's error, so only the server's own errors mark the span.
pub fn record_response(span: &Span, response: &Response, is_grpc: bool) {
    let error_type = if is_grpc {
        // A call that fails outright has its status among the headers.
        let status = response.headers().get("grpc-status");
        let code = status.map_or(Code::Ok, |status| Code::from_bytes(status.as_bytes()));
        span.record("rpc.status_code", CODE_NAMES[code as usize]);
        SERVER_ERROR_CODES.contains(&code).then(|| CODE_NAMES[code as usize].to_owned())
    } else {
        span.record("http.response.status_code", i64::from(response.status().as_u16()));
        response.status().is_server_error().then(|| response.status().as_str().to_owned())
    };
    if let Some(error_type) = error_type {
        span.record("otel.status_code", "error").record("error.type", error_type);
    }
}

const SERVER_ERROR_CODES: [Code; 6] = [
    Code::Unknown,
    Code::DeadlineExceeded,
    Code::Unimplemented,
    Code::Internal,
    Code::Unavailable,
    Code::DataLoss,
];

const CODE_NAMES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];
