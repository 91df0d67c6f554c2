//! gRPC clients that carry a token, the current trace and a deadline on every call.

use std::{
    env,
    error::Error,
    io,
    sync::Arc,
    task::{self, Poll},
    time::Duration,
};

use anyhow::{Context, Result};
use doorkeep_proto::{
    ingress::v1::ingress_service_client::IngressServiceClient,
    session::v1::session_service_client::SessionServiceClient,
    trust::v1::trust_service_client::TrustServiceClient,
};
use futures_util::future::BoxFuture;
use http::{HeaderValue, Uri, header::AUTHORIZATION};
use tonic::{
    Code, Status,
    body::Body,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};

use doorkeep_config::{
    Home, ServiceId, Settings,
    token::{Token, TokenRole},
};
use doorkeep_telemetry::Trace;

use crate::{cached_value::CachedValue, session_env, status::create_status, tls};

/// The largest gRPC message either way. A grant to 100,000 peers fits.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

type Authorization = Arc<CachedValue<HeaderValue>>;

pub type TrustClient = TrustServiceClient<Connection>;
pub type IngressClient = IngressServiceClient<Connection>;
pub type SessionClient = SessionServiceClient<Connection>;

#[derive(Clone)]
enum Addresses {
    FromSettings(Arc<Settings>),
    Fixed(Vec<(ServiceId, String)>),
}

/// Creates clients that share one token. They connect at their first call, and again as needed.
#[derive(Clone)]
pub struct ClientFactory {
    authorization: Authorization,
    authority: Option<String>,
    addresses: Addresses,
    /// How long a call may take to answer. A stream has that long to start.
    deadline: Duration,
}

impl ClientFactory {
    const DEFAULT_DEADLINE: Duration = Duration::from_secs(10);

    pub fn new(home: &Home, settings: &Settings, role: TokenRole) -> Result<Self> {
        let (token_home, initial_token) = (home.clone(), home.load_token(role)?);
        // Ingress follows a rotation. For any other program, a rotation is meant to end its access.
        let token = move || {
            if role == TokenRole::Ingress { token_home.load_token(role) } else { Ok(initial_token.clone()) }
        };
        Ok(Self { authorization: cache_bearer_header(token)?, ..Self::anonymous(home, settings)? })
    }

    /// Without a token, which is enough for health and reflection.
    pub fn anonymous(home: &Home, settings: &Settings) -> Result<Self> {
        Ok(Self {
            authorization: CachedValue::new(|| Ok(HeaderValue::from_static("")))?.into(),
            authority: tls::read_authority_pem(home, settings)?,
            addresses: Addresses::FromSettings(settings.clone().into()),
            deadline: Self::DEFAULT_DEADLINE,
        })
    }

