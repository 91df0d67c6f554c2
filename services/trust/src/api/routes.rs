//! The service's routes, and the role that may call each.

use axum::{Router, routing::get};
use doorkeep_proto::trust::v1::trust_service_server::{SERVICE_NAME, TrustServiceServer};
use doorkeep_rpc::{
    client::MAX_MESSAGE_BYTES,
    routes::{Role, RouteSpec, RouteTable},
};
use tonic::service::Routes;

use crate::api::{
    grpc::GrpcHandlers,
    health::{HealthState, get_health},
};

pub const ROUTES: RouteTable = RouteTable {
    grpc_service: SERVICE_NAME,
    routes: &[
        RouteSpec::new("Judge", Role::Ingress).with_tracing(),
        RouteSpec::new("Recheck", Role::Ingress).with_tracing(),
        RouteSpec::new("GetKeys", Role::Ingress),
        RouteSpec::new("PlanSend", Role::Ingress).with_tracing(),
        RouteSpec::new("FindJudgements", Role::Ingress),
        RouteSpec::new("WatchChanges", Role::Ingress),
        RouteSpec::new("ReportPairingStep", Role::Ingress).with_tracing(),
        RouteSpec::new("Simulate", Role::Operator),
        RouteSpec::new("WatchVerdicts", Role::Operator),
        RouteSpec::new("ListJudgements", Role::Operator),
        RouteSpec::new("GetHistory", Role::Operator),
        RouteSpec::new("GetStatus", Role::Operator),
        RouteSpec::new("SetMode", Role::Operator).with_tracing(),
        RouteSpec::new("Grant", Role::Operator).with_tracing(),
        RouteSpec::new("Revoke", Role::Operator).with_tracing(),
        RouteSpec::new("ListProfiles", Role::Agent),
        RouteSpec::new("FindProfiles", Role::Operator),
        RouteSpec::new("ListAudit", Role::Operator),
        RouteSpec::new("ListPending", Role::Operator),
        RouteSpec::new("Dismiss", Role::Operator).with_tracing(),
        RouteSpec::new("GetRollout", Role::Operator),
        RouteSpec::new("Import", Role::Operator).with_tracing(),
        RouteSpec::new("CreateInvite", Role::Operator).with_tracing(),
        RouteSpec::new("ListInvites", Role::Operator),
        RouteSpec::new("RevokeInvite", Role::Operator).with_tracing(),
        RouteSpec::new("AcceptInvite", Role::Operator).with_tracing(),
        RouteSpec::new("GetPairingWords", Role::Operator),
        RouteSpec::new("ConfirmPairing", Role::Operator).with_tracing(),
        RouteSpec::new("/health", Role::Anonymous),
    ],
};

pub fn build_router(handlers: GrpcHandlers) -> Router {
    let state = HealthState {
        queries: handlers.queries.clone(),
        readiness: handlers.pipeline.subscribe_to_readiness(),
    };
    let http = Router::new().route("/health", get(get_health)).with_state(state);
    let grpc = TrustServiceServer::new(handlers).max_decoding_message_size(MAX_MESSAGE_BYTES);
    Routes::from(http).add_service(grpc).into_axum_router()
}
