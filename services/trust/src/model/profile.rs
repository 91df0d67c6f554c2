//! A peer's profile with its metadata and traffic statistics.

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::{Level, PeerProfile, Source, Usage};

/// Who last set a profile's level. The discriminants are stored in `profiles.grantor`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum Grantor {
    #[default]
    Unset = 0,
    Operator = 1,
    Invite = 2,
    Import = 3,
}

/// A row of the `profiles` table.
#[derive(Clone, Debug)]
pub struct ProfileRow {
    pub peer: PeerId,
    pub profile: PeerProfile,
    pub granted_at: Timestamp,
    pub message_count: i64,
    pub last_seen: Option<Timestamp>,
    pub usage: Usage,
    pub label: String,
    pub note: String,
    pub grantor: Grantor,
}

impl ProfileRow {
    pub fn new(peer: PeerId, profile: PeerProfile, granted_at: Timestamp) -> Self {
        Self {
            peer,
            profile,
            granted_at,
            message_count: 0,
            last_seen: None,
            usage: Usage::default(),
            label: String::new(),
            note: String::new(),
            grantor: Grantor::Unset,
        }
    }

    /// Returns the row that a change starts from if `peer` has none.
    pub fn new_untrusted(peer: PeerId, time: Timestamp) -> Self {
        Self::new(peer, PeerProfile::new(Level::Untrusted, Source::SetupDefault), time)
    }
}
