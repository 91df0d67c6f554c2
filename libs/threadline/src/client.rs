//! Logging in to a relay.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use tokio::net::TcpStream;
pub use tokio_tungstenite::{Connector, tungstenite::Message};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, client_async_tls_with_config,
    tungstenite::{self, protocol::WebSocketConfig},
};

use crate::{
    encoding::BASE64,
    frame::{self, AckStatus, Frame, FromRelay, MAX_FRAME_BYTES},
    identity::Identity,
    proxy::connect_tcp,
};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("{}", describe_socket_error(.0))]
    Socket(#[from] tungstenite::Error),
    #[error("the relay did not finish the login within 10 s")]
    TimedOut,
    #[error("the relay closed the connection during login")]
    Closed,
    #[error("the relay's challenge is not a 32-byte nonce, so it was not signed")]
    BadChallenge,
    #[error("the relay refused the login: {0:.200?}")]
    Refused(String),
}

/// The metadata of a client's `auth` frame.
#[derive(Clone, Copy)]
pub struct LoginMetadata<'a> {
    pub name: &'a str,
    /// Whether the client is public, and so appears in discovery results.
    pub is_listed: bool,
}

impl<'a> LoginMetadata<'a> {
    pub fn new_unlisted(name: &'a str) -> Self {
        Self { name, is_listed: false }
    }
}

/// Without a `connector`, `wss://` trusts the system's roots.
pub async fn log_in(
    url: &str,
    identity: &Identity,
    metadata: LoginMetadata<'_>,
    connector: Option<Connector>,
) -> Result<Socket, LoginError> {
    let login = async {
        // Above the relay's own limit, so that an oversized envelope is refused without closing the connection.
        let limit = Some(16 * MAX_FRAME_BYTES);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let stream = connect_tcp(url).await.map_err(tungstenite::Error::Io)?;
        let (mut socket, _) = client_async_tls_with_config(url, stream, Some(config), connector).await?;
        loop {
            let Message::Text(text) = socket.next().await.ok_or(LoginError::Closed)?? else { continue };
            match Frame::parse(&text) {
                Ok(Frame::Control(FromRelay::Challenge { nonce })) => {
                    socket.send(Message::text(build_auth_frame(identity, metadata, &nonce)?)).await?;
                }
                Ok(Frame::Control(FromRelay::AuthOk { .. })) => return Ok(socket),
                Ok(Frame::Control(FromRelay::AuthError { message, .. })) => {
                    return Err(LoginError::Refused(message));
                }
                _ => {}
            }
        }
    };
    tokio::time::timeout(LOGIN_TIMEOUT, login).await.map_err(|_| LoginError::TimedOut)?
}

/// A relay client that sends and receives one envelope at a time.
pub struct Client(pub Socket);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("{}", describe_socket_error(.0))]
    Socket(#[from] tungstenite::Error),
    #[error("the relay closed the connection")]
    Closed,
    #[error("the relay rejected a message: {0:.200?}")]
    Rejected(String),
}

impl Client {
    pub async fn send_envelope(&mut self, envelope: &str) -> Result<(), ClientError> {
        Ok(self.0.send(Message::text(frame::build_message_frame(envelope))).await?)
    }

    /// Returns the JSON of the next envelope, and replies to pings while it waits.
    pub async fn receive_envelope(&mut self) -> Result<String, ClientError> {
        loop {
            let Message::Text(text) = self.0.next().await.ok_or(ClientError::Closed)?? else { continue };
            match Frame::parse(&text) {
                Ok(Frame::Message(envelope)) => return Ok(envelope.into()),
                Ok(Frame::Control(FromRelay::Ping { .. })) => self.0.send(build_pong()).await?,
                Ok(Frame::Control(FromRelay::Ack { status: AckStatus::Rejected, reason, .. })) => {
                    return Err(ClientError::Rejected(reason.unwrap_or_default()));
                }
                _ => {}
            }
        }
    }
}

/// Formats `error` without quoting the content of a frame.
pub fn describe_socket_error(error: &tungstenite::Error) -> String {
    match error {
        tungstenite::Error::Utf8(_) => "the relay sent text that is not UTF-8".into(),
        tungstenite::Error::Io(error) => error.to_string(),
        error => error.to_string(),
    }
}

/// Builds the reply to a `ping` frame.
pub fn build_pong() -> Message {
    Message::text(json!({"type": "pong", "timestamp": format!("{:.3}", jiff::Timestamp::now())}).to_string())
}

fn build_auth_frame(identity: &Identity, metadata: LoginMetadata, nonce: &str) -> Result<String, LoginError> {
    // The same key signs envelopes, so a relay must not be able to choose what is signed.
    if !BASE64.decode_to_vec(nonce).is_ok_and(|bytes| bytes.len() == 32) {
        return Err(LoginError::BadChallenge);
    }
    let frame = json!({
        "type": "auth",
        "agentId": identity.fingerprint(),
        "publicKey": BASE64.encode_to_string(identity.public_key().as_bytes()),
        "signature": identity.sign_base64(nonce.as_bytes()),
        "metadata": {"name": metadata.name, "framework": "doorkeep", "version": env!("CARGO_PKG_VERSION")},
        "visibility": if metadata.is_listed { "public" } else { "unlisted" },
    });
    Ok(frame.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn challenge_that_is_not_a_nonce_is_not_signed() {
        let identity = Identity::generate();
        assert!(
            build_auth_frame(&identity, LoginMetadata::new_unlisted("me"), &BASE64.encode_to_string([7; 32]))
                .is_ok()
        );
        let forged_envelope = r#"{"from":"me","payload":"cGF5IHVw"}"#;
        assert!(matches!(
            build_auth_frame(&identity, LoginMetadata::new_unlisted("me"), forged_envelope),
            Err(LoginError::BadChallenge)
        ));
    }
}
