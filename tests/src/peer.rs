//! A remote peer: encodes envelopes for a stack, and decodes the stack's envelopes.

use std::sync::Arc;

use doorkeep_threadline::{BASE64, Body, Envelope, EnvelopeHeader, Identity, PeerCipher, PublicKey};
use uuid::Uuid;

pub struct Peer {
    pub fingerprint: String,
    pub public_key: String,
    pub identity: Arc<Identity>,
    gateway_key: PublicKey,
    cipher: PeerCipher,
}

/// A message before it is encoded as an envelope.
#[derive(Clone)]
pub struct TestMessage {
    pub id: String,
    pub thread: String,
    pub body: Body,
    pub sent_at: jiff::Timestamp,
}

impl TestMessage {
    /// Returns a chat message on thread "t".
    pub fn new(text: &str) -> Self {
        Self {
            id: Uuid::new_v4().to_string(),
            thread: "t".into(),
            body: Body::new_chat(text),
            sent_at: jiff::Timestamp::now(),
        }
    }

    pub fn with_type(kind: &str, text: &str) -> Self {
        Self { body: Body::new_typed(kind, text), ..Self::new(text) }
    }

    pub fn with_body(body: Body) -> Self {
        Self { body, ..Self::new("") }
    }

    pub fn with_thread(self, thread: &str) -> Self {
        Self { thread: thread.into(), ..self }
    }
}

#[derive(Debug)]
pub struct ReceivedMessage {
    pub id: String,
    pub thread: String,
    pub is_sealed: bool,
    pub body: Body,
}

impl ReceivedMessage {
    pub fn is_ack(&self) -> bool {
        self.body.kind == doorkeep_threadline::BodyType::Named("ack".into())
    }
}

impl Peer {
    /// Returns a peer with a new identity, which sends to the gateway whose key is `gateway_key`.
    pub fn new(gateway_key: PublicKey) -> Self {
        Self::with_identity(Identity::generate(), gateway_key)
    }

    pub fn with_identity(identity: Identity, gateway_key: PublicKey) -> Self {
        let identity = Arc::new(identity);
        Self {
            fingerprint: identity.fingerprint().to_string(),
            public_key: identity.public_key().to_string(),
            cipher: PeerCipher::new(identity.clone(), gateway_key),
            identity,
            gateway_key,
        }
    }

    pub fn encode_plaintext(&self, message: &TestMessage) -> String {
        self.build_header(message).encode_plaintext(&message.body).unwrap()
    }

    /// Returns a plaintext envelope whose payload is `body_json` instead of the body of `message`.
    pub fn encode_plaintext_json(&self, message: &TestMessage, body_json: &str) -> String {
        let mut envelope = serde_json::to_value(self.build_header(message)).unwrap();
        envelope["payload"] = BASE64.encode_to_string(body_json).into();
        envelope.to_string()
    }

    pub fn encode_sealed(&self, message: &TestMessage) -> String {
        self.cipher.seal(&self.build_header(message), &message.body).unwrap()
    }

    /// Returns `None` if the envelope is addressed to another peer.
    pub fn decode_envelope(&self, json: &str) -> Option<ReceivedMessage> {
        let envelope =
            Some(Envelope::parse(json).unwrap()).filter(|envelope| envelope.to == self.fingerprint)?;
        let is_sealed = envelope.is_sealed();
        let body =
            if is_sealed { self.cipher.open(&envelope) } else { envelope.decode_plaintext_body() }.unwrap();
        Some(ReceivedMessage { id: envelope.message_id, thread: envelope.thread_id, is_sealed, body })
    }

    fn build_header<'a>(&self, message: &'a TestMessage) -> EnvelopeHeader<'a> {
        let (from, to) = (self.identity.fingerprint(), self.gateway_key.fingerprint());
        EnvelopeHeader {
            from,
            to,
            thread_id: &message.thread,
            message_id: &message.id,
            sent_at: message.sent_at,
        }
    }
}
