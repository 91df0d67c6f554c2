//! The steps of pairing by invite, and the logic that the host and the guest share.

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::Level;
use doorkeep_threadline::{
    PublicKey,
    pairing::{InviteId, Step, Transcript},
};
use rusqlite::Connection;

use crate::{
    error::{ConflictError, InputError, Result},
    model::{audit::AuditContext, plan::GrantUpdate, profile::Grantor},
    store::{audit::update_profile_with_audit, profiles},
};

/// The relay can replay a step, so the replies to one peer for one invite are limited.
pub const MAX_REPLY_COUNT: u32 = 10;

/// An inbound step. Nothing in it has been verified.
pub struct ReceivedPairingStep {
    pub sender: PeerId,
    pub kind: Step,
    pub invite_id: InviteId,
    pub peer_key: String,
    pub nonce: String,
    pub tag: String,
    pub signature: String,
}

/// A step for ingress to sign and send.
pub struct OutgoingStep {
    pub kind: Step,
    pub invite_id: InviteId,
    pub recipient: PublicKey,
    pub expiry_text: String,
    pub nonce: String,
    /// The proof of the invite's secret in an accept step, and otherwise empty.
    pub tag: String,
}

impl OutgoingStep {
    pub fn new(kind: Step, transcript: &Transcript, recipient: PublicKey) -> Self {
        Self {
            kind,
            invite_id: transcript.invite,
            recipient,
            expiry_text: transcript.expiry.into(),
            nonce: Transcript::generate_nonce(),
            tag: String::new(),
        }
    }
}

pub fn check_invite_level(level: Option<Level>) -> Result<Level> {
    level
        .filter(|&level| level > Level::Untrusted)
        .ok_or_else(|| InputError::InvalidInviteLevel.for_argument("level"))
}

/// Returns the reason why an invite may not pin and grant `key`, if there is one.
pub fn find_pairing_conflict(
    db: &Connection,
    key: PublicKey,
    now: Timestamp,
) -> Result<Option<ConflictError>> {
    let peer = key.fingerprint();
    Ok(match profiles::find_profile(db, peer)?.map(|row| row.profile) {
        Some(profile) if profile.is_revoked(now) => Some(ConflictError::PeerRevoked { peer }),
        Some(profile) if profile.pinned_key.is_some_and(|pinned| pinned != *key.as_bytes()) => {
            Some(ConflictError::PinnedKeyMismatch)
        }
        _ => None,
    })
}

/// An invite never lowers a level, and never extends a grant of at least `level`.
pub fn pin_and_grant(
    db: &Connection,
    invite_id: InviteId,
    key: PublicKey,
    level: Level,
    reason: &str,
    time: Timestamp,
) -> rusqlite::Result<()> {
    let context = AuditContext { time, actor: &format!("invite {invite_id}"), action: "grant", reason };
    update_profile_with_audit(db, context, key.fingerprint(), |row| {
        let has_level = row.profile.is_decided(time) && row.profile.level >= level;
        let level = (!has_level).then_some(level);
        GrantUpdate { key: Some(*key.as_bytes()), level, ..GrantUpdate::default() }.apply_to(row, time);
        row.profile.invite_paired = true;
        if !has_level {
            row.grantor = Grantor::Invite;
        }
    })
}
