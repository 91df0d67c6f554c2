//! Passing the steps of pairing between the relay and trust, and signing ours. Trust verifies the proofs.

use std::sync::Arc;

use backon::Retryable;
use doorkeep_config::Settings;
use doorkeep_domain::{PeerId, ThreadKey};
use doorkeep_policy::Route;
use doorkeep_threadline::{
    Identity, PublicKey,
    pairing::{Proof, Step, Transcript},
};
use strum::VariantArray;
use tokio::sync::mpsc;

use super::{codec::encode_outbox_message, key_cache::KeyCache};
use crate::{
    clients::{ClientError, PairingStep, StepKind, TrustService},
    core::Outbox,
    domain::{InboundMessage, Origin, PAIRING_THREAD_PREFIX},
    error::IngressError,
    retry::UNLIMITED_RETRIES,
};

/// For each route. Further steps are dropped, and their guests must retry.
const MAX_QUEUED_STEPS: usize = 1024;
/// The length of the longest field, a signature.
const MAX_FIELD_BYTES: usize = 128;

/// A received step with its sender.
type ReceivedStep = (PeerId, PairingStep);

/// Anyone can send a step in plaintext, so the sealed steps from known keys have a separate queue.
pub struct PairingQueues {
    plaintext: mpsc::Sender<ReceivedStep>,
    sealed: mpsc::Sender<ReceivedStep>,
}

impl PairingQueues {
    pub fn new() -> (Self, [mpsc::Receiver<ReceivedStep>; 2]) {
        let (plaintext, plaintext_receiver) = mpsc::channel(MAX_QUEUED_STEPS);
        let (sealed, sealed_receiver) = mpsc::channel(MAX_QUEUED_STEPS);
        (Self { plaintext, sealed }, [plaintext_receiver, sealed_receiver])
    }

    /// Queues the step in a message that trust consumed as pairing, and ignores an invalid one. Returns
    /// false if the queue is full.
    pub fn try_enqueue_step(&self, message: &InboundMessage, proof: Proof) -> bool {
        let queue = if message.route == Route::Sealed { &self.sealed } else { &self.plaintext };
        read_step(message, proof).is_none_or(|step| queue.try_send(step).is_ok())
    }
}

pub struct Pairing {
    pub(super) identity: Arc<Identity>,
    pub(super) settings: Arc<Settings>,
    pub(super) trust: TrustService,
    pub(super) keys: Arc<KeyCache>,
    pub(super) outbox: Arc<Outbox>,
}

impl Pairing {
    /// Signs a step that trust has planned, and stores it in the outbox.
    pub async fn send_step(&self, planned: PairingStep) -> Result<(), IngressError> {
        let peer_key: PublicKey = planned
            .peer_key
            .parse()
            .map_err(|cause| IngressError::new_malformed_argument("peer_key", cause))?;
        let invite = planned
            .invite_id
            .parse()
            .map_err(|cause| IngressError::new_malformed_argument("invite_id", cause))?;
        let (step, local_key) = (to_wire_step(planned.kind), self.identity.public_key());
        let (host, guest) =
            if step.is_sent_by_guest() { (peer_key, local_key) } else { (local_key, peer_key) };
        let transcript =
            Transcript { step, invite, host, guest, expiry: &planned.expiry, nonce: &planned.nonce };
        let body = transcript.to_body(&self.identity, self.settings.get_invite_labels(), &planned.tag);
        let cipher = (step != Step::Accept).then(|| self.keys.get_or_create(peer_key));
        let thread = ThreadKey {
            peer: peer_key.fingerprint(),
            thread_id: format!("{PAIRING_THREAD_PREFIX}{invite}").into(),
        };
        let encoded = encode_outbox_message(local_key.fingerprint(), &thread, &body, cipher.as_deref())?;
        let listed_text = format!("(pairing: {})", planned.kind);
        self.outbox.enqueue_message(thread, encoded, listed_text, Origin::default()).await.map(drop)
    }

    pub(super) async fn report_queued_steps(self: Arc<Self>, mut queue: mpsc::Receiver<ReceivedStep>) {
        while let Some((sender, step)) = queue.recv().await {
            if let Err(error) = self.report_step(sender, &step).await {
                tracing::warn!(
                    peer = sender.to_string(),
                    cause = error.to_string(),
                    "a step of pairing failed"
                );
            }
        }
    }

    /// Retries while trust is unavailable, and sends the step with which it responds.
    async fn report_step(&self, sender: PeerId, step: &PairingStep) -> Result<(), IngressError> {
        let report = || self.trust.report_pairing_step(sender, step.clone());
        match report.retry(UNLIMITED_RETRIES).when(ClientError::is_unavailable).await? {
            Some(response) => self.send_step(response).await,
            None => Ok(()),
        }
    }
}

fn read_step(message: &InboundMessage, proof: Proof) -> Option<ReceivedStep> {
    let wire_step = Step::from_body_type(&message.operation_name)?;
    let kind = *StepKind::VARIANTS.iter().find(|&&kind| to_wire_step(kind) == wire_step)?;
    let fields = [proof.iid, proof.id_b, proof.nonce, proof.tag, proof.sig];
    if fields.iter().any(|field| field.len() > MAX_FIELD_BYTES) {
        return None;
    }
    let [invite_id, peer_key, nonce, tag, signature] = fields;
    Some((
        message.sender?,
        PairingStep { kind, invite_id, peer_key, expiry: String::new(), nonce, tag, signature },
    ))
}

fn to_wire_step(kind: StepKind) -> Step {
    match kind {
        StepKind::Accept => Step::Accept,
        StepKind::Finish => Step::Finish,
        StepKind::Ack => Step::Ack,
        StepKind::Used => Step::Used,
    }
}
