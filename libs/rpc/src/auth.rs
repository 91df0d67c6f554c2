//! Authenticating and authorizing each request.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use doorkeep_config::{
    Home,
    token::{Digest, Token, TokenRole},
};
use futures_util::future::BoxFuture;
use http::{
    Extensions,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use tonic::{Code, Status};
use tracing::Instrument;

use crate::{
    cached_value::CachedValue,
    connection_limiter::mark_authenticated,
    http::HttpError,
    routes::{Role, RouteSpec, RouteTable},
    spans,
    status::create_status,
};

/// Finds the running session that holds a token.
pub struct SessionAuthenticator(
    Box<dyn Fn(Token) -> BoxFuture<'static, Result<Extensions, Status>> + Send + Sync>,
);

impl SessionAuthenticator {
    /// `identify` fails with `NOT_FOUND` for an unknown token. Handlers find its result among the
    /// request's extensions.
    pub fn new<Identity, Lookup>(identify: impl Fn(Token) -> Lookup + Send + Sync + 'static) -> Self
    where
        Identity: Clone + Send + Sync + 'static,
        Lookup: Future<Output = Result<Identity, Status>> + Send + 'static,
    {
        Self(Box::new(move |token| {
            let lookup = identify(token);
            Box::pin(async move {
                let mut extensions = Extensions::new();
                extensions.insert(lookup.await?);
                Ok(extensions)
            })
        }))
    }
}

/// The state of the [`authorize_request`] middleware.
pub(crate) struct Authorizer {
    routes: RouteTable,
    /// The digests of the operator and its agent are read at each call, so a revoke applies at once.
    home: Home,
    ingress_digest: CachedValue<Digest>,
    sessions: Option<SessionAuthenticator>,
}

impl Authorizer {
    pub fn new(
        home: &Home,
        routes: RouteTable,
        sessions: Option<SessionAuthenticator>,
    ) -> anyhow::Result<Self> {
        home.load_digest(TokenRole::Operator)?;
        let ingress_digest = CachedValue::new({
            let home = home.clone();
            move || home.load_digest(TokenRole::Ingress)
        })?;
        Ok(Self { routes, home: home.clone(), ingress_digest, sessions })
    }

    async fn authenticate_token(&self, token: &Token, extensions: &mut Extensions) -> Result<Role, Status> {
        let digest = token.compute_digest();
        let has_role = |role| self.home.load_digest(role).is_ok_and(|current| current == digest);
        match &self.sessions {
            _ if digest == self.ingress_digest.get() => Ok(Role::Ingress),
            Some(sessions) if token.is_session_token() => match sessions.0(token.clone()).await {
                Ok(identity) => {
                    extensions.extend(identity);
                    Ok(Role::Session)
                }
                Err(status) if status.code() == Code::NotFound => Ok(Role::Anonymous),
                Err(_) => Err(create_status(
                    Code::Unavailable,
                    "service_unavailable",
                    "the session service cannot check the token; try again",
                )),
            },
            _ if has_role(TokenRole::Operator) => Ok(Role::Operator),
            _ if has_role(TokenRole::Agent) => Ok(Role::Agent),
            _ => Ok(Role::Anonymous),
        }
    }

    async fn authorize_token(
        &self,
        route: RouteSpec,
        token: Option<Token>,
        extensions: &mut Extensions,
    ) -> Result<Role, Status> {
        let role = match &token {
            Some(token) => self.authenticate_token(token, extensions).await?,
            None => Role::Anonymous,
        };
        let (error_code, message) = match token {
            _ if route.is_allowed_for(role) => return Ok(role),
            _ if role != Role::Anonymous => {
                return Err(create_status(
                    Code::PermissionDenied,
                    "role_not_allowed",
                    "this token may not make this call",
                ));
            }
            // These messages must not send an agent looking for the operator's token.
            Some(token) if token.is_session_token() && self.sessions.is_some() => (
                "session_token_expired",
                "this token's session has ended or was restarted, so it is no longer valid",
            ),
            Some(token) if token.is_session_token() => {
                ("session_token_not_accepted", "this service takes no session's token")
            }
            Some(token) if token.is_agent_token() => {
                ("token_revoked", "the operator has revoked or replaced this token")
            }
            _ => (
                "token_required",
                "a token of this Doorkeep's home is needed. On the command line, check --home; otherwise send \
                 `authorization: Bearer TOKEN`, with the one from `doorkeep token operator`",
            ),
        };
        Err(create_status(Code::Unauthenticated, error_code, message))
    }
}

/// The middleware in front of every route. It also continues the caller's trace.
pub(crate) async fn authorize_request(
    State(authorizer): State<Arc<Authorizer>>,
    mut request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let get_header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let is_grpc = get_header(CONTENT_TYPE).is_some_and(|kind| kind.starts_with("application/grpc"));
    let credentials = get_header(AUTHORIZATION).and_then(|value| value.split_once(' '));
    let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let token = bearer.and_then(|(_, token)| token.trim().parse().ok());

    let deny = |status: Status| if is_grpc { status.into_http() } else { HttpError(status).into_response() };
    let route = match authorizer.routes.find_route(request.uri().path()) {
        Some(route) => route,
        None if is_grpc => {
            return deny(create_status(
                Code::Unimplemented,
                "unknown_method",
                "this service offers no such call",
            ));
        }
        None => return deny(create_status(Code::NotFound, "unknown_path", "there is no such path")),
    };
    let role = match authorizer.authorize_token(route, token, request.extensions_mut()).await {
        Ok(role) => role,
        Err(status) => return deny(status),
    };
    if role != Role::Anonymous {
        mark_authenticated(&request);
    }

    let span = spans::create_server_span(&request, is_grpc, route, role);
    request.extensions_mut().insert(role);
    let response = next.run(request).instrument(span.clone()).await;
    spans::record_response(&span, &response, is_grpc);
    response
}
