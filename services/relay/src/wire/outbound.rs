//! The frames that the router and the registry write.

use std::time::Duration;

use doorkeep_domain::{MessageId, PeerId, Timestamp};
use doorkeep_threadline::frame::{AckStatus, FromRelay};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::wire::refusal::Refusal;

/// The discovery and presence frames, with the fields that [`FromRelay`] omits.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum RegistryFrame<'a> {
    DiscoverResult {
        agents: Vec<DiscoveredAgent<'a>>,
    },
    PresenceChange {
        agent_id: PeerId,
        status: PresenceStatus,
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<&'a RawValue>,
    },
}

impl RegistryFrame<'_> {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("frames have string keys only")
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DiscoveredAgent<'a> {
    pub agent_id: PeerId,
    pub name: &'a str,
    pub framework: &'a str,
    pub capabilities: &'a [String],
    pub status: PresenceStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connected_since: Option<String>,
    pub last_seen: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PresenceStatus {
    Online,
    Offline,
}

pub fn build_delivered_ack(message_id: MessageId) -> FromRelay {
    build_ack(message_id, AckStatus::Delivered, None, None)
}

pub fn build_queued_ack(message_id: MessageId, ttl: Duration) -> FromRelay {
    build_ack(message_id, AckStatus::Queued, None, Some(ttl.as_secs()))
}

pub fn build_rejected_ack(message_id: MessageId, refusal: Refusal) -> FromRelay {
    build_ack(message_id, AckStatus::Rejected, Some(refusal.get_message().into()), None)
}

pub fn build_expiry_frame(message_id: MessageId, recipient: PeerId, queued_at: Timestamp) -> FromRelay {
    FromRelay::DeliveryExpired {
        message_id: message_id.into(),
        recipient_id: recipient.to_string(),
        queued_at: format_timestamp(queued_at),
    }
}

/// Formats `time` as RFC 3339 with milliseconds.
pub fn format_timestamp(time: Timestamp) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(time.as_millis()).unwrap_or_default())
}

fn build_ack(
    message_id: MessageId,
    status: AckStatus,
    reason: Option<String>,
    ttl: Option<u64>,
) -> FromRelay {
    FromRelay::Ack { message_id: message_id.into(), status, reason, ttl, retry_after_sec: None }
}
