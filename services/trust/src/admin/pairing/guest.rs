//! The guest's side: other agents' invites. Their host is granted nothing until it has signed the finish step.

use doorkeep_domain::Timestamp;
use doorkeep_policy::Level;
use doorkeep_threadline::{
    PublicKey,
    pairing::{InviteCode, Step, Transcript},
};
use rusqlite::Connection;

use crate::{
    admin::pairing::handshake::{
        MAX_REPLY_COUNT, OutgoingStep, ReceivedPairingStep, check_invite_level, find_pairing_conflict,
        pin_and_grant,
    },
    error::{ConflictError, InputError, Result},
    model::{
        audit::AuditContext,
        invite::{Acceptance, AcceptanceState},
    },
    store::{audit, invites},
};

pub fn accept_invite(
    db: &Connection,
    local_key: PublicKey,
    code: &str,
    level: Option<Level>,
    context: AuditContext,
) -> Result<(Acceptance, OutgoingStep)> {
    let level = check_invite_level(level)?;
    let code: InviteCode =
        code.parse().map_err(|cause| InputError::InvalidInviteCode(cause).for_argument("code"))?;
    let (id, host, expires_at) =
        (code.id, code.host, Timestamp::from_millis(code.expires_at.as_millisecond()));
    let conflict = if expires_at <= context.time {
        Some(ConflictError::InviteExpired)
    } else if host == local_key {
        Some(ConflictError::OwnInvite)
    } else if let Some(guest) = code.bound_to.filter(|&guest| guest != local_key.fingerprint()) {
        Some(ConflictError::InviteBoundToOtherAgent { guest })
    } else if invites::find_acceptance(db, id)?
        .is_some_and(|earlier| earlier.state == AcceptanceState::Paired)
    {
        Some(ConflictError::AlreadyPaired)
    } else {
        find_pairing_conflict(db, host, context.time)?
    };
    if let Some(conflict) = conflict {
        return Err(conflict.for_argument("code"));
    }

    let (expiry_text, state) = (code.expiry.clone(), AcceptanceState::Waiting);
    let acceptance = Acceptance { id, host, level, expiry_text, expires_at, state, reply_count: 0 };
    invites::save_acceptance(db, &acceptance, context.time)?;
    audit::insert_entry(
        db,
        context,
        Some(host.fingerprint()),
        "",
        &format!("accepted invite {id}, to grant {level}"),
    )?;
    let transcript = Transcript {
        step: Step::Accept,
        invite: id,
        host,
        guest: local_key,
        expiry: &code.expiry,
        nonce: "",
    };
    let mut step = OutgoingStep::new(Step::Accept, &transcript, host);
    step.tag = Transcript { nonce: &step.nonce, ..transcript }.compute_tag(code.derive_key());
    Ok((acceptance, step))
}

/// Returns false, and changes nothing, unless `acceptance` is waiting for its host's reply.
pub fn withdraw_if_waiting(
    db: &Connection,
    acceptance: &mut Acceptance,
    context: AuditContext,
) -> Result<bool> {
    if acceptance.state != AcceptanceState::Waiting {
        return Ok(false);
    }
    acceptance.state = AcceptanceState::Withdrawn;
    invites::update_acceptance(db, acceptance)?;
    let before = format!("accepted invite {}", acceptance.id);
    audit::insert_entry(db, context, Some(acceptance.host.fingerprint()), &before, "withdrawn")?;
    Ok(true)
}

/// Handles a [`Step::Finish`] or a [`Step::Used`].
pub fn handle_host_reply(
    db: &Connection,
    local_key: PublicKey,
    step: &ReceivedPairingStep,
    now: Timestamp,
) -> Result<Option<OutgoingStep>> {
    let Some(mut acceptance) = invites::find_acceptance(db, step.invite_id)? else { return Ok(None) };
    let Acceptance { id, host, level, .. } = acceptance;
    let transcript = Transcript {
        step: step.kind,
        invite: id,
        host,
        guest: local_key,
        expiry: &acceptance.expiry_text,
        nonce: &step.nonce,
    };
    if acceptance.is_expired(now)
        || acceptance.reply_count >= MAX_REPLY_COUNT
        || host.fingerprint() != step.sender
        || !transcript.verify_signature(&step.signature)
        || find_pairing_conflict(db, host, now)?.is_some()
    {
        return Ok(None);
    }
    acceptance.state = match (acceptance.state, step.kind) {
        (AcceptanceState::Waiting, Step::Finish) => {
            pin_and_grant(db, id, host, level, "we accepted its invite", now)?;
            tracing::info!(invite = %id, peer = %step.sender, %level, "paired with an invite's host");
            AcceptanceState::Paired
        }
        (AcceptanceState::Waiting, _) => AcceptanceState::Refused,
        (final_state, _) => final_state,
    };
    acceptance.reply_count += 1;
    invites::update_acceptance(db, &acceptance)?;
    let should_acknowledge = acceptance.state == AcceptanceState::Paired && step.kind == Step::Finish;
    Ok(should_acknowledge.then(|| OutgoingStep::new(Step::Ack, &transcript, host)))
}
