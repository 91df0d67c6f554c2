//! Browser authentication. The console prints a single-use login code, which a browser exchanges for a key.
//!
//! The browser never receives the operator's token. Its key is sent as a bearer token and not as a cookie,
//! because browsers send a cookie to every port of the host.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use doorkeep_config::token::{Digest, Token};
use doorkeep_rpc::server::mark_authenticated;
use http::{HeaderMap, header::AUTHORIZATION};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::error::ConsoleError;

pub struct LoginState {
    code: watch::Sender<Token>,
    key_digests: Mutex<Vec<Digest>>,
}

impl LoginState {
    /// Also returns a receiver of the current login code, which is replaced after each use.
    pub fn new() -> (Arc<Self>, watch::Receiver<Token>) {
        let (code, code_receiver) = watch::channel(generate_login_code());
        (Arc::new(Self { code, key_digests: Mutex::default() }), code_receiver)
    }
}

fn generate_login_code() -> Token {
    Token::generate("dkl")
}

fn get_bearer_digest(headers: &HeaderMap) -> Option<Digest> {
    let token: Token = headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")?.parse().ok()?;
    Some(token.compute_digest())
}

pub async fn sign_in(
    State(logins): State<Arc<LoginState>>,
    headers: HeaderMap,
) -> Result<Json<Value>, ConsoleError> {
    let was_valid = logins.code.send_if_modified(|code| {
        let is_valid = get_bearer_digest(&headers) == Some(code.compute_digest());
        if is_valid {
            *code = generate_login_code();
        }
        is_valid
    });
    if !was_valid {
        return Err(ConsoleError::InvalidLoginCode);
    }
    let key = Token::generate("dkc");
    logins.key_digests.lock().push(key.compute_digest());
    Ok(Json(json!({"key": key.reveal()})))
}

pub async fn sign_out(State(logins): State<Arc<LoginState>>, headers: HeaderMap) -> Json<Value> {
    logins.key_digests.lock().retain(|digest| Some(*digest) != get_bearer_digest(&headers));
    Json(json!({}))
}

pub async fn require_login(
    State(logins): State<Arc<LoginState>>,
    request: Request,
    next: Next,
) -> Result<Response, ConsoleError> {
    if !get_bearer_digest(request.headers()).is_some_and(|digest| logins.key_digests.lock().contains(&digest))
    {
        return Err(ConsoleError::NotSignedIn);
    }
    mark_authenticated(&request);
    Ok(next.run(request).await)
}
