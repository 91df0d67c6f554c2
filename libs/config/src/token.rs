//! Bearer tokens, their digests, and the roles whose tokens the home stores.

use std::{fmt, str::FromStr};

use anyhow::{Context, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use secrecy::{ExposeSecret, SecretString};

/// Starts every session's token, so that no other token is ever sent off to be looked up.
pub const SESSION_TOKEN_PREFIX: &str = "dks";
const AGENT_TOKEN_PREFIX: &str = "dka";

/// A bearer secret. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, Debug)]
pub struct Token(SecretString);

impl Token {
    pub fn generate(prefix: &str) -> Self {
        Self(format!("{prefix}_{}", const_hex::encode(rand::random::<[u8; 32]>())).into())
    }

    pub fn reveal(&self) -> &str {
        self.0.expose_secret()
    }

    pub fn is_session_token(&self) -> bool {
        self.reveal().starts_with(SESSION_TOKEN_PREFIX)
    }

    pub fn is_agent_token(&self) -> bool {
        self.reveal().starts_with(AGENT_TOKEN_PREFIX)
    }

    pub fn compute_digest(&self) -> Digest {
        Digest(std::array::from_fn({
            let hash = digest(&SHA256, self.reveal().as_bytes());
            move |index| hash.as_ref()[index]
        }))
    }
}

impl FromStr for Token {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let is_valid = (16..=256).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(is_valid, "a token is 16 to 256 visible ASCII characters");
        Ok(Self(text.into()))
    }
}

/// A token's SHA-256. The timing of a comparison reveals nothing of the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(pub [u8; 32]);

impl FromStr for Digest {
    type Err = anyhow::Error;

    fn from_str(hex: &str) -> anyhow::Result<Self> {
        const_hex::decode_to_array(hex)
            .map(Self)
            .ok()
            .context("a token's digest is damaged; run `doorkeep init`")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&const_hex::encode(self.0))
    }
}

/// The roles whose tokens are stored in the home.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum TokenRole {
    /// May make every call
    Operator,
    /// Your own agent, through `doorkeep mcp`: it may write to peers and read the inbox
    Agent,
    /// The relay-ingress service
    Ingress,
}

impl TokenRole {
    pub const ALL: [Self; 3] = [Self::Operator, Self::Agent, Self::Ingress];

    pub fn generate_token(self) -> Token {
        Token::generate(match self {
            Self::Operator => "dko",
            Self::Agent => AGENT_TOKEN_PREFIX,
            Self::Ingress => "dki",
        })
    }
}
