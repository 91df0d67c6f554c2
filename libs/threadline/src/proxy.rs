//! The TCP connection to a relay, direct or through an HTTP proxy.

use std::{env, error::Error, io, iter::successors};

use http::Uri;
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::Matcher,
};
use tokio::net::TcpStream;
use tower::ServiceExt;

/// Connects to the host of a WebSocket or HTTP URL. For `wss://` it tunnels through the proxy in
/// `HTTPS_PROXY`, unless `NO_PROXY` matches the host.
pub async fn connect_tcp(url: &str) -> io::Result<TcpStream> {
    let http_url = url.strip_prefix("ws").map_or_else(|| url.into(), |rest| format!("http{rest}"));
    let target: Uri = http_url.parse().map_err(io::Error::other)?;
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    let proxy_url = if url.starts_with("wss:") { read_env_variable("HTTPS_PROXY") } else { String::new() };
    let matcher = Matcher::builder().https(proxy_url).no(read_env_variable("NO_PROXY")).build_strict();
    let matcher = matcher.map_err(|_| io::Error::other("HTTPS_PROXY is not the URL of a proxy"))?;
    let Some(proxy) = matcher.intercept(&target) else {
        let stream = connector.oneshot(target).await;
        return Ok(stream.map_err(|error| io::Error::other(get_root_cause(&error)))?.into_inner());
    };
    // The matcher has removed the credentials from this URI.
    let build_proxy_error =
        |cause: &str| io::Error::other(format!("proxy {} (HTTPS_PROXY): {cause}", proxy.uri()));
    if proxy.uri().scheme_str() != Some("http") {
        return Err(build_proxy_error("only http:// proxies are supported"));
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), connector);
    if let Some(authorization) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(authorization.clone());
    }
    Ok(tunnel.oneshot(target).await.map_err(|error| build_proxy_error(&get_root_cause(&error)))?.into_inner())
}

/// Returns the first non-empty value of the variable's upper-case and lower-case spellings.
fn read_env_variable(name: &str) -> String {
    [name.to_owned(), name.to_lowercase()]
        .into_iter()
        .flat_map(env::var)
        .find(|value| !value.is_empty())
        .unwrap_or_default()
}

fn get_root_cause(error: &(dyn Error + 'static)) -> String {
    successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
