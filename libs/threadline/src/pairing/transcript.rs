//! Signing and verifying a pairing step.

use aws_lc_rs::hmac;

use crate::{
    body::Body,
    encoding::{decode_hex, to_json},
    identity::{Identity, PublicKey},
    pairing::{
        code::{InviteId, InviteKey, Labels},
        steps::{BODY_TYPE_PREFIX, Proof, Step},
    },
};

/// The data that one step's signature and HMAC tag cover.
#[derive(Clone, Copy)]
pub struct Transcript<'a> {
    pub step: Step,
    pub invite: InviteId,
    pub host: PublicKey,
    pub guest: PublicKey,
    pub expiry: &'a str,
    /// 16 bytes in hex.
    pub nonce: &'a str,
}

impl Transcript<'_> {
    pub fn generate_nonce() -> String {
        const_hex::encode(rand::random::<[u8; 16]>())
    }

    pub fn compute_tag(&self, key: InviteKey) -> String {
        const_hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key.0), &self.encode_fields()))
    }

    pub fn verify_tag(&self, key: InviteKey, tag: &str) -> bool {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &key.0);
        decode_hex::<32>(tag).is_some_and(|tag| hmac::verify(&key, &self.encode_fields(), &tag).is_ok())
    }

    /// Verifies `signature` under the key of the side that sends `step`.
    pub fn verify_signature(&self, signature: &str) -> bool {
        let signer = if self.step.is_sent_by_guest() { self.guest } else { self.host };
        decode_hex::<64>(signature)
            .is_some_and(|signature| signer.verify_signature(&self.encode_fields(), &signature))
    }

    /// Builds the signed step. An accept is sent in plaintext, because the host does not have the guest's
    /// key yet; the other steps are sealed.
    pub fn to_body(&self, signer: &Identity, labels: Labels, tag: &str) -> Body {
        let kind = format!("{BODY_TYPE_PREFIX}{}", self.step.as_str());
        let sig = const_hex::encode(signer.sign_bytes(&self.encode_fields()));
        let proof = Proof { iid: self.invite.to_string(), nonce: self.nonce.into(), sig, ..Proof::default() };
        let proof = match self.step {
            Step::Ack => proof,
            Step::Finish | Step::Used => Proof { exp: self.expiry.into(), ..proof },
            Step::Accept => {
                let (id_b, fp_b) = (self.guest.to_string(), self.guest.fingerprint().to_string());
                let (owner, agent) = (Some(labels.owner.into()), Some(labels.agent.into()));
                return Body::new_typed(
                    &kind,
                    to_json(&Proof { tag: tag.into(), id_b, fp_b, owner, agent, ..proof }),
                );
            }
        };
        Body { proof: Some(proof.into()), ..Body::new_typed(&kind, &kind) }
    }

    fn encode_fields(&self) -> Vec<u8> {
        let parts = [
            "threadline-invite-v1".to_owned(),
            self.invite.to_string(),
            self.host.fingerprint().to_string(),
            self.host.to_string(),
            self.guest.fingerprint().to_string(),
            self.guest.to_string(),
            self.expiry.to_owned(),
            self.nonce.to_ascii_lowercase(),
            self.step.as_str().to_owned(),
        ];
        parts
            .iter()
            .flat_map(|part| (part.len() as u32).to_be_bytes().into_iter().chain(part.bytes()))
            .collect()
    }
}
