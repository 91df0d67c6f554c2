//! The JSON frames between a client and a relay.

use std::borrow::Cow;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{encoding::to_json, json::parse_lossy};

pub const MAX_ENVELOPE_BYTES: usize = 256 * 1024;
pub const MAX_FRAME_BYTES: usize = MAX_ENVELOPE_BYTES + 1024;
/// The close code for a connection whose identity has logged in again elsewhere.
pub const CLOSE_DISPLACED: u16 = 4001;

/// A frame. The envelope of a `message` frame is left unparsed.
#[derive(Debug)]
pub enum Frame<'a, Control> {
    /// The JSON of the envelope in a `message` frame.
    Message(&'a str),
    Control(Control),
}

impl<'a, Control: DeserializeOwned> Frame<'a, Control> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct FrameHeader<'a> {
            #[serde(borrow, rename = "type")]
            kind: Cow<'a, str>,
            #[serde(borrow)]
            envelope: Option<&'a RawValue>,
        }
        // Serde would read an array into the fields by position.
        if !json.trim_start().starts_with('{') {
            return Err(serde::de::Error::custom("a frame is an object"));
        }
        let header: FrameHeader = serde_json::from_str(json)?;
        if header.kind != "message" {
            return parse_lossy(json.as_bytes()).map(Self::Control);
        }
        let envelope = header.envelope.ok_or_else(|| serde::de::Error::missing_field("envelope"))?;
        Ok(Self::Message(envelope.get()))
    }
}

/// Wraps the JSON `envelope` in a `message` frame.
pub fn build_message_frame(envelope: &str) -> String {
    [r#"{"type":"message","envelope":"#, envelope, "}"].concat()
}

/// The frames other than `message` that a client acts on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum FromRelay {
    Challenge {
        nonce: String,
    },
    AuthOk {
        session_id: String,
        /// In milliseconds.
        heartbeat_interval: u64,
    },
    AuthError {
        code: String,
        message: String,
    },
    Error {
        code: String,
        message: String,
    },
    Ack {
        message_id: String,
        status: AckStatus,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        /// In seconds.
        #[serde(skip_serializing_if = "Option::is_none")]
        ttl: Option<u64>,
        /// With a rate-limit rejection: the seconds until the relay accepts messages again.
        #[serde(skip_serializing_if = "Option::is_none")]
        retry_after_sec: Option<u64>,
    },
    Ping {
        #[serde(default)]
        timestamp: serde_json::Value,
    },
    Displaced {
        #[serde(default)]
        reason: String,
    },
    DeliveryExpired {
        message_id: String,
        recipient_id: String,
        queued_at: String,
    },
    DiscoverResult {
        #[serde(deserialize_with = "deserialize_valid_agents")]
        agents: Vec<DiscoveredAgent>,
    },
    #[serde(other)]
    Other,
}

/// An agent in a discovery result. The agent chose its own metadata, so it is untrusted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DiscoveredAgent {
    pub agent_id: String,
    pub name: Option<String>,
    pub framework: Option<String>,
    pub capabilities: Option<Vec<String>>,
    pub status: Option<String>,
}

/// Skips malformed entries: the public relay forwards each agent's metadata without validating it.
fn deserialize_valid_agents<'de, D: serde::Deserializer<'de>>(
    agents: D,
) -> Result<Vec<DiscoveredAgent>, D::Error> {
    Ok(Vec::deserialize(agents)?.into_iter().flat_map(serde_json::from_value).collect())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AckStatus {
    /// Written to the recipient's socket, which does not imply that the recipient processed it.
    Delivered,
    Queued,
    Rejected,
}

impl FromRelay {
    pub fn to_json(&self) -> String {
        to_json(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn malformed_agent_is_skipped_in_a_discovery_result() {
        let json = r#"{"type":"discover_result","agents":[{"capabilities":"chat"},{"agentId":"b"}]}"#;
        let agents = vec![DiscoveredAgent { agent_id: "b".into(), ..DiscoveredAgent::default() }];
        assert_eq!(serde_json::from_str(json).ok(), Some(FromRelay::DiscoverResult { agents }));
    }

    #[test]
    fn unpaired_surrogate_in_a_name_is_replaced() {
        let json = r#"{"type":"discover_result","agents":[{"name":"\ud83d"}]}"#;
        let Ok(Frame::Control(FromRelay::DiscoverResult { agents })) = Frame::parse(json) else { panic!() };
        assert_eq!(agents[0].name.as_deref(), Some("\u{fffd}"));
    }

    #[test]
    fn array_is_not_a_frame() {
        for json in [r#"["message",{}]"#, r#"["displaced","why"]"#] {
            assert!(Frame::<FromRelay>::parse(json).is_err(), "{json}");
        }
    }
}
