//! Converting between the API's protobuf messages and the service's types.

use doorkeep_domain::MessageId;
use doorkeep_proto::{ingress::v1 as proto, session::v1::DeferReason, to_proto_timestamp, trust::v1::Route};
use doorkeep_telemetry::Trace;

use crate::{
    core::{Explanation, InboxCounts, MessagePart, ReadOptions},
    domain::{FailureReason, InboxMessage, InboxState, OutboxMessage, OutboxState, WithholdReason},
    error::IngressError,
    store::inbox::ReadScope,
    transport::threadline::{
        ConnectionFailure, ConnectionState, ConnectionStatus, ListedAgent, PlaintextParts,
    },
};

/// Implements the conversion from a domain enum to the protobuf enum with the same name and variants.
macro_rules! impl_into_proto {
    ($name:ident: $($variant:ident),+) => {
        impl From<$name> for proto::$name {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => Self::$variant,)+
                }
            }
        }
    };
}

impl_into_proto!(InboxState: Waiting, Delivered, Withheld);
impl_into_proto!(WithholdReason: TrustChanged, PartiallyRead);
impl_into_proto!(OutboxState: Pending, Queued, Sent, Acked, Refused, Failed);
impl_into_proto!(FailureReason: TrustChanged, Rejected, Expired, RateLimited, QueueFull);

impl From<InboxMessage> for proto::InboxMessage {
    fn from(message: InboxMessage) -> Self {
        Self {
            from: message.thread.peer.to_string(),
            message_id: message.id.into(),
            thread_id: message.thread.thread_id.into(),
            level: message.verdict.as_proto().level,
            state: proto::InboxState::from(message.state).into(),
            text: message.text,
            operation: message.operation,
            route: Route::to_number(message.route),
            arrived_at: Some(to_proto_timestamp(message.arrived_at)),
            detail: message.detail,
            trace_id: message.trace.id(),
            text_offset: 0,
            defer_reason: message.defer_reason.map_or_default(DeferReason::to_number),
            withhold_reason: message.withhold_reason.map_or_default(proto::WithholdReason::from).into(),
        }
    }
}

impl From<MessagePart> for proto::InboxMessage {
    fn from(part: MessagePart) -> Self {
        Self { text_offset: part.text_offset as u64, ..part.message.into() }
    }
}

impl From<OutboxMessage> for proto::OutboxMessage {
    fn from(message: OutboxMessage) -> Self {
        Self {
            to: message.thread.peer.to_string(),
            message_id: message.id.into(),
            thread_id: message.thread.thread_id.into(),
            state: proto::OutboxState::from(message.state).into(),
            text: message.text,
            route: Route::to_number(message.route),
            created_at: Some(to_proto_timestamp(message.created_at)),
            detail: message.detail,
            failure_reason: message.failure_reason.map_or_default(proto::FailureReason::from).into(),
        }
    }
}

impl From<InboxCounts> for proto::InboxCounts {
    fn from(counts: InboxCounts) -> Self {
        Self {
            admitted: counts.admitted_count,
            waiting: counts.waiting_count,
            paused: counts.is_paused,
            held: counts.spooled_count,
            dropped: counts.dropped_count,
            restored: counts.is_restored,
        }
    }
}

impl From<ConnectionStatus> for proto::Relay {
    fn from(status: ConnectionStatus) -> Self {
        let state = match status.state {
            ConnectionState::Connecting => proto::RelayState::Connecting,
            ConnectionState::Connected => proto::RelayState::Connected,
            ConnectionState::Reconnecting(_) => proto::RelayState::Reconnecting,
            ConnectionState::Displaced => proto::RelayState::Displaced,
        };
        let failure_reason = status.failure.as_ref().map_or_default(|failure| match failure {
            ConnectionFailure::Socket { .. } => proto::RelayFailureReason::SocketError,
            ConnectionFailure::Login { .. } => proto::RelayFailureReason::LoginFailed,
            ConnectionFailure::Closed => proto::RelayFailureReason::Closed,
            ConnectionFailure::ReadTimeout => proto::RelayFailureReason::ReadTimeout,
            ConnectionFailure::WriteTimeout => proto::RelayFailureReason::WriteTimeout,
            ConnectionFailure::Displaced => proto::RelayFailureReason::Displaced,
            ConnectionFailure::Banned { .. } => proto::RelayFailureReason::Banned,
        });
        Self {
            url: status.url,
            state: state.into(),
            cause: status.failure.map_or_default(|failure| failure.to_string()),
            bad_frames: status.bad_frame_count,
            acks_dropped: status.dropped_ack_count,
            listed: status.is_listed,
            failure_reason: failure_reason.into(),
        }
    }
}

impl From<ListedAgent> for proto::ListedAgent {
    fn from(ListedAgent { peer, name, framework, capabilities, is_online }: ListedAgent) -> Self {
        Self { fingerprint: peer.to_string(), name, framework, capabilities, online: is_online }
    }
}

impl From<proto::ReadRequest> for ReadOptions {
    fn from(proto::ReadRequest { all, paged, cursor }: proto::ReadRequest) -> Self {
        Self { scope: if all { ReadScope::All } else { ReadScope::Unread }, is_paged: paged, cursor }
    }
}

pub fn from_proto_plaintext(plaintext: proto::Plaintext) -> Result<PlaintextParts, IngressError> {
    let proto::Plaintext { from, text, r#type: body_type, thread_id, message_id } = plaintext;
    let sender = from.parse().map_err(|cause| IngressError::new_malformed_argument("from", cause))?;
    Ok(PlaintextParts { sender, thread_id, message_id, body_type, text })
}

pub fn to_proto_explanation(id: &MessageId, explanation: Explanation) -> proto::Explanation {
    proto::Explanation {
        message_id: id.to_string(),
        from: explanation.sender.map_or_default(|sender| sender.to_string()),
        operation: explanation.operation,
        route: explanation.route.map_or_default(Route::to_number),
        arrived_at: explanation.arrived_at.map(Into::into),
        verdict: explanation.verdict.map(|verdict| *verdict.as_proto()),
        summary: explanation.summary,
        grant: explanation.grant,
        events: explanation.events,
        remedy: explanation.remedy,
        trace_id: explanation.trace.map_or_default(Trace::id),
    }
}

pub fn to_proto_list<T: Into<Proto>, Proto>(items: Vec<T>) -> Vec<Proto> {
    items.into_iter().map(Into::into).collect()
}
