//! Converting the service's types to protobuf responses.

use doorkeep_domain::Timestamp;
use doorkeep_proto::{to_proto_timestamp, trust::v1 as proto};
use doorkeep_threadline::pairing::Step;

use crate::{
    admin::{grants::GrantSummary, pairing::OutgoingStep},
    model::{
        audit::AuditEntry,
        counters::VerdictCounts,
        invite::{Acceptance, AcceptanceState, Invite, InviteEntry, InviteState},
        profile::ProfileRow,
        verdict::{VerdictClass, VerdictRecord},
    },
    queries::{PendingPeer, RolloutReport, ServiceStatus},
    store::verdict_codec::{encode_request, encode_verdict},
};

pub fn encode_classified_verdict((record, label): (VerdictRecord, String)) -> proto::ClassifiedVerdict {
    let tally = match record.verdict.get_class() {
        VerdictClass::Allowed => proto::Tally::Allowed,
        VerdictClass::WouldRefuse => proto::Tally::WouldRefuse,
        VerdictClass::Refused => proto::Tally::Refused,
    };
    proto::ClassifiedVerdict {
        ask: Some(encode_request(record.request)),
        verdict: Some(encode_verdict(record.verdict)),
        tally: tally.into(),
        label,
    }
}

pub fn encode_period((start, counts): (Timestamp, VerdictCounts)) -> proto::Period {
    let VerdictCounts { allowed, would_refuse, refused } = counts;
    proto::Period { start: Some(to_proto_timestamp(start)), allowed, would_refuse, refused }
}

pub fn encode_status(status: ServiceStatus) -> proto::GetStatusResponse {
    let ServiceStatus { mode, counters, unreviewed_profile_count } = status;
    let counters = proto::Counters {
        evaluated: counters.verdicts.get_total(),
        allowed: counters.verdicts.allowed,
        would_refuse: counters.verdicts.would_refuse,
        refused: counters.verdicts.refused,
        first_contact_profiles: counters.first_contact_profiles,
        profiles_created_untrusted: counters.profiles_created_untrusted,
        unmarked_setup_default_profiles: unreviewed_profile_count,
        lookup_errors: counters.lookup_errors,
    };
    proto::GetStatusResponse { mode: proto::Mode::to_number(mode), counters: Some(counters) }
}

pub fn encode_profile(row: ProfileRow, now: Timestamp) -> proto::Profile {
    let profile = row.profile;
    proto::Profile {
        fingerprint: row.peer.to_string(),
        level: proto::Level::to_number(profile.level),
        held_level: proto::Level::to_number(profile.get_held_level(now)),
        source: proto::Source::to_number(profile.source),
        first_contact: profile.is_first_contact(),
        public_key: profile.pinned_key.map_or_default(const_hex::encode),
        plaintext: profile.plaintext,
        sealed_seen: profile.sealed_seen,
        allowed_operations: profile.allowed,
        blocked_operations: profile.blocked,
        granted_at: Some(to_proto_timestamp(row.granted_at)),
        expires_at: profile.expires_at.map(to_proto_timestamp),
        messages: row.message_count.unsigned_abs(),
        last_seen: row.last_seen.map(to_proto_timestamp),
        label: row.label,
        note: row.note,
        invite_paired: profile.invite_paired,
    }
}

pub fn encode_grant_summary(summary: GrantSummary, is_dry_run: bool) -> proto::GrantResponse {
    let encode_preview =
        |(line, row)| proto::GrantPreview { line, profile: Some(encode_profile(row, summary.time)) };
    proto::GrantResponse {
        granted: summary.granted_count,
        newly_pinned: summary.newly_pinned_count,
        added: summary.added_count,
        raised: summary.raised_count,
        lowered: summary.lowered_count,
        reinstated: summary.reinstated_count,
        dry_run: is_dry_run,
        missing_key: summary.missing_key_count,
        missing_key_peers: summary.missing_key_peers.iter().map(ToString::to_string).collect(),
        newly_sealed: summary.newly_sealed_count,
        previews: summary.previews.into_iter().map(encode_preview).collect(),
    }
}

