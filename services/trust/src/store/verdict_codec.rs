//! The protobuf encoding of verdicts, which is their stored format. `api/` sends the same messages.

use doorkeep_proto::{from_proto_timestamp, to_proto_timestamp, trust::v1 as proto};

use crate::{
    error::{InputError, Result},
    model::{
        profile::Grantor,
        verdict::{StoredGrant, Verdict, VerdictRecord, VerdictRequest},
    },
};

pub fn decode_request(request: proto::AuthorizationRequest) -> Result<VerdictRequest> {
    let defect = request.defect().to_domain();
    let sender = match request.sender.parse() {
        Ok(sender) => Some(sender),
        Err(_) if defect.is_some() => None,
        Err(cause) => return Err(InputError::InvalidPeerId(cause).for_argument("sender")),
    };
    Ok(VerdictRequest {
        sender,
        route: request.route().to_domain().ok_or_else(|| InputError::Missing.for_argument("route"))?,
        message_id: request.message_id.into(),
        operation: request.operation,
        arrived_at: request.arrived_at.map(from_proto_timestamp),
        defect,
        traceparent: request.traceparent,
        is_retry: request.again,
        may_be_credential: request.may_be_credential,
    })
}

pub fn encode_request(request: VerdictRequest) -> proto::AuthorizationRequest {
    proto::AuthorizationRequest {
        sender: request.sender.map_or_default(|sender| sender.to_string()),
        message_id: request.message_id.into(),
        operation: request.operation,
        route: proto::Route::to_number(request.route),
        arrived_at: request.arrived_at.map(to_proto_timestamp),
        defect: request.defect.map_or(0, proto::Reason::to_number),
        traceparent: request.traceparent,
        again: request.is_retry,
        may_be_credential: request.may_be_credential,
    }
}

pub fn encode_verdict(verdict: Verdict) -> proto::Verdict {
    let grant = verdict.grant;
    proto::Verdict {
        outcome: proto::Outcome::to_number(verdict.outcome),
        level: proto::Level::to_number(verdict.level),
        held_level: proto::Level::to_number(verdict.held_level),
        mode: proto::Mode::to_number(verdict.mode),
        rule: proto::Rule::to_number(verdict.rule),
        reason: verdict.reason.map_or(0, proto::Reason::to_number),
        source: grant.map_or(0, |grant| proto::Source::to_number(grant.source)),
        granted_at: grant.map(|grant| to_proto_timestamp(grant.granted_at)),
        granted_level: grant.map_or(0, |grant| proto::Level::to_number(grant.level)),
        needed_level: verdict.required_level.map_or(0, proto::Level::to_number),
        grantor: grant.map_or(0, |grant| encode_grantor(grant.grantor).into()),
        repeat: verdict.is_repeat,
        traced: verdict.is_traced,
    }
}

pub fn encode_record(record: VerdictRecord) -> proto::VerdictRecord {
    proto::VerdictRecord {
        ask: Some(encode_request(record.request)),
        verdict: Some(encode_verdict(record.verdict)),
    }
}

/// Returns `None` if a required field is unset.
pub fn decode_record(record: proto::VerdictRecord) -> Option<VerdictRecord> {
    Some(VerdictRecord {
        request: decode_request(record.ask?).ok()?,
        verdict: decode_verdict(record.verdict?)?,
    })
}

fn decode_verdict(verdict: proto::Verdict) -> Option<Verdict> {
    let decode_grant = || {
        Some(StoredGrant {
            level: verdict.granted_level().to_domain()?,
            source: verdict.source().to_domain()?,
            grantor: decode_grantor(verdict.grantor()),
            granted_at: from_proto_timestamp(verdict.granted_at?),
        })
    };
    Some(Verdict {
        outcome: verdict.outcome().to_domain()?,
        level: verdict.level().to_domain()?,
        held_level: verdict.held_level().to_domain()?,
        mode: verdict.mode().to_domain()?,
        rule: verdict.rule().to_domain()?,
        reason: verdict.reason().to_domain(),
        required_level: verdict.needed_level().to_domain(),
        grant: decode_grant(),
        is_repeat: verdict.repeat,
        is_traced: verdict.traced,
    })
}

fn encode_grantor(grantor: Grantor) -> proto::Grantor {
    match grantor {
        Grantor::Unset => proto::Grantor::Unspecified,
        Grantor::Operator => proto::Grantor::Operator,
        Grantor::Invite => proto::Grantor::Invite,
        Grantor::Import => proto::Grantor::Import,
    }
}

fn decode_grantor(grantor: proto::Grantor) -> Grantor {
    match grantor {
        proto::Grantor::Unspecified => Grantor::Unset,
        proto::Grantor::Operator => Grantor::Operator,
        proto::Grantor::Invite => Grantor::Invite,
        proto::Grantor::Import => Grantor::Import,
    }
}

#[cfg(test)]
mod tests {
    use doorkeep_domain::{PeerId, Timestamp};

    use super::*;

    #[test]
    fn record_round_trips_with_every_field_set() {
        let time = Some(to_proto_timestamp(Timestamp::from_millis(1_234)));
        let request = proto::AuthorizationRequest {
            sender: PeerId([7; 16]).to_string(),
            message_id: "id".into(),
            operation: "spawn".into(),
            route: proto::Route::Sealed.into(),
            arrived_at: time,
            defect: proto::Reason::Stale.into(),
            traceparent: "traceparent".into(),
            again: true,
            may_be_credential: true,
        };
        let verdict = proto::Verdict {
            outcome: proto::Outcome::Admit.into(),
            level: proto::Level::Verified.into(),
            held_level: proto::Level::Untrusted.into(),
            mode: proto::Mode::DryRun.into(),
            rule: proto::Rule::Mode.into(),
            reason: proto::Reason::InsufficientTrust.into(),
            source: proto::Source::UserGranted.into(),
            granted_at: time,
            repeat: true,
            traced: true,
            needed_level: proto::Level::Autonomous.into(),
            granted_level: proto::Level::Trusted.into(),
            grantor: proto::Grantor::Invite.into(),
        };
        let record = proto::VerdictRecord { ask: Some(request), verdict: Some(verdict) };
        assert_eq!(decode_record(record.clone()).map(encode_record), Some(record));
    }
}
