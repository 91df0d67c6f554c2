//! The keys that every service's table has: `listen`, `url` and `tls`.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use http::Uri;
use serde::Deserialize;
use toml::Spanned;

use crate::service_id::ServiceId;

pub const PRIVATE_NETWORK_HINT: &str =
    "put `private_network = true` at the top of the settings if nobody else can read that network";

/// The PEM files of a service's TLS server.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    pub cert: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct EndpointSettings {
    pub listen: Option<SocketAddr>,
    pub url: Option<Spanned<String>>,
    pub tls: Option<Certificate>,
}

impl EndpointSettings {
    pub const KEYS: [&str; 3] = ["listen", "url", "tls"];

    /// Returns the `url` if it is not one of `service`'s schemes.
    pub fn find_invalid_url(&self, service: ServiceId) -> Option<&Spanned<String>> {
        let has_scheme = |uri: Uri| uri.scheme_str().is_some_and(|it| get_schemes(service).contains(&it));
        self.url.as_ref().filter(|url| !url.as_ref().parse().is_ok_and(has_scheme))
    }

    pub fn resolve_defaults(&self, service: ServiceId) -> Endpoint {
        let listen = self.listen.unwrap_or((Ipv4Addr::LOCALHOST, service.default_port).into());
        let url = self.url.clone().map(Spanned::into_inner).unwrap_or_else(|| {
            let address = if listen.ip().is_unspecified() {
                (Ipv4Addr::LOCALHOST, listen.port()).into()
            } else {
                listen
            };
            let scheme = get_schemes(service)[usize::from(self.tls.is_some())];
            format!("{scheme}://{address}{}", service.websocket_path.unwrap_or_default())
        });
        Endpoint { service, listen, url, tls: self.tls.clone() }
    }
}

/// Returns the schemes of `service`'s URL without and with TLS.
pub(crate) fn get_schemes(service: ServiceId) -> [&'static str; 2] {
    if service.websocket_path.is_some() { ["ws", "wss"] } else { ["http", "https"] }
}

/// Where a service listens, and the URL at which others reach it.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub service: ServiceId,
    pub listen: SocketAddr,
    pub url: String,
    pub tls: Option<Certificate>,
}

impl Endpoint {
    /// A service with a WebSocket URL serves gRPC at the root of the same port.
    pub fn to_grpc_uri(&self) -> Result<Uri> {
        let uri: Uri = self.url.parse()?;
        let Some(authority) = uri.authority().filter(|_| self.service.websocket_path.is_some()) else {
            return Ok(uri);
        };
        let scheme = if uri.scheme_str() == Some("wss") { "https" } else { "http" };
        Ok(Uri::builder().scheme(scheme).authority(authority.clone()).path_and_query("/").build()?)
    }

    /// Refuses a `listen` or a `url` that would carry tokens beyond loopback without TLS.
    pub(crate) fn require_tls_beyond_loopback(&self) -> Result<()> {
        let Self { service: ServiceId { key, .. }, listen, url, tls } = self;
        ensure!(
            tls.is_some() || is_loopback(listen.ip()),
            "`listen` under [{key}] is {listen}, so tokens would cross the network unencrypted; \
             set `tls` under [{key}], or {PRIVATE_NETWORK_HINT}"
        );
        // No token is sent to a WebSocket URL.
        let uri: Uri = url.parse()?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        ensure!(
            uri.scheme_str() != Some("http") || host.parse().map_or(host == "localhost", is_loopback),
            "`url` under [{key}] is {url}, so tokens would cross the network unencrypted; \
             use https://, or {PRIVATE_NETWORK_HINT}"
        );
        Ok(())
    }
}

pub(crate) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}