pub fn encode_audit_entry(entry: AuditEntry) -> proto::AuditEntry {
    proto::AuditEntry {
        at: Some(to_proto_timestamp(entry.time)),
        actor: entry.actor,
        action: entry.action,
        peer: entry.peer.map_or_default(|peer| peer.to_string()),
        before: entry.before,
        after: entry.after,
        reason: entry.reason,
    }
}

pub fn encode_pending_peer(pending: PendingPeer) -> proto::PendingPeer {
    let stats = pending.stats;
    proto::PendingPeer {
        fingerprint: pending.peer.to_string(),
        count: stats.count,
        let_in: stats.mode_admitted_count,
        first_seen: Some(to_proto_timestamp(stats.first_seen)),
        last_seen: Some(to_proto_timestamp(stats.last_seen)),
        operations: stats.operations,
        reason: proto::Reason::to_number(stats.last_reason),
        contacted: pending.is_contact,
        held_level: proto::Level::to_number(pending.held_level),
        undecided: pending.is_undecided,
        suggested_level: proto::Level::to_number(pending.suggested_level),
        label: pending.label,
        unlisted_operations: pending.unlisted_operations,
    }
}

pub fn encode_rollout_report(report: RolloutReport) -> proto::GetRolloutResponse {
    proto::GetRolloutResponse {
        mode: proto::Mode::to_number(report.mode),
        cut_off: report.mode_admitted.into_iter().map(encode_pending_peer).collect(),
        unreviewed: report.unreviewed.into_iter().map(|row| encode_profile(row, report.time)).collect(),
        cut_off_total: report.mode_admitted_count,
        unreviewed_total: report.unreviewed_count,
    }
}

pub fn encode_invite_entry(entry: &InviteEntry, now: Timestamp) -> proto::Invite {
    match entry {
        InviteEntry::Created(invite) => encode_invite(invite, now),
        InviteEntry::Accepted(acceptance) => encode_acceptance(acceptance, now),
    }
}

pub fn encode_invite(invite: &Invite, now: Timestamp) -> proto::Invite {
    let state = match invite.get_state(now) {
        InviteState::Open => proto::InviteState::Open,
        InviteState::Spent => proto::InviteState::Spent,
        InviteState::Expired => proto::InviteState::Expired,
        InviteState::Revoked => proto::InviteState::Revoked,
    };
    proto::Invite {
        id: invite.id.to_string(),
        state: state.into(),
        level: proto::Level::to_number(invite.level),
        expires_at: Some(to_proto_timestamp(invite.expires_at)),
        host: String::new(),
        uses: invite.max_uses,
        used: invite.granted_count,
        turned_away: invite.rejected_count,
    }
}

pub fn encode_acceptance(acceptance: &Acceptance, now: Timestamp) -> proto::Invite {
    let state = match acceptance.state {
        AcceptanceState::Waiting if acceptance.is_expired(now) => proto::InviteState::Expired,
        AcceptanceState::Waiting => proto::InviteState::Waiting,
        AcceptanceState::Withdrawn => proto::InviteState::Revoked,
        AcceptanceState::Paired => proto::InviteState::Paired,
        AcceptanceState::Refused => proto::InviteState::Refused,
    };
    proto::Invite {
        id: acceptance.id.to_string(),
        state: state.into(),
        level: proto::Level::to_number(acceptance.level),
        expires_at: Some(to_proto_timestamp(acceptance.expires_at)),
        host: acceptance.host.fingerprint().to_string(),
        ..proto::Invite::default()
    }
}

pub fn encode_pairing_step(step: OutgoingStep) -> proto::PairingStep {
    let kind = match step.kind {
        Step::Accept => proto::StepKind::Accept,
        Step::Finish => proto::StepKind::Finish,
        Step::Ack => proto::StepKind::Ack,
        Step::Used => proto::StepKind::Used,
    };
    proto::PairingStep {
        kind: kind.into(),
        invite_id: step.invite_id.to_string(),
        peer_key: step.recipient.to_string(),
        expiry: step.expiry_text,
        nonce: step.nonce,
        tag: step.tag,
        signature: String::new(),
    }
}
