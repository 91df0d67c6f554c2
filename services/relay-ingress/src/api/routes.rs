//! The routes, and who may call each.

use doorkeep_proto::ingress::v1::ingress_service_server::{IngressServiceServer, SERVICE_NAME};
use doorkeep_rpc::{
    auth::SessionAuthenticator,
    backup::BackupHandler,
    routes::{Role, RouteSpec, RouteTable},
    server::Api,
};
use tokio::sync::watch;
use tonic::service::Routes;

use super::grpc::Handlers;
use crate::{clients::SessionService, error::IngressError};

const ROUTES: RouteTable = RouteTable {
    grpc_service: SERVICE_NAME,
    routes: &[
        RouteSpec::new("Read", Role::Session),
        RouteSpec::new("Reply", Role::Session),
        RouteSpec::new("GetHistory", Role::Session),
        RouteSpec::new("Send", Role::Agent).with_tracing(),
        RouteSpec::new("GetAnswers", Role::Agent),
        RouteSpec::new("ListInbox", Role::Agent),
        RouteSpec::new("FindAgents", Role::Agent),
        RouteSpec::new("GetStatus", Role::Operator),
        RouteSpec::new("Submit", Role::Operator),
        RouteSpec::new("Explain", Role::Operator),
        RouteSpec::new("SetPaused", Role::Operator).with_tracing(),
        RouteSpec::new("SendPairingStep", Role::Operator).with_tracing(),
        RouteSpec::new("ListOutbox", Role::Operator),
    ],
};

pub fn create_api(handlers: Handlers, sessions: SessionService, is_ready: watch::Receiver<bool>) -> Api {
    let authenticator = SessionAuthenticator::new(move |token| {
        let sessions = sessions.clone();
        async move { Ok(sessions.identify_caller(&token).await.map_err(IngressError::from)?) }
    });
    Api {
        backup: BackupHandler::new(&handlers.context).with_identity(),
        routes: Routes::new(IngressServiceServer::new(handlers)).into_axum_router(),
        access: ROUTES,
        sessions: Some(authenticator),
        ready: is_ready,
    }
}
