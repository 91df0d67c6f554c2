//! The frames that the relay reads.

use std::borrow::Cow;

use doorkeep_threadline::frame::Frame;
use serde::Deserialize;
use serde_json::Value;
use tokio_tungstenite::tungstenite::Message;

use crate::wire::refusal::Refusal;

/// Bounds memory use: the id of every undelivered message stays in memory.
const MAX_MESSAGE_ID_BYTES: usize = 256;

/// The frames other than `message` that a client may send.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum FromClient {
    Auth(AuthRequest),
    Ack {},
    Pong {},
    Discover { filter: Option<DiscoveryFilter> },
    Subscribe { agent_ids: Option<Vec<String>> },
    Presence { status: String },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AuthRequest {
    pub agent_id: String,
    pub public_key: String,
    pub signature: String,
    pub metadata: Option<Value>,
    pub visibility: Option<Visibility>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    Public,
    #[default]
    Unlisted,
    Private,
}

#[derive(Default, Deserialize)]
pub struct DiscoveryFilter {
    pub name: Option<String>,
    pub framework: Option<String>,
    pub capability: Option<String>,
}

/// The only fields of an envelope that the relay reads. A duplicate field fails the parse, since the
/// recipient could otherwise read a different `from` than the one that was checked.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvelopeHeader<'a> {
    #[serde(borrow)]
    pub from: Cow<'a, str>,
    #[serde(borrow)]
    pub to: Cow<'a, str>,
    #[serde(borrow)]
    pub message_id: Cow<'a, str>,
}

impl<'a> EnvelopeHeader<'a> {
    /// Returns `None` unless `envelope` is an object with these fields and a `messageId` of 1 to 256 bytes.
    pub fn parse(envelope: &'a str) -> Option<Self> {
        let header: Self = serde_json::from_str(envelope).ok()?;
        // Serde would also accept an array of three strings.
        let is_object = envelope.starts_with('{');
        (is_object && (1..=MAX_MESSAGE_ID_BYTES).contains(&header.message_id.len())).then_some(header)
    }
}

/// Returns `None` if `message` is a WebSocket ping or pong.
pub fn parse_frame(message: &Message) -> Option<Result<Frame<'_, FromClient>, Refusal>> {
    let json = match message {
        Message::Text(text) => Some(text.as_str()),
        Message::Binary(bytes) => str::from_utf8(bytes).ok(),
        _ => return None,
    };
    // The parser's error is discarded, because it quotes the peer's text.
    Some(json.and_then(|json| Frame::parse(json).ok()).ok_or(Refusal::InvalidFrame))
}
