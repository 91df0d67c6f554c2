//! The host's side: local invites, and the guests that accept them.

use std::time::Duration;

use doorkeep_domain::{DAY, HOUR, Timestamp};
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
    error::{InputError, Result},
    model::{
        audit::AuditContext,
        invite::{Invite, InviteState},
    },
    store::{audit, invites},
};

const MAX_USES: u32 = 10_000;
const DEFAULT_DURATION: Duration = HOUR;
const MAX_DURATION: Duration = DAY;
/// At this count, further guests of a spent or revoked invite get no reply.
const MAX_REJECTED_GUESTS: u32 = 20;

pub struct InviteOptions {
    pub level: Option<Level>,
    /// 0 means 1.
    pub max_uses: u32,
    pub duration: Option<Duration>,
}

pub fn create_invite(
    db: &Connection,
    local_key: PublicKey,
    options: InviteOptions,
    context: AuditContext,
) -> Result<(InviteCode, Invite)> {
    let (level, max_uses) = (check_invite_level(options.level)?, options.max_uses.max(1));
    if max_uses > MAX_USES {
        return Err(
            InputError::TooLarge { value: max_uses.into(), maximum: MAX_USES.into() }.for_argument("uses")
        );
    }
    let duration = options.duration.unwrap_or(DEFAULT_DURATION);
    let expires_at = context.time + duration;
    let code_expiry = jiff::Timestamp::from_millisecond(expires_at.as_millis())
        .ok()
        .filter(|_| !duration.is_zero() && duration <= MAX_DURATION)
        .ok_or_else(|| InputError::InviteDurationOutOfRange.for_argument("duration"))?;
    let code = InviteCode::generate(local_key, code_expiry);
    let invite = Invite {
        id: code.id,
        key: Some(code.derive_key()),
        level,
        max_uses,
        granted_count: 0,
        rejected_count: 0,
        expiry_text: code.expiry.clone(),
        expires_at,
        is_revoked: false,
    };
    invites::insert_invite(db, &invite, context.time)?;
    let description = format!("invite {} grants {level} to {max_uses} until {}", code.id, code.expiry);
    audit::insert_entry(db, context, None, "", &description)?;
    Ok((code, invite))
}

pub fn revoke_invite(db: &Connection, invite: &mut Invite, context: AuditContext) -> rusqlite::Result<()> {
    let before = format!("invite {} is {}", invite.id, invite.get_state(context.time));
    invites::set_revoked(db, invite.id)?;
    invite.is_revoked = true;
    audit::insert_entry(db, context, None, &before, "revoked")
}

/// Includes expired invites whose key is still stored, since the clock may be wrong.
pub fn revoke_unspent_invites(db: &Connection, context: AuditContext) -> rusqlite::Result<()> {
    let is_usable = |invite: &Invite| {
        invite.key.is_some() && !invite.is_revoked && invite.granted_count < invite.max_uses
    };
    let mut usable = invites::list_invites(db)?.into_iter().filter(is_usable);
    usable.try_for_each(|mut invite| revoke_invite(db, &mut invite, context))
}

pub fn handle_accept(
    db: &Connection,
    local_key: PublicKey,
    step: &ReceivedPairingStep,
    now: Timestamp,
) -> Result<Option<OutgoingStep>> {
    let (id, sender) = (step.invite_id, step.sender);
    let Some(invite) = invites::find_invite(db, id)?.filter(|invite| now < invite.expires_at) else {
        return Ok(None);
    };
    let (Some(key), Ok(guest)) = (invite.key, step.peer_key.parse::<PublicKey>()) else { return Ok(None) };
    let transcript = Transcript {
        step: Step::Accept,
        invite: id,
        host: local_key,
        guest,
        expiry: &invite.expiry_text,
        nonce: &step.nonce,
    };
    let is_proof_valid = guest.fingerprint() == sender
        && transcript.verify_tag(key, &step.tag)
        && transcript.verify_signature(&step.signature);
    if !is_proof_valid || find_pairing_conflict(db, guest, now)?.is_some() {
        return Ok(None);
    }

    let state = invite.get_state(now);
    let is_granted = match invites::find_guest(db, id, sender)? {
        Some(known) if known.reply_count >= MAX_REPLY_COUNT => return Ok(None),
        // A repeated step gets the same reply, and no new grant.
        Some(known) => known.is_granted,
        None if state == InviteState::Open => {
            pin_and_grant(db, id, guest, invite.level, "it accepted our invite", now)?;
            tracing::info!(invite = %id, peer = %sender, level = %invite.level, "a peer accepted an invite");
            true
        }
        None if invite.rejected_count >= MAX_REJECTED_GUESTS => return Ok(None),
        None => {
            tracing::warn!(invite = %id, peer = %sender, %state, "rejected a peer that has an invite's secret");
            false
        }
    };
    invites::record_reply_to_guest(db, id, sender, is_granted)?;
    Ok(Some(OutgoingStep::new(if is_granted { Step::Finish } else { Step::Used }, &transcript, guest)))
}
