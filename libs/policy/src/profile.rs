//! A peer's trust profile, and its effective level.

use doorkeep_domain::Timestamp;
use serde::{Deserialize, Serialize};

use crate::level_table::Level;

/// The origin of a profile's level. Stored with postcard.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Source {
    UserGranted,
    PairedMachineGranted,
    SetupDefault,
    MutualVerified,
}

/// Stored with postcard, in an unfinished import.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeerProfile {
    pub level: Level,
    pub source: Source,
    /// The peer's own first message created this profile.
    pub first_contact: bool,
    pub expires_at: Option<Timestamp>,
    pub pinned_key: Option<[u8; 32]>,
    /// The key was pinned through an invite, after which every client seals its chat.
    pub invite_paired: bool,
    /// This peer is known to seal its chat, so its plaintext is a downgrade.
    pub sealed_seen: bool,
    /// The operator keeps this peer on plaintext, both ways.
    pub plaintext: bool,
    pub allowed: Vec<String>,
    pub blocked: Vec<String>,
}

impl PeerProfile {
    /// In `blocked`, this matches every operation.
    pub const ALL_OPERATIONS: &str = "*";

    pub fn new(level: Level, source: Source) -> Self {
        Self {
            level,
            source,
            first_contact: false,
            expires_at: None,
            pinned_key: None,
            invite_paired: false,
            sealed_seen: false,
            plaintext: false,
            allowed: Vec::new(),
            blocked: Vec::new(),
        }
    }

    /// Returns the profile that is created when only the mode admits a stranger's message.
    pub fn new_first_contact() -> Self {
        Self { first_contact: true, ..Self::new(Level::Verified, Source::SetupDefault) }
    }

    /// Whether a first message created this profile, and no grant or revoke has changed it.
    pub fn is_first_contact(&self) -> bool {
        self.first_contact && self.source == Source::SetupDefault
    }

    pub fn is_active(&self, time: Timestamp) -> bool {
        !self.is_first_contact() && self.expires_at.is_none_or(|expiry| time < expiry)
    }

    pub fn get_held_level(&self, time: Timestamp) -> Level {
        if self.is_active(time) { self.level } else { Level::Untrusted }
    }

    /// Whether a grant or a revoke set the level, and has not expired.
    pub fn is_decided(&self, time: Timestamp) -> bool {
        self.is_active(time) && self.source != Source::SetupDefault
    }

    pub fn is_revoked(&self, time: Timestamp) -> bool {
        self.is_decided(time) && self.level == Level::Untrusted
    }

    /// Records an admitted sealed message. An instar that is paired by words alone seals only its
    /// credentials, so one of those does not show that the peer seals its chat.
    pub fn record_sealed_message(&mut self, may_be_credential: bool) {
        let is_word_paired = self.source == Source::MutualVerified && !self.invite_paired;
        self.sealed_seen |= !(is_word_paired && may_be_credential);
    }

    pub fn is_blocked(&self) -> bool {
        self.blocked.iter().any(|blocked| blocked == Self::ALL_OPERATIONS)
    }
}
