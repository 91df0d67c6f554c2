//! The HTTP routes, and the upgrade to a WebSocket.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{Path, Request, State},
    response::{IntoResponse, Response},
    routing::get,
};
use doorkeep_rpc::{
    backup::BackupHandler,
    routes::{Role, RouteSpec, RouteTable},
    server::Api,
};
use doorkeep_runtime::Context;
use doorkeep_system::clock::now;
use doorkeep_threadline::BASE64;
use http::{StatusCode, header::RETRY_AFTER};
use serde_json::json;
use tokio::sync::watch;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use crate::{
    connection::serve_connection,
    state::RelayState,
    wire::{Refusal, format_timestamp},
};

const CONNECT_PATH: &str = "/v1/connect";
const HEALTH_PATH: &str = "/health";
const REGISTRY_PREFIX: &str = "/v1/registry/agent/";

pub fn build_api(relay: Arc<RelayState>, context: &Context) -> Api {
    let routes = Router::new()
        .route(CONNECT_PATH, get(upgrade_connection))
        .route(&format!("{REGISTRY_PREFIX}{{agent}}/a2a-card"), get(get_agent_card))
        .route(HEALTH_PATH, get(async || Json(json!({"status": "ok"}))))
        .with_state(relay);
    let access = RouteTable {
        grpc_service: "",
        routes: const {
            &[
                RouteSpec::new(CONNECT_PATH, Role::Anonymous),
                RouteSpec::new(HEALTH_PATH, Role::Anonymous),
                RouteSpec::new(REGISTRY_PREFIX, Role::Anonymous),
            ]
        },
    };
    Api { routes, access, sessions: None, backup: BackupHandler::new(context), ready: watch::channel(true).1 }
}

/// instar reads a peer's key from `x-threadline.publicKey` when it starts pairing by words.
async fn get_agent_card(State(relay): State<Arc<RelayState>>, Path(agent_id): Path<String>) -> Response {
    let find_agent = |peer| relay.router.lock().registry.find_public_agent(peer, now());
    let Some((entry, is_online)) = agent_id.parse().ok().and_then(find_agent) else {
        let error = json!({"error": "no public agent has this fingerprint"});
        return (StatusCode::NOT_FOUND, Json(error)).into_response();
    };
    let skills = entry.listing.get_capabilities().iter().map(|name| json!({"id": name, "name": name}));
    Json(json!({
        "name": entry.listing.name,
        "skills": Vec::from_iter(skills),
        "x-threadline": {
            "agentId": agent_id.to_lowercase(),
            "publicKey": BASE64.encode_to_string(entry.public_key),
            "framework": entry.listing.get_framework(),
            "lastSeen": format_timestamp(entry.last_seen),
            "online": is_online,
        },
    }))
    .into_response()
}

async fn upgrade_connection(
    State(relay): State<Arc<RelayState>>,
    Extension(client_address): Extension<SocketAddr>,
    request: Request,
) -> Response {
    let record_refusal = |refusal: Refusal| {
        relay.refusals.record_refusal(refusal, client_address.ip());
        refusal.get_message()
    };
    let Ok(response) = create_response_with_body(&request, Body::empty) else {
        return (StatusCode::BAD_REQUEST, record_refusal(Refusal::NotAWebSocket)).into_response();
    };
    let Ok(login_permit) = relay.login_permits.clone().try_acquire_owned() else {
        let message = record_refusal(Refusal::TooManyPendingLogins);
        return (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")], message).into_response();
    };
    let upgrade = hyper::upgrade::on(request);
    relay.connections.clone().spawn(async move {
        if let Some(Ok(stream)) = relay.stop.run_until_cancelled(upgrade).await {
            serve_connection(&relay, stream, client_address.ip(), login_permit).await;
        }
    });
    response
}
