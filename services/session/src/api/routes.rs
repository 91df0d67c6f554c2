//! The routes, and the role that each requires.

use doorkeep_proto::session::v1::session_service_server::{SERVICE_NAME, SessionServiceServer};
use doorkeep_rpc::{
    auth::SessionAuthenticator,
    backup::BackupHandler,
    routes::{Role, RouteSpec, RouteTable},
    server::Api,
};
use tokio::sync::watch;
use tonic::service::Routes;

use super::{grpc::GrpcHandlers, instar_http};
use crate::manager::{SessionManager, queries::identify_session};

const ACCESS: RouteTable = RouteTable {
    grpc_service: SERVICE_NAME,
    routes: &[
        RouteSpec::new("Deliver", Role::Ingress).with_tracing(),
        RouteSpec::new("ListThreads", Role::Ingress),
        RouteSpec::new("Align", Role::Ingress).with_tracing(),
        RouteSpec::new("Identify", Role::Ingress).with_tracing(),
        RouteSpec::new("Refresh", Role::Session).with_tracing(),
        RouteSpec::new("GetRefresh", Role::Session),
        RouteSpec::new("GetStatus", Role::Operator),
        RouteSpec::new("ListSessions", Role::Operator),
        RouteSpec::new("GetScreen", Role::Operator),
        RouteSpec::new("StartSession", Role::Operator).with_tracing(),
        RouteSpec::new("StopSession", Role::Operator).with_tracing(),
        RouteSpec::new("RestartAll", Role::Operator).with_tracing(),
        RouteSpec::new("/health", Role::Anonymous),
        RouteSpec::new("/sessions/refresh", Role::Session).with_tracing(),
        RouteSpec::new("/sessions/refreshes/", Role::Session),
        RouteSpec::new("/sessions/restart-all", Role::Operator).with_tracing(),
        RouteSpec::new("/sessions", Role::Operator),
    ],
};

/// A request with a session's token has that session's tmux name among its extensions.
pub fn create_api(manager: &SessionManager, backup: BackupHandler) -> Api {
    let grpc = SessionServiceServer::new(GrpcHandlers(manager.clone()));
    let routes =
        Routes::from(instar_http::create_router(manager.clone())).add_service(grpc).into_axum_router();
    let context = manager.context.clone();
    let authenticator = SessionAuthenticator::new(move |token| {
        let context = context.clone();
        async move { Ok(identify_session(&context, &token).await?.tmux_name) }
    });
    Api { routes, access: ACCESS, sessions: Some(authenticator), backup, ready: watch::channel(true).1 }
}
