//! Reading a peer's acks and notices as reports on outgoing messages.

use doorkeep_domain::MessageId;
use doorkeep_policy::{Operation, Route};
use doorkeep_threadline::{AckDetail, Body, BodyType};

use crate::domain::{OutboxState, PeerReport, PeerStatus, ReportRank, ReportTarget};

/// The start of the untyped, sealed notice by which instar reports that it refused plaintext.
const DOWNGRADE_NOTICE_PREFIX: &str = "[automatic notice]";
const DOWNGRADE_DETAIL: &str = "refused: the peer accepts only sealed messages from us";

/// Another Doorkeep's chat has `seals_chat`, so it is never mistaken for the notice.
pub fn is_downgrade_notice(body: &Body, route: Route) -> bool {
    route == Route::Sealed
        && !body.seals_chat
        && body.kind == BodyType::Absent
        && body.text.as_ref().is_some_and(|text| text.starts_with(DOWNGRADE_NOTICE_PREFIX))
}

/// `body` is that of a message whose operation is [`Operation::ACK`].
pub fn read_report(body: &Body, route: Route) -> PeerReport {
    let create_downgrade = || PeerStatus::new(ReportRank::Held, OutboxState::Refused, DOWNGRADE_DETAIL);
    // The notice names no message, and applies to all plaintext.
    if is_downgrade_notice(body, route) {
        return PeerReport { status: create_downgrade(), target: ReportTarget::RecentPlaintext };
    }
    if matches!(&body.kind, BodyType::Named(name) if name == Operation::REFUSAL_NOTICE_TYPE) {
        // instar always seals it, and the seal proves the same as its inner signature.
        let ids = if route == Route::Sealed { body.refused_message_id.as_slice() } else { &[] };
        return PeerReport { status: create_downgrade(), target: to_target(ids) };
    }
    let acked_ids = body.ack.as_ref().map(|ack| &ack.ref_message_ids);
    let ids = acked_ids.into_iter().chain([&body.in_reply_to]).find(|ids| !ids.is_empty());
    PeerReport {
        status: body.ack.as_ref().map_or_else(PeerStatus::new_received, read_status),
        target: ids.map_or(ReportTarget::OldestOnThread, |ids| to_target(ids)),
    }
}

fn to_target(ids: &[String]) -> ReportTarget {
    ReportTarget::Messages(
        ids.iter().take(AckDetail::MAX_IDS).map(|id| MessageId::from(id.as_str())).collect(),
    )
}

fn read_status(ack: &AckDetail) -> PeerStatus {
    let ack_state = ack.state.as_deref().unwrap_or_default();
    let (rank, state) = match ack_state {
        "" if ack.kind == "read" => return PeerStatus::new_read(),
        "" | "queued" => return PeerStatus::new(ReportRank::Held, OutboxState::Acked, ""),
        "waiting" => return PeerStatus::new(ReportRank::Held, OutboxState::Acked, "waiting there"),
        "refused" => (ReportRank::Held, OutboxState::Refused),
        "dropped" => (ReportRank::Dropped, OutboxState::Refused),
        "unacknowledged" => (ReportRank::Unacknowledged, OutboxState::Sent),
        _ => (ReportRank::Unknown, OutboxState::Sent),
    };
    PeerStatus::new(
        rank,
        state,
        format!("{ack_state}: {}", ack.reason.as_deref().unwrap_or("no reason given")),
    )
}
