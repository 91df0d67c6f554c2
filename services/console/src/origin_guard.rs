//! Refuses cross-origin and DNS-rebound requests, and adds the security headers to every response.

use std::net::IpAddr;

use axum::{
    extract::Request,
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{
    HeaderMap,
    header::{HOST, ORIGIN},
    uri::Authority,
};

use crate::error::ConsoleError;

/// With trusted types required and none allowed, the browser refuses to turn any string into markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const SECURITY_HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

pub async fn enforce_same_origin(request: Request, next: Next) -> Response {
    let response = match check_host_and_origin(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    (SECURITY_HEADERS, response).into_response()
}

fn check_host_and_origin(headers: &HeaderMap) -> Result<(), ConsoleError> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    // After DNS rebinding to 127.0.0.1, the browser still sends the other site's name as `Host`.
    if !is_loopback(host) {
        return Err(ConsoleError::NonLoopbackHost);
    }
    if headers.get(ORIGIN).is_some_and(|origin| *origin != format!("http://{host}")) {
        return Err(ConsoleError::CrossOrigin);
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    host.parse().is_ok_and(|authority: Authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}
