//! `tlinv1` invite codes.

use std::{fmt, str::FromStr};

use aws_lc_rs::digest::{SHA256, digest};
use base64_simd::URL_SAFE_NO_PAD;
use doorkeep_domain::PeerId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    encoding::{decode_hex, to_json},
    identity::PublicKey,
    json::parse_lossy,
    pairing::hkdf::derive_bytes,
};

const PREFIX: &str = "tlinv1:";
const CHECKSUM_BYTES: usize = 4;

/// No variant quotes the code, which contains a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodeError {
    #[error("an invite code starts with tlinv1:")]
    NotACode,
    #[error("the code is damaged or cut off; copy it again")]
    Corrupt,
    #[error("the code's `{0}` is not valid")]
    BadField(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InviteId(pub [u8; 16]);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("an invite's id is 32 hex digits")]
pub struct InvalidInviteId;

impl FromStr for InviteId {
    type Err = InvalidInviteId;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        decode_hex(hex).map(Self).ok_or(InvalidInviteId)
    }
}

impl fmt::Display for InviteId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&const_hex::encode(self.0))
    }
}

/// The HMAC key derived from an invite's secret. It is sufficient to accept the invite, so it is secret too.
#[derive(Clone, Copy)]
pub struct InviteKey(pub [u8; 32]);

/// The unsigned names in an invite code or an accept. instar refuses a blank `owner`.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    pub owner: &'a str,
    pub agent: &'a str,
}

pub struct InviteCode {
    pub id: InviteId,
    pub host: PublicKey,
    pub expires_at: Timestamp,
    /// `expires_at` exactly as the host formatted it. Both sides sign this text.
    pub expiry: String,
    /// The only agent that may accept it, if the host chose one.
    pub bound_to: Option<PeerId>,
    secret: [u8; 32],
}

#[derive(Serialize, Deserialize)]
struct Fields {
    v: u32,
    iid: String,
    fp: String,
    key: String,
    #[serde(default)]
    owner: String,
    #[serde(default)]
    agent: String,
    secret: String,
    exp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    bind: Option<String>,
}

impl InviteCode {
    pub fn generate(host: PublicKey, expires_at: Timestamp) -> Self {
        let (id, secret) = rand::random();
        Self {
            id: InviteId(id),
            host,
            expires_at,
            expiry: format!("{expires_at:.3}"),
            bound_to: None,
            secret,
        }
    }

    pub fn derive_key(&self) -> InviteKey {
        InviteKey(derive_bytes(&self.secret, &self.id.0, "threadline-invite-mac-v1"))
    }

    /// Returns the `tlinv1:` code, which contains the secret.
    pub fn encode_with_secret(&self, labels: Labels) -> String {
        let json = to_json(&Fields {
            v: 1,
            iid: self.id.to_string(),
            fp: self.host.fingerprint().to_string(),
            key: self.host.to_string(),
            owner: labels.owner.into(),
            agent: labels.agent.into(),
            secret: const_hex::encode(self.secret),
            exp: self.expiry.clone(),
            bind: self.bound_to.map(|peer| peer.to_string()),
        });
        format!("{PREFIX}{}.{}", URL_SAFE_NO_PAD.encode_to_string(&json), compute_checksum(json.as_bytes()))
    }
}

/// The code may be embedded in other text, such as a forwarded message.
impl FromStr for InviteCode {
    type Err = CodeError;

    fn from_str(text: &str) -> Result<Self, CodeError> {
        let (_, code) = text.split_once(PREFIX).ok_or(CodeError::NotACode)?;
        let mut parts = code.split(|character: char| {
            !character.is_ascii_alphanumeric() && character != '-' && character != '_'
        });
        let json = URL_SAFE_NO_PAD
            .decode_to_vec(parts.next().unwrap_or_default())
            .map_err(|_| CodeError::Corrupt)?;
        if parts.next() != Some(&compute_checksum(&json)) {
            return Err(CodeError::Corrupt);
        }
        let fields: Fields = parse_lossy(&json).map_err(|_| CodeError::Corrupt)?;
        let host: PublicKey = require_field("key", fields.key.parse().ok())?;
        require_field("v", (fields.v == 1).then_some(()))?;
        require_field("fp", (fields.fp.parse() == Ok(host.fingerprint())).then_some(()))?;
        Ok(Self {
            id: require_field("iid", fields.iid.parse().ok())?,
            host,
            expires_at: require_field("exp", fields.exp.parse().ok())?,
            expiry: fields.exp,
            bound_to: fields.bind.map(|peer| require_field("bind", peer.parse().ok())).transpose()?,
            secret: require_field("secret", decode_hex(&fields.secret))?,
        })
    }
}

fn require_field<T>(name: &'static str, value: Option<T>) -> Result<T, CodeError> {
    value.ok_or(CodeError::BadField(name))
}

fn compute_checksum(json: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode_to_string(&digest(&SHA256, json).as_ref()[..CHECKSUM_BYTES])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::Identity;

    #[test]
    fn code_is_parsed_from_surrounding_text_and_truncation_is_detected() {
        let invite = InviteCode::generate(Identity::generate().public_key(), Timestamp::now());
        let code = invite.encode_with_secret(Labels { owner: "Ada", agent: "echo" });
        let parsed: InviteCode = format!("Here you are: {code}. See you!").parse().unwrap();
        assert_eq!(
            (parsed.id, parsed.host, parsed.derive_key().0),
            (invite.id, invite.host, invite.derive_key().0)
        );
        assert_eq!(code[..code.len() - 1].parse::<InviteCode>().err(), Some(CodeError::Corrupt));
        assert_eq!("hello".parse::<InviteCode>().err(), Some(CodeError::NotACode));
    }
}
