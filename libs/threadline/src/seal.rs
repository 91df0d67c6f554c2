//! The sealed route: X25519, HKDF-SHA256 and XChaCha20-Poly1305 under an Ed25519 signature.

use std::sync::Arc;

use aws_lc_rs::{
    agreement::{self, PrivateKey, UnparsedPublicKey, X25519},
    hkdf::{HKDF_SHA256, Salt},
};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use serde_json::{Map, Value};

use crate::{
    body::Body,
    encoding::{BASE64, to_json},
    envelope::{Envelope, EnvelopeHeader},
    error::EnvelopeError,
    identity::{Identity, PublicKey},
};

const KEY_LABEL: &[u8] = b"threadline-relay-v1";

type Fields = Map<String, Value>;

/// Seals to one peer and opens what that peer sealed. It caches the static-static half of the
/// key agreement, which is the same for every message between the two.
pub struct PeerCipher {
    identity: Arc<Identity>,
    secret: PrivateKey,
    peer: PublicKey,
    static_secret: [u8; 32],
}

impl PeerCipher {
    pub fn new(identity: Arc<Identity>, peer: PublicKey) -> Self {
        let secret = create_x25519_key(&identity.0.to_scalar_bytes());
        let static_secret = compute_shared_secret(&secret, peer.0.to_montgomery().as_bytes())
            .expect("a PublicKey is not of small order");
        Self { identity, secret, peer, static_secret }
    }

    pub fn peer_key(&self) -> PublicKey {
        self.peer
    }

    /// Returns the JSON of a sealed envelope.
    pub fn seal(&self, header: &EnvelopeHeader, body: &Body) -> Result<String, EnvelopeError> {
        header.check_thread_id()?;
        let ephemeral = create_x25519_key(&rand::random());
        let ephemeral_public = ephemeral.compute_public_key().map_err(|_| EnvelopeError::BadSeal)?;
        let (nonce, salt): ([u8; 24], [u8; 32]) = rand::random();

        let Ok(Value::Object(mut fields)) = serde_json::to_value(header) else {
            return Err(EnvelopeError::Malformed);
        };
        set_base64_field(&mut fields, "ephemeralPubKey", ephemeral_public.as_ref());
        set_base64_field(&mut fields, "nonce", &nonce);
        set_base64_field(&mut fields, "salt", &salt);
        set_base64_field(&mut fields, "payload", &[]);

        let cipher = self.derive_cipher(
            compute_shared_secret(&ephemeral, self.peer.0.to_montgomery().as_bytes())?,
            &salt,
        )?;
        let (plaintext, associated_data) = (body.to_sealed_json()?, to_canonical_json(&mut fields));
        let payload = Payload { msg: plaintext.as_bytes(), aad: associated_data.as_bytes() };
        set_base64_field(
            &mut fields,
            "payload",
            &cipher.encrypt(&nonce.into(), payload).map_err(|_| EnvelopeError::BadSeal)?,
        );
        let signature = self.identity.sign_base64(to_canonical_json(&mut fields).as_bytes());
        fields.insert("signature".into(), signature.into());
        Ok(to_json(&fields))
    }

    pub fn open(&self, envelope: &Envelope) -> Result<Body, EnvelopeError> {
        // Parsed again as a map, because the signature also covers unknown fields.
        let mut fields: Fields = serde_json::from_str(envelope.json).map_err(|_| EnvelopeError::Malformed)?;
        let signature: [u8; 64] = get_base64_field(&fields, "signature")?;
        fields.remove("signature");
        if !self.peer.verify_signature(to_canonical_json(&mut fields).as_bytes(), &signature) {
            return Err(EnvelopeError::BadSeal);
        }
        set_base64_field(&mut fields, "payload", &[]);

        let ephemeral_secret =
            compute_shared_secret(&self.secret, &get_base64_field(&fields, "ephemeralPubKey")?)?;
        let cipher = self.derive_cipher(ephemeral_secret, &get_base64_field(&fields, "salt")?)?;
        let nonce: [u8; 24] = get_base64_field(&fields, "nonce")?;
        let (ciphertext, associated_data) = (envelope.decode_payload()?, to_canonical_json(&mut fields));
        let payload = Payload { msg: &ciphertext, aad: associated_data.as_bytes() };
        Body::parse(&cipher.decrypt(&nonce.into(), payload).map_err(|_| EnvelopeError::BadSeal)?)
    }

