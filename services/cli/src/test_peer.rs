//! A peer for testing admission: an ordinary client of the relay, with its own key.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use doorkeep_config::{Home, ServiceId, Settings};
use doorkeep_domain::MessageId;
use doorkeep_policy::Operation;
use doorkeep_rpc::tls;
use doorkeep_system::files::create_private_file;
use doorkeep_threadline::{
    Body, BodyType, Envelope, EnvelopeHeader, Identity, PeerCipher, PublicKey,
    client::{self, Client, LoginMetadata},
};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use crate::{error::CliError, input::read_identity_file};

pub struct TestPeer {
    identity: Arc<Identity>,
    agent_key: PublicKey,
    client: Client,
}

/// One message from the test peer, and the responses to it.
#[derive(Serialize, Deserialize)]
pub struct Exchange {
    pub from: String,
    pub message_id: MessageId,
    pub acked: bool,
    pub answer: Option<String>,
    pub answer_sealed: bool,
}

pub fn load_or_create_identity(home: &Home) -> Result<Identity> {
    let path = home.operator_directory().join("test-peer.json");
    create_private_file(&path, &Identity::generate().to_json())?;
    read_identity_file(&path)
}

impl TestPeer {
    pub async fn connect_to_relay(
        home: &Home,
        settings: &Settings,
        identity: Identity,
        agent_key: PublicKey,
    ) -> Result<Self> {
        let url = settings.get_endpoint(ServiceId::RELAY).url;
        let connector = tls::create_relay_connector(home, settings)?;
        let metadata = LoginMetadata::new_unlisted("doorkeep test peer");
        let socket = client::log_in(&url, &identity, metadata, Some(connector)).await;
        let socket = socket.map_err(|cause| CliError::RelayUnreachable { url, cause: cause.into() })?;
        Ok(Self { identity: identity.into(), agent_key, client: Client(socket) })
    }

    /// Sends `body`, then waits up to `timeout` for an answer, or for the ack of a probe.
    pub async fn exchange_messages(
        &mut self,
        body: &Body,
        thread_id: &str,
        is_sealed: bool,
        timeout: Duration,
    ) -> Result<Exchange> {
        let (from, to) = (self.identity.fingerprint(), self.agent_key.fingerprint());
        let message_id = Uuid::new_v4().to_string();
        let header =
            EnvelopeHeader { from, to, thread_id, message_id: &message_id, sent_at: jiff::Timestamp::now() };
        let cipher = PeerCipher::new(self.identity.clone(), self.agent_key);
        let envelope = if is_sealed { cipher.seal(&header, body) } else { header.encode_plaintext(body) };
        self.client.send_envelope(&envelope?).await?;

        let sent_at = header.sent_at.as_millisecond();
        let deadline =
            Instant::now().checked_add(timeout).context(CliError::DurationOutOfRange { option: "--wait" })?;
        let is_probe = matches!(&body.kind, BodyType::Named(name) if Operation::from_name(name).is_probe());
        let mut exchange = Exchange {
            from: from.to_string(),
            message_id: message_id.into(),
            acked: false,
            answer: None,
            answer_sealed: false,
        };
        while exchange.answer.is_none() && !(is_probe && exchange.acked) {
            let Ok(received) = timeout_at(deadline, self.client.receive_envelope()).await else { break };
            let received = received?;
            let envelope = Envelope::parse(&received)?;
            // The relay may have queued answers to an earlier message.
            if envelope.from != to.to_string()
                || envelope.thread_id != thread_id
                || envelope.parse_timestamp()?.as_millisecond() < sent_at
            {
                continue;
            }
            let body =
                if envelope.is_sealed() { cipher.open(&envelope) } else { envelope.decode_plaintext_body() }?;
            match body.kind {
                BodyType::Named(name) if Operation::from_name(&name) == Operation::ACK => {
                    exchange.acked = true
                }
                _ => (exchange.answer, exchange.answer_sealed) = (body.text, envelope.is_sealed()),
            }
        }
        Ok(exchange)
    }
}
