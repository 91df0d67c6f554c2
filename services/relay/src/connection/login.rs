//! The challenge and response by which a client proves that it has the private key of its `agentId`.

use std::{net::IpAddr, sync::Arc};

use doorkeep_system::clock::now;
use doorkeep_threadline::{
    BASE64, PublicKey,
    frame::{Frame, FromRelay},
};
use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use tokio::task::yield_now;
use tokio_tungstenite::tungstenite::Message;

use crate::{
    client_handle::ClientHandle,
    connection::{
        close_reason::CloseReason,
        socket::{Socket, check_read_result},
    },
    registry::AgentMetadata,
    state::RelayState,
    wire::{AuthRequest, FromClient, Refusal, parse_frame},
};

/// Reads frames until the login succeeds or the connection closes. The caller sets the timeout.
pub async fn run_login(
    relay: &RelayState,
    socket: &mut Socket,
    address: IpAddr,
) -> Result<Arc<ClientHandle>, CloseReason> {
    if !relay.router.lock().try_acquire_login(address, now()) {
        return Err(CloseReason::LoginRate);
    }
    let nonce = BASE64.encode_to_string(rand::random::<[u8; 32]>());
    send_frame(socket, &FromRelay::Challenge { nonce: nonce.clone() }).await?;

    // A connection has one attempt, so that `logins_per_minute` also limits signature checks.
    let mut unused_nonce = Some(nonce);
    loop {
        let message = check_read_result(socket.next().await)?;
        let (refusal, response) = match parse_frame(&message) {
            None => continue,
            Some(Ok(Frame::Control(FromClient::Auth(request)))) => {
                let nonce = unused_nonce.take().ok_or(Refusal::ChallengeUsed);
                match nonce.and_then(|nonce| authenticate_client(relay, request, &nonce)) {
                    Ok(client) => return Ok(client),
                    Err(refusal) => (refusal, refusal.to_auth_error_frame()),
                }
            }
            Some(Ok(_)) => (Refusal::NotLoggedIn, Refusal::NotLoggedIn.to_error_frame()),
            Some(Err(refusal)) => (refusal, refusal.to_error_frame()),
        };
        relay.refusals.record_refusal(refusal, address);
        send_frame(socket, &response).await?;
        yield_now().await;
    }
}

/// Verifies `request` and registers the client, with `auth_ok` as its first control frame.
fn authenticate_client(
    relay: &RelayState,
    request: AuthRequest,
    nonce: &str,
) -> Result<Arc<ClientHandle>, Refusal> {
    let (key, limits) = (verify_auth_request(&request, nonce)?, &relay.limits);
    let (visibility, json) =
        (request.visibility.unwrap_or_default(), request.metadata.unwrap_or_else(|| json!({})));
    let metadata = AgentMetadata::new(*key.as_bytes(), visibility, &json, limits.metadata_bytes);
    let metadata = metadata.ok_or(Refusal::BadMetadata)?;
    let client =
        Arc::new(ClientHandle::new(key.fingerprint(), limits.notice_buffer_bytes, relay.refusals.clone()));
    let auth_ok = FromRelay::AuthOk {
        session_id: format!("relay-{:016x}", rand::random::<u64>()),
        heartbeat_interval: limits.heartbeat.as_millis().try_into().unwrap_or(u64::MAX),
    };
    client.send_control_frame(auth_ok.to_json());
    relay.router.lock().registry.register_client(client.clone(), metadata, now())?;
    Ok(client)
}

fn verify_auth_request(request: &AuthRequest, nonce: &str) -> Result<PublicKey, Refusal> {
    let key = BASE64.decode_to_vec(&request.public_key).map_err(|_| Refusal::BadKey)?;
    let key = PublicKey::from_bytes(&key).map_err(|_| Refusal::BadKey)?;
    if request.agent_id != key.fingerprint().to_string() {
        return Err(Refusal::WrongAgentId);
    }
    match BASE64.decode_to_vec(&request.signature) {
        Ok(signature) if key.verify_signature(nonce.as_bytes(), &signature) => Ok(key),
        _ => Err(Refusal::BadSignature),
    }
}

async fn send_frame(socket: &mut Socket, frame: &FromRelay) -> Result<(), CloseReason> {
    socket.send(Message::text(frame.to_json())).await.map_err(|_| CloseReason::Disconnected)
}