    pub fn from_session_env() -> Result<Self> {
        let var =
            |name| env::var(name).ok().context("this works only inside a session that Doorkeep started");
        Ok(Self {
            authorization: cache_bearer_header(move || var(session_env::TOKEN)?.parse())?,
            authority: env::var(session_env::AUTHORITY).ok(),
            addresses: Addresses::Fixed(vec![
                (ServiceId::INGRESS, var(session_env::INGRESS_URL)?),
                (ServiceId::SESSION, var(session_env::SESSION_URL)?),
            ]),
            deadline: Self::DEFAULT_DEADLINE,
        })
    }

    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub fn create_trust_client(&self) -> Result<TrustClient> {
        Ok(TrustClient::new(self.create_connection(ServiceId::TRUST)?)
            .max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    pub fn create_ingress_client(&self) -> Result<IngressClient> {
        Ok(IngressClient::new(self.create_connection(ServiceId::INGRESS)?)
            .max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    pub fn create_session_client(&self) -> Result<SessionClient> {
        Ok(SessionClient::new(self.create_connection(ServiceId::SESSION)?)
            .max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    pub fn create_connection(&self, service: ServiceId) -> Result<Connection> {
        let (uri, url) = match &self.addresses {
            Addresses::FromSettings(settings) => {
                let endpoint = settings.get_endpoint(service);
                (endpoint.to_grpc_uri()?, endpoint.url)
            }
            Addresses::Fixed(urls) => {
                let found = urls.iter().find(|(listed, _)| *listed == service);
                let (_, url) =
                    found.with_context(|| format!("a session cannot reach the {} service", service.key))?;
                (url.parse()?, url.clone())
            }
        };
        let channel = create_channel(uri, self.authority.as_deref())?;
        Ok(Connection {
            channel,
            authorization: self.authorization.clone(),
            target: (service, url).into(),
            deadline: self.deadline,
        })
    }
}

fn cache_bearer_header(token: impl Fn() -> Result<Token> + Send + Sync + 'static) -> Result<Authorization> {
    let header = move || {
        let mut header: HeaderValue = format!("Bearer {}", token()?.reveal()).parse()?;
        header.set_sensitive(true);
        Ok(header)
    };
    Ok(CachedValue::new(header)?.into())
}

fn create_channel(uri: Uri, authority: Option<&str>) -> Result<Channel> {
    const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
    let is_tls = uri.scheme_str() == Some("https");
    let mut endpoint = Endpoint::from(uri)
        .connect_timeout(CONNECT_TIMEOUT)
        // Notices a peer that was cut off while a stream is open.
        .http2_keep_alive_interval(Duration::from_secs(20))
        .keep_alive_timeout(Duration::from_secs(10));
    if is_tls {
        // With a private authority, the system's roots are not trusted.
        let tls = match authority {
            Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        endpoint = endpoint.tls_config(tls.timeout(CONNECT_TIMEOUT))?;
    }
    Ok(endpoint.connect_lazy())
}

/// A channel to one service that adds the token and the trace, and names the service when it fails.
#[derive(Clone)]
pub struct Connection {
    channel: Channel,
    authorization: Authorization,
    target: Arc<(ServiceId, String)>,
    /// tonic's own timeout leaves out connecting, and the wait behind other calls that connect.
    deadline: Duration,
}

impl tower::Service<http::Request<Body>> for Connection {
    type Response = http::Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Self::Response, Status>>;

    fn poll_ready(&mut self, context: &mut task::Context) -> Poll<Result<(), Status>> {
        self.channel.poll_ready(context).map_err(|error| to_unavailable_status(&self.target, &error))
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        request.headers_mut().insert(AUTHORIZATION, self.authorization.get());
        if let Some(Ok(traceparent)) = Trace::current().map(|trace| trace.to_string().try_into()) {
            request.headers_mut().insert("traceparent", traceparent);
            if doorkeep_telemetry::is_in_non_recording_span() {
                request
                    .headers_mut()
                    .insert(doorkeep_telemetry::NON_RECORDING_HEADER, HeaderValue::from_static("1"));
            }
        }
        let target = self.target.clone();
        let response = tokio::time::timeout(self.deadline, self.channel.call(request));
        Box::pin(async move {
            response
                .await
                .map_err(|elapsed| to_unavailable_status(&target, &elapsed))?
                .map_err(|error| to_unavailable_status(&target, &error))
        })
    }
}

fn to_unavailable_status((service, url): &(ServiceId, String), error: &(dyn Error + 'static)) -> Status {
    let (name, cause) =
        (service.key, std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error));
    let (error_code, message) = match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(io::ErrorKind::ConnectionRefused) => (
            "service_not_running",
            format!("the {name} service is not running at {url}; start it with `doorkeep up`"),
        ),
        _ => ("service_unavailable", format!("the {name} service does not answer at {url}: {cause}")),
    };
    create_status(Code::Unavailable, error_code, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn deadline_covers_an_unanswered_tls_handshake() {
        let frozen = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let urls = vec![(ServiceId::TRUST, format!("https://{}", frozen.local_addr().unwrap()))];
        let clients = ClientFactory {
            authorization: cache_bearer_header(|| Ok(Token::generate(""))).unwrap(),
            authority: Some(String::new()),
            addresses: Addresses::Fixed(urls),
            deadline: Duration::from_millis(50),
        };
        let mut trust = clients.create_trust_client().unwrap();
        let call = trust.get_status(doorkeep_proto::trust::v1::GetStatusRequest {});
        let status = tokio::time::timeout(Duration::from_secs(10), call).await.unwrap().unwrap_err();
        assert!(status.message().contains("deadline"), "{status}");
    }
}
