//! Parsing and validating envelopes, and encoding plaintext ones.

use std::borrow::Cow;

use doorkeep_domain::PeerId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::{
    body::Body,
    encoding::{BASE64, to_json},
    error::EnvelopeError,
};

pub const MAX_THREAD_ID_BYTES: usize = 1024;
const MAX_MESSAGE_ID_BYTES: usize = 128;

/// A received envelope. Only the JSON types of its fields have been validated.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope<'a> {
    #[serde(borrow)]
    pub from: Cow<'a, str>,
    #[serde(borrow)]
    pub to: Cow<'a, str>,
    pub thread_id: String,
    pub message_id: String,
    #[serde(borrow, default)]
    timestamp: Cow<'a, str>,
    /// Bytes skip UTF-8 validation, which base64 decoding makes redundant.
    #[serde(borrow)]
    payload: Cow<'a, [u8]>,
    nonce: Option<IgnoredAny>,
    salt: Option<IgnoredAny>,
    ephemeral_pub_key: Option<IgnoredAny>,
    #[serde(skip)]
    pub(crate) json: &'a str,
}

impl<'a> Envelope<'a> {
    pub fn parse(json: &'a str) -> Result<Self, EnvelopeError> {
        match serde_json::from_str(json) {
            Ok(envelope) if json.trim_start().starts_with('{') => Ok(Self { json, ..envelope }),
            _ => Err(EnvelopeError::Malformed),
        }
    }

    /// A signature alone does not count: some clients sign plaintext.
    pub fn is_sealed(&self) -> bool {
        self.nonce.is_some() || self.salt.is_some() || self.ephemeral_pub_key.is_some()
    }

    pub fn has_valid_message_id(&self) -> bool {
        (1..=MAX_MESSAGE_ID_BYTES).contains(&self.message_id.len())
            && self.message_id.bytes().all(|byte| matches!(byte, b' '..=b'~'))
    }

    /// Validates `from`, `to`, `messageId` and `threadId`.
    pub fn validate_header(&self, recipient: PeerId) -> Result<(), EnvelopeError> {
        if self.from.parse::<PeerId>().is_err() {
            Err(EnvelopeError::Malformed)
        } else if self.to.parse() != Ok(recipient) {
            Err(EnvelopeError::WrongRecipient)
        } else if !self.has_valid_message_id() {
            Err(EnvelopeError::BadMessageId)
        } else if self.thread_id.len() > MAX_THREAD_ID_BYTES {
            Err(EnvelopeError::ThreadIdTooLong)
        } else {
            Ok(())
        }
    }

    pub fn parse_timestamp(&self) -> Result<Timestamp, EnvelopeError> {
        self.timestamp.parse().map_err(|_| EnvelopeError::Malformed)
    }

    pub fn decode_plaintext_body(&self) -> Result<Body, EnvelopeError> {
        Body::parse(&self.decode_payload()?)
    }

    pub(crate) fn decode_payload(&self) -> Result<Vec<u8>, EnvelopeError> {
        BASE64.decode_to_vec(&self.payload).map_err(|_| EnvelopeError::Malformed)
    }
}

/// The fields of an outgoing envelope, other than its payload.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvelopeHeader<'a> {
    pub from: PeerId,
    pub to: PeerId,
    pub thread_id: &'a str,
    pub message_id: &'a str,
    #[serde(rename = "timestamp", serialize_with = "serialize_with_milliseconds")]
    pub sent_at: Timestamp,
}

impl EnvelopeHeader<'_> {
    /// Returns the JSON of a plaintext envelope.
    pub fn encode_plaintext(&self, body: &Body) -> Result<String, EnvelopeError> {
        #[derive(Serialize)]
        struct Plaintext<'a> {
            #[serde(flatten)]
            header: &'a EnvelopeHeader<'a>,
            payload: String,
        }
        self.check_thread_id()?;
        let payload = BASE64.encode_to_string(body.to_plaintext_json()?);
        Ok(to_json(&Plaintext { header: self, payload }))
    }

    pub(crate) fn check_thread_id(&self) -> Result<(), EnvelopeError> {
        if self.thread_id.len() > MAX_THREAD_ID_BYTES { Err(EnvelopeError::ThreadIdTooLong) } else { Ok(()) }
    }
}

fn serialize_with_milliseconds<S: serde::Serializer>(
    time: &Timestamp,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.3}"))
}
