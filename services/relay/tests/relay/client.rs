//! A blocking client that sends arbitrary frames, and reads only on request.

use std::{
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use doorkeep_threadline::BASE64;
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Error, HandshakeError, Message, WebSocket};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Key {
    secret: SigningKey,
    pub id: String,
}

pub fn generate_keys<const N: usize>() -> [Key; N] {
    std::array::from_fn(|_| Key::from_seed(rand::random()))
}

impl Key {
    pub fn from_seed(seed: [u8; 32]) -> Self {
        let id = doorkeep_threadline::Identity::from_seed(seed).fingerprint().to_string();
        Self { secret: SigningKey::from_bytes(&seed), id }
    }

    pub fn sign_base64(&self, bytes: &[u8]) -> String {
        BASE64.encode_to_string(self.secret.sign(bytes).to_bytes())
    }

    pub fn build_auth(&self, nonce: &str) -> Value {
        json!({
            "type": "auth",
            "agentId": self.id,
            "publicKey": BASE64.encode_to_string(self.secret.verifying_key().as_bytes()),
            "signature": self.sign_base64(nonce.as_bytes()),
            "metadata": {"name": format!("Agent {}", self.id), "framework": "test", "capabilities": ["chat"]},
        })
    }

    /// Builds a `message` frame.
    pub fn build_message(&self, recipient: &Key, id: &str) -> Value {
        self.build_sized_message(recipient, id, 4)
    }

    pub fn build_sized_message(&self, recipient: &Key, id: &str, payload_bytes: usize) -> Value {
        let payload = "A".repeat(payload_bytes);
        let envelope = json!({"from": self.id, "to": recipient.id, "messageId": id, "payload": payload});
        json!({"type": "message", "envelope": envelope})
    }
}

pub struct Client(pub WebSocket<TcpStream>);

impl Client {
    /// Fails with the HTTP status of a refusal.
    pub fn connect(address: SocketAddr, path: &str) -> Result<Self, u16> {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(DEFAULT_TIMEOUT)).unwrap();
        stream.set_write_timeout(Some(DEFAULT_TIMEOUT)).unwrap();
        match tungstenite::client(format!("ws://{address}{path}"), stream) {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(HandshakeError::Failure(Error::Http(response))) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    pub fn send_frame(&mut self, frame: &(impl ToString + ?Sized)) {
        self.0.send(Message::text(frame.to_string())).unwrap();
    }

    /// Returns the next frame. A WebSocket close is returned as a frame of type `closed`.
    pub fn read_frame(&mut self) -> Value {
        match self.0.read().unwrap() {
            Message::Close(frame) => {
                json!({"type": "closed", "code": frame.map(|frame| u16::from(frame.code))})
            }
            message => serde_json::from_str(message.to_text().unwrap()).unwrap(),
        }
    }

    #[track_caller]
    pub fn expect_frame(&mut self, kind: &str) -> Value {
        let frame = self.read_frame();
        assert_eq!(frame["type"], kind, "{:.300}", frame.to_string());
        frame
    }

    pub fn read_challenge(&mut self) -> String {
        get_string(&self.expect_frame("challenge")["nonce"])
    }

    /// Asserts that the next frame is a message, and returns its id.
    #[track_caller]
    pub fn read_message_id(&mut self) -> String {
        get_string(&self.expect_frame("message")["envelope"]["messageId"])
    }

    /// Asserts that the next frame is an ack. Returns its id, and its status or the prefix of its reason.
    #[track_caller]
    pub fn read_ack(&mut self) -> (String, String) {
        let ack = self.expect_frame("ack");
        assert_eq!(ack["status"] == "rejected", ack["reason"].is_string());
        (get_string(&ack["messageId"]), get_reason_prefix(ack.get("reason").unwrap_or(&ack["status"])))
    }

    /// Sends `frame`, and returns its ack's status or the prefix of its reason.
    #[track_caller]
    pub fn send_and_read_ack(&mut self, frame: &Value) -> String {
        self.send_frame(frame);
        let (id, outcome) = self.read_ack();
        assert_eq!(id, frame["envelope"]["messageId"]);
        outcome
    }

    /// Asserts, with a round trip, that the relay has handled every sent frame and that no frame is unread.
    #[track_caller]
    pub fn assert_no_pending_frames(&mut self) {
        self.send_frame(&json!({"type": "discover"}));
        self.expect_frame("discover_result");
    }

    /// Returns after the relay has unregistered the client.
    #[track_caller]
    pub fn log_out(mut self) {
        self.send_frame(&json!({"type": "presence", "status": "offline"}));
        assert_eq!(self.expect_frame("closed")["code"], 1000);
    }
}

pub fn get_string(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

pub fn get_reason_prefix(reason: &Value) -> String {
    get_string(reason).split(" (").next().unwrap().to_owned()
}
