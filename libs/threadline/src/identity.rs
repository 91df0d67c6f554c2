//! Ed25519 identities, their public keys and their fingerprints.

use std::{fmt, str::FromStr};

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use doorkeep_domain::PeerId;
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

use crate::encoding::{BASE64, decode_hex, to_json};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("a public key is 64 hex digits")]
    NotAKey,
    #[error("a peer is a fingerprint (32 hex digits) or a public key (64)")]
    NotAPeer,
    #[error("this is not a valid Ed25519 key: it is off the curve, non-canonical or of small order")]
    Weak,
    #[error("not an identity file: {0}")]
    NotAnIdentity(String),
    #[error("the private key is encrypted; use the unencrypted threadline/identity.json")]
    Encrypted,
    #[error("the public key does not belong to the private key")]
    Mismatch,
}

/// A key that is on the curve, canonical and not of small order. Anyone can forge a signature under a
/// key of small order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(pub(crate) VerifyingKey);

impl PublicKey {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, KeyError> {
        let bytes: &[u8; 32] = bytes.try_into().map_err(|_| KeyError::NotAKey)?;
        let key = VerifyingKey::from_bytes(bytes).map_err(|_| KeyError::Weak)?;
        let is_canonical = key.to_edwards().compress().as_bytes() == bytes;
        if key.is_weak() || !is_canonical { Err(KeyError::Weak) } else { Ok(Self(key)) }
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }

    pub fn fingerprint(&self) -> PeerId {
        PeerId(std::array::from_fn(|index| self.as_bytes()[index]))
    }

    pub fn verify_signature(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.as_bytes()).verify(message, signature).is_ok()
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(hex: &str) -> Result<Self, KeyError> {
        Self::from_bytes(&decode_hex::<32>(hex).ok_or(KeyError::NotAKey)?)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&const_hex::encode(self.as_bytes()))
    }
}

/// A peer as an operator names one: by fingerprint, or by the whole public key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    pub fingerprint: PeerId,
    pub key: Option<PublicKey>,
}

impl FromStr for Peer {
    type Err = KeyError;

    fn from_str(hex: &str) -> Result<Self, KeyError> {
        if let Ok(fingerprint) = hex.parse() {
            return Ok(Self { fingerprint, key: None });
        }
        let key = PublicKey::from_bytes(&decode_hex::<32>(hex).ok_or(KeyError::NotAPeer)?)?;
        Ok(Self { fingerprint: key.fingerprint(), key: Some(key) })
    }
}

/// An agent's private key.
#[derive(Clone)]
pub struct Identity(pub(crate) SigningKey);

/// instar's `identity.json`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct IdentityFile {
    public_key: String,
    private_key: String,
    private_key_encryption: Option<String>,
    created_at: Option<String>,
}

impl Identity {
    pub fn generate() -> Self {
        Self::from_seed(rand::random())
    }

    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    pub fn from_json(json: &str) -> Result<Self, KeyError> {
        let file: IdentityFile = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| KeyError::NotAnIdentity(error.to_string()))?;
        if file.private_key_encryption.is_some_and(|cipher| cipher != "none") {
            return Err(KeyError::Encrypted);
        }
        let decode_key = |field: &str, text: &str| {
            decode_hex::<32>(text)
                .or_else(|| BASE64.decode_to_vec(text).ok()?.try_into().ok())
                .ok_or_else(|| KeyError::NotAnIdentity(format!("{field} is not 32 bytes of base64 or hex")))
        };
        let identity = Self::from_seed(decode_key("privateKey", &file.private_key)?);
        let keys_match = *identity.public_key().as_bytes() == decode_key("publicKey", &file.public_key)?;
        if keys_match { Ok(identity) } else { Err(KeyError::Mismatch) }
    }

    pub fn to_json(&self) -> String {
        to_json(&IdentityFile {
            public_key: BASE64.encode_to_string(self.public_key().as_bytes()),
            private_key: BASE64.encode_to_string(self.0.as_bytes()),
            private_key_encryption: Some("none".into()),
            created_at: Some(format!("{:.3}", jiff::Timestamp::now())),
        })
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub fn fingerprint(&self) -> PeerId {
        self.public_key().fingerprint()
    }

    pub(crate) fn sign_base64(&self, message: &[u8]) -> String {
        BASE64.encode_to_string(self.sign_bytes(message))
    }

    pub(crate) fn sign_bytes(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_and_weak_keys_are_refused() {
        let small_order = format!("01{}", "00".repeat(31));
        let off_curve = format!("02{}", "00".repeat(31));
        let non_canonical = format!("f0{}7f", "ff".repeat(30));
        for key in [small_order, off_curve, non_canonical] {
            assert_eq!(key.parse::<PublicKey>(), Err(KeyError::Weak), "{key}");
        }
    }

    #[test]
    fn identity_round_trips_through_json() {
        let identity = Identity::generate();
        assert_eq!(Identity::from_json(&identity.to_json()).unwrap().public_key(), identity.public_key());
    }

    #[test]
    fn file_with_a_mismatched_public_key_is_refused() {
        let file = format!(
            r#"{{"privateKey": "{}", "publicKey": "{}"}}"#,
            "11".repeat(32),
            Identity::generate().public_key()
        );
        assert_eq!(Identity::from_json(&file).err(), Some(KeyError::Mismatch));
    }
}