    fn derive_cipher(
        &self,
        ephemeral_secret: [u8; 32],
        salt: &[u8; 32],
    ) -> Result<XChaCha20Poly1305, EnvelopeError> {
        let mut key = [0; 32];
        Salt::new(HKDF_SHA256, salt)
            .extract([ephemeral_secret, self.static_secret].as_flattened())
            .expand(&[KEY_LABEL], HKDF_SHA256)
            .and_then(|material| material.fill(&mut key))
            .map_err(|_| EnvelopeError::BadSeal)?;
        Ok(XChaCha20Poly1305::new(&key.into()))
    }
}

fn create_x25519_key(bytes: &[u8; 32]) -> PrivateKey {
    PrivateKey::from_private_key(&X25519, bytes).expect("any 32 bytes are an X25519 secret")
}

/// Fails on a public key of small order, which would make the secret all zeros.
fn compute_shared_secret(secret: &PrivateKey, public: &[u8; 32]) -> Result<[u8; 32], EnvelopeError> {
    agreement::agree(secret, UnparsedPublicKey::new(&X25519, public), EnvelopeError::BadSeal, |shared| {
        shared.try_into().map_err(|_| EnvelopeError::BadSeal)
    })
}

/// Compact JSON with the top-level keys sorted. Serde escapes strings as JavaScript does.
fn to_canonical_json(fields: &mut Fields) -> String {
    fields.sort_keys();
    to_json(fields)
}

fn set_base64_field(fields: &mut Fields, name: &str, bytes: &[u8]) {
    fields.insert(name.into(), BASE64.encode_to_string(bytes).into());
}

fn get_base64_field<const N: usize>(fields: &Fields, name: &str) -> Result<[u8; N], EnvelopeError> {
    let decoded = fields.get(name).and_then(Value::as_str).and_then(|text| BASE64.decode_to_vec(text).ok());
    decoded.and_then(|bytes| bytes.try_into().ok()).ok_or(EnvelopeError::BadSeal)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seal_as(sender: &Arc<Identity>, claimed_sender: &Identity, recipient: &Identity) -> String {
        let header = EnvelopeHeader {
            from: claimed_sender.fingerprint(),
            to: recipient.fingerprint(),
            thread_id: "thread",
            message_id: "id",
            sent_at: jiff::Timestamp::now(),
        };
        PeerCipher::new(sender.clone(), recipient.public_key()).seal(&header, &Body::new_chat("hi")).unwrap()
    }

    #[test]
    fn only_an_unmodified_envelope_from_the_pinned_key_opens() {
        let [alice, bob, forger] = [(); 3].map(|()| Arc::new(Identity::generate()));
        let cipher_for_alice = PeerCipher::new(bob.clone(), alice.public_key());
        let open = |json: &str| cipher_for_alice.open(&Envelope::parse(json).unwrap());

        let authentic = seal_as(&alice, &alice, &bob);
        assert_eq!(open(&authentic), Ok(Body::new_chat("hi")));
        assert_eq!(open(&authentic.replace("\"thread\"", "\"other\"")), Err(EnvelopeError::BadSeal));
        assert_eq!(open(&seal_as(&forger, &alice, &bob)), Err(EnvelopeError::BadSeal));

        let mut resigned: Fields = serde_json::from_str(&authentic).unwrap();
        resigned.insert("signature".into(), forger.sign_base64(b"anything").into());
        assert_eq!(open(&to_json(&resigned)), Err(EnvelopeError::BadSeal));
    }
}
