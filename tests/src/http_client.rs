//! A blocking HTTP client for the loopback ports of the services under test.

use std::net::SocketAddr;

use http::{HeaderMap, Request};
use ureq::Agent;

use crate::json::Json;

pub struct HttpResponse {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null if the body is not JSON.
    pub body: Json,
}

/// Sends one request on a new connection. `route` is a method and a path, such as `GET /health`. A GET
/// request has no body, so `body` is ignored for it. Redirects and proxy variables are ignored.
#[track_caller]
pub fn send_http_request(
    address: SocketAddr,
    route: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> HttpResponse {
    let agent: Agent =
        Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false).build().into();
    let (method, path) = route.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(format!("http://{address}{path}"));
    let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let response = match method {
        "GET" => agent.run(request.body(()).unwrap()),
        _ => agent.run(request.body(body).unwrap()),
    };
    let (head, mut body) = response.unwrap().into_parts();
    let body = serde_json::from_slice(&body.read_to_vec().unwrap()).unwrap_or_default();
    HttpResponse { status: head.status.as_u16(), headers: head.headers, body }
}
