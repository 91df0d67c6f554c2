//! Converting protobuf requests to the service's types.

use doorkeep_domain::PeerId;
use doorkeep_proto::{from_proto_duration, from_proto_timestamp, trust::v1 as proto};
use doorkeep_threadline::pairing::Step;

use crate::{
    admin::{
        grants::{GrantCommand, GrantEntry, RevokeCommand},
        import::ImportEntry,
        pairing::{InviteOptions, ReceivedPairingStep},
    },
    error::{InputError, Result},
    model::verdict::{VerdictClass, VerdictRequest},
    queries::PendingFilter,
    statistics::VerdictFilter,
    store::{profiles::ProfileSearch, verdict_codec::decode_request},
};

const MAX_BATCH_SIZE: usize = 1024;
const DEFAULT_PAGE_SIZE: u32 = 50;
const MAX_PAGE_SIZE: u64 = 1000;

pub fn decode_requests(requests: Vec<proto::AuthorizationRequest>) -> Result<Vec<VerdictRequest>> {
    check_batch_size("asks", requests.len())?;
    let mut decoded = Vec::with_capacity(requests.len());
    for request in requests {
        decoded.push(decode_request(request)?);
    }
    Ok(decoded)
}

pub fn decode_fingerprints(fingerprints: &[String]) -> Result<Vec<PeerId>> {
    check_batch_size("fingerprints", fingerprints.len())?;
    fingerprints.iter().map(|fingerprint| decode_peer_id("fingerprints", fingerprint)).collect()
}

pub fn decode_page_size(field: &'static str, value: u64, default: u32) -> Result<u32> {
    match value {
        0 => Ok(default),
        1..=MAX_PAGE_SIZE => Ok(value as u32),
        _ => Err(InputError::TooLarge { value, maximum: MAX_PAGE_SIZE }.for_argument(field)),
    }
}

/// 0 means no limit.
pub fn decode_limit(limit: u64) -> Option<usize> {
    (limit > 0).then_some(limit as usize)
}

/// Returns `None` if `sender` is not a fingerprint, and so matches no verdict.
pub fn decode_verdict_filter(request: &proto::ListJudgementsRequest) -> Result<Option<VerdictFilter>> {
    let limit = decode_page_size("limit", request.limit, DEFAULT_PAGE_SIZE)? as usize;
    let class = match request.tally() {
        proto::Tally::Unspecified => None,
        proto::Tally::Allowed => Some(VerdictClass::Allowed),
        proto::Tally::WouldRefuse => Some(VerdictClass::WouldRefuse),
        proto::Tally::Refused => Some(VerdictClass::Refused),
    };
    let sender = (!request.sender.is_empty()).then(|| request.sender.parse()).transpose();
    Ok(sender.ok().map(|sender| VerdictFilter { class, sender, limit }))
}

pub fn decode_grant(request: proto::GrantRequest) -> GrantCommand {
    GrantCommand {
        level: request.level().to_domain(),
        peer_names: request.peers,
        entries: request.rows.into_iter().map(decode_grant_row).collect(),
        duration: request.duration.map(from_proto_duration),
        reset_operations: request.reset_operations,
        allow: request.allow,
        block: request.block,
        plaintext: request.plaintext,
        label: request.label,
        note: request.note,
        reason: request.reason,
        only_undecided: request.only_undecided,
        is_dry_run: request.dry_run,
        preview_limit: request.preview_limit as usize,
    }
}

pub fn decode_revoke(request: proto::RevokeRequest) -> RevokeCommand {
    RevokeCommand { peer_names: request.peers, reason: request.reason, should_block: request.block }
}

pub fn decode_import_entry(profile: proto::Profile) -> ImportEntry {
    ImportEntry {
        level: profile.level().to_domain(),
        source: profile.source().to_domain(),
        fingerprint: profile.fingerprint,
        public_key: profile.public_key,
        is_first_contact: profile.first_contact,
        is_invite_paired: profile.invite_paired,
        is_sealed_seen: profile.sealed_seen,
        allowed: profile.allowed_operations,
        blocked: profile.blocked_operations,
        granted_at: profile.granted_at.map(from_proto_timestamp),
        message_count: profile.messages,
        last_seen: profile.last_seen.map(from_proto_timestamp),
        label: profile.label,
    }
}

pub fn decode_profile_search(request: proto::FindProfilesRequest) -> Result<ProfileSearch> {
    Ok(ProfileSearch {
        limit: decode_page_size("limit", request.limit, DEFAULT_PAGE_SIZE)? as usize,
        level: request.level().to_domain(),
        text: request.search,
        is_expiring_only: request.expiring,
        offset: request.skip,
    })
}

pub fn decode_pending_filter(request: proto::ListPendingRequest) -> PendingFilter {
    PendingFilter {
        min_count: request.min_count,
        operation: Some(request.operation).filter(|operation| !operation.is_empty()),
        seen_within: request.within.map(from_proto_duration),
        fingerprint_prefix: request.search,
        only_contacts: request.contacted,
        only_undecided: request.undecided,
        only_mode_admitted: request.let_in,
        offset: request.skip as usize,
        limit: decode_limit(request.limit),
    }
}

pub fn decode_invite_options(request: &proto::CreateInviteRequest) -> InviteOptions {
    InviteOptions {
        level: request.level().to_domain(),
        max_uses: request.uses,
        duration: request.duration.map(from_proto_duration),
    }
}

/// Returns `None` for a step without a valid kind and invite id. Those come from a peer, so they are no error.
pub fn decode_pairing_step(request: proto::ReportPairingStepRequest) -> Result<Option<ReceivedPairingStep>> {
    let (sender, step) = (decode_peer_id("sender", &request.sender)?, request.step.unwrap_or_default());
    let kind = match step.kind() {
        proto::StepKind::Unspecified => return Ok(None),
        proto::StepKind::Accept => Step::Accept,
        proto::StepKind::Finish => Step::Finish,
        proto::StepKind::Ack => Step::Ack,
        proto::StepKind::Used => Step::Used,
    };
    let proto::PairingStep { invite_id, peer_key, nonce, tag, signature, .. } = step;
    let Ok(invite_id) = invite_id.parse() else { return Ok(None) };
    Ok(Some(ReceivedPairingStep { sender, kind, invite_id, peer_key, nonce, tag, signature }))
}

fn decode_grant_row(row: proto::GrantRow) -> GrantEntry {
    GrantEntry {
        level: row.level().to_domain(),
        line: row.line,
        peer: row.peer,
        expires_at: row.expires_at.map(from_proto_timestamp),
        allow: row.allow,
        block: row.block,
        plaintext: row.plaintext,
        label: row.label,
        note: row.note,
    }
}

fn decode_peer_id(field: &'static str, fingerprint: &str) -> Result<PeerId> {
    fingerprint.parse().map_err(|cause| InputError::InvalidPeerId(cause).for_argument(field))
}

fn check_batch_size(field: &'static str, count: usize) -> Result<()> {
    if count > MAX_BATCH_SIZE {
        return Err(InputError::TooManyEntries { count, maximum: MAX_BATCH_SIZE }.for_argument(field));
    }
    Ok(())
}
