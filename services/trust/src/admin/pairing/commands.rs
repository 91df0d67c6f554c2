//! The pairing operations, each as one durable transaction.

use doorkeep_domain::PeerId;
use doorkeep_policy::Level;
use doorkeep_threadline::{
    PublicKey,
    pairing::{InviteCode, InviteId, Step},
};

use crate::{
    admin::{
        pairing::{
            guest,
            handshake::{OutgoingStep, ReceivedPairingStep},
            host::{self, InviteOptions},
            words::{self, PairingWords},
        },
        plan_batch::resolve_pending_entry,
        writer::Admin,
    },
    error::{Result, TrustError},
    model::{
        audit::AuditContext,
        invite::{Acceptance, Invite, InviteEntry},
    },
    peer_name::resolve_peer,
    store::invites,
};

const INVITE_ACTION: &str = "invite";

pub fn create_invite(
    admin: &Admin,
    local_key: PublicKey,
    options: InviteOptions,
) -> Result<(InviteCode, Invite)> {
    admin.run_durable_transaction(|db, now| {
        host::create_invite(db, local_key, options, AuditContext::for_operator(INVITE_ACTION, now))
    })
}

/// Withdraws a waiting acceptance, or revokes a local invite.
pub fn revoke_invite(admin: &Admin, id: InviteId) -> Result<InviteEntry> {
    admin.run_durable_transaction(|db, now| {
        let context = AuditContext::for_operator(INVITE_ACTION, now);
        if let Some(mut acceptance) = invites::find_acceptance(db, id)?
            && guest::withdraw_if_waiting(db, &mut acceptance, context)?
        {
            return Ok(InviteEntry::Accepted(acceptance.into()));
        }
        let mut invite = invites::find_invite(db, id)?.ok_or(TrustError::InviteNotFound { id })?;
        host::revoke_invite(db, &mut invite, context)?;
        Ok(InviteEntry::Created(invite))
    })
}

/// Ends every invite that could still pair a peer, since it may have been used or revoked after the backup.
pub fn revoke_invites_after_restore(admin: &Admin) -> Result<()> {
    admin.run_durable_transaction(|db, now| {
        let context = AuditContext::for_operator(INVITE_ACTION, now).with_reason("restored from a backup");
        host::revoke_unspent_invites(db, context)?;
        for acceptance in &mut invites::list_acceptances(db)? {
            guest::withdraw_if_waiting(db, acceptance, context)?;
        }
        Ok(())
    })
}

pub async fn accept_invite(
    admin: &Admin,
    local_key: PublicKey,
    code: &str,
    level: Option<Level>,
) -> Result<(Acceptance, OutgoingStep)> {
    let _write_guard = admin.lock_admin_writes().await?;
    let accepted = admin.run_durable_transaction(|db, now| {
        guest::accept_invite(db, local_key, code, level, AuditContext::for_operator(INVITE_ACTION, now))
    })?;
    admin.notify_change();
    Ok(accepted)
}

/// Returns the reply. A step without a valid proof changes nothing and gets none.
pub async fn handle_step(
    admin: &Admin,
    local_key: PublicKey,
    step: &ReceivedPairingStep,
) -> Result<Option<OutgoingStep>> {
    let _write_guard = admin.lock_admin_writes().await?;
    admin.run_step(|engine, statistics, now| {
        let reply = engine.get_store().run_durable_transaction(|db| match step.kind {
            Step::Accept => host::handle_accept(db, local_key, step, now),
            Step::Finish | Step::Used => guest::handle_host_reply(db, local_key, step, now),
            Step::Ack => Ok(None),
        })?;
        // Anyone can send a step, so only one that has paired a peer counts as a change.
        if reply.as_ref().is_some_and(|reply| reply.kind != Step::Used) {
            resolve_pending_entry(engine, statistics, step.sender, now)?;
            admin.notify_change();
        }
        Ok(reply)
    })
}

pub fn get_words(admin: &Admin, local_key: PublicKey, peer_name: &str) -> Result<(PeerId, PairingWords)> {
    admin.run_step(|engine, _, _| {
        let peer = resolve_peer(engine.get_connection(), peer_name)?;
        Ok((peer, words::derive_words(engine.get_connection(), local_key, peer)?))
    })
}

/// Returns the peer's new level.
pub async fn confirm_words(
    admin: &Admin,
    local_key: PublicKey,
    peer_name: &str,
    peer_words: &[String],
) -> Result<Level> {
    let _write_guard = admin.lock_admin_writes().await?;
    let level = admin.run_durable_transaction(|db, now| {
        let context = AuditContext::for_operator("verify", now);
        words::confirm_words(db, local_key, resolve_peer(db, peer_name)?, peer_words, context)
    })?;
    admin.notify_change();
    Ok(level)
}
