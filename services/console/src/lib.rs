//! The operator's console: a page, and a bridge through which it calls the RPCs. It stores no data,
//! and its only policy is authentication.

mod assets;
mod bridge;
mod error;
mod glossary;
mod login;
mod origin_guard;

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Json, Router,
    middleware::{from_fn, from_fn_with_state},
    routing::post,
};
use doorkeep_rpc::{client::ClientFactory, server::serve_connections};
pub use login::LoginState;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// Serves until the future is dropped. The page replaces `{trace_id}` in `trace_url` with a trace's id.
pub async fn serve_console(
    listener: TcpListener,
    operator: &ClientFactory,
    logins: Arc<LoginState>,
    trace_url: &str,
) -> Result<()> {
    let about = Json(json!({"trace_url": trace_url, "glossary": glossary::build_glossary()?}));
    let routes = bridge::build_routes(operator)?
        .route("/api/console/About", post(about))
        .route("/api/console/SignOut", post(login::sign_out).with_state(logins.clone()))
        // The layer applies only to the routes added before it.
        .route_layer(from_fn_with_state(logins.clone(), login::require_login))
        .merge(Router::new().route("/api/console/SignIn", post(login::sign_in)).with_state(logins))
        .merge(assets::build_routes())
        .layer(from_fn(origin_guard::enforce_same_origin));
    serve_connections(listener, None, routes, &CancellationToken::new()).await;
    Ok(())
}
