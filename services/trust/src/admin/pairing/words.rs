//! Mutual verification: two operators compare the words that are derived from their agents' keys.

use doorkeep_domain::PeerId;
use doorkeep_policy::{Level, Source};
use doorkeep_threadline::{PublicKey, pairing};
use rusqlite::Connection;

use crate::{
    error::{InputError, Result, TrustError},
    model::{audit::AuditContext, plan::GrantUpdate},
    store::{audit::update_profile_with_audit, profiles},
};

pub type PairingWords = [&'static str; 12];

pub fn derive_words(db: &Connection, local_key: PublicKey, peer: PeerId) -> Result<PairingWords> {
    let peer_key = profiles::find_profile(db, peer)?
        .and_then(|row| PublicKey::from_bytes(&row.profile.pinned_key?).ok());
    Ok(pairing::derive_words(local_key, peer_key.ok_or(TrustError::KeyNotPinned { peer })?))
}

/// Returns the peer's new level.
pub fn confirm_words(
    db: &Connection,
    local_key: PublicKey,
    peer: PeerId,
    peer_words: &[String],
    context: AuditContext,
) -> Result<Level> {
    let (local_words, now) = (derive_words(db, local_key, peer)?, context.time);
    if peer_words.len() != local_words.len() {
        let cause = InputError::WrongWordCount { expected: local_words.len(), actual: peer_words.len() };
        return Err(cause.for_argument("words"));
    }
    if !local_words.iter().zip(peer_words).all(|(expected, actual)| expected.eq_ignore_ascii_case(actual)) {
        return Err(TrustError::PairingWordsMismatch { peer });
    }
    if profiles::find_profile(db, peer)?
        .is_some_and(|row| row.profile.is_revoked(now) || !row.profile.is_active(now))
    {
        return Err(TrustError::GrantRequired { peer });
    }
    let mut level = Level::Trusted;
    update_profile_with_audit(db, context, peer, |row| {
        level = level.max(row.profile.get_held_level(now));
        // Authenticating a key must not extend the grant.
        let expires_at = row.profile.expires_at;
        GrantUpdate { level: Some(level), expires_at, ..GrantUpdate::default() }.apply_to(row, now);
        row.profile.source = Source::MutualVerified;
    })?;
    Ok(level)
}
