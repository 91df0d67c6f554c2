//! Validated changes to many profiles. A large one is stored before it is applied.

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::{Level, PeerProfile, Source};
use serde::{Deserialize, Serialize};

use crate::{
    error::Argument,
    model::profile::{Grantor, ProfileRow},
};

pub enum Plan {
    Grant(GrantPlan),
    Import(ImportPlan),
}

impl Plan {
    pub fn get_peer_count(&self) -> usize {
        match self {
            Self::Grant(plan) => plan.updates.len(),
            Self::Import(plan) => plan.profiles.len(),
        }
    }
}

/// A grant or a revoke. Stored with postcard.
#[derive(Serialize, Deserialize)]
pub struct GrantPlan {
    pub time: Timestamp,
    pub action: String,
    pub reason: String,
    /// One for each peer id, in primary key order, which is the fastest to write.
    pub updates: Vec<([u8; 16], GrantUpdate)>,
}

/// The change to one profile. An unset field keeps its stored value. Stored with postcard.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GrantUpdate {
    /// Its line in a file, or 0.
    pub line: u32,
    pub key: Option<[u8; 32]>,
    pub level: Option<Level>,
    /// If `level` is set and this is not, the grant does not expire.
    pub expires_at: Option<Timestamp>,
    pub reset_operations: bool,
    pub allow: Vec<String>,
    pub block: Vec<String>,
    pub plaintext: Option<bool>,
    pub label: Option<String>,
    pub note: Option<String>,
}

impl GrantUpdate {
    /// Returns the argument that an error about this update names.
    pub fn to_argument(&self, peer: PeerId) -> Argument {
        if self.line == 0 { Argument::Peer(peer) } else { Argument::Line(self.line) }
    }

    pub fn conflicts_with_key(&self, other_key: Option<[u8; 32]>) -> bool {
        self.key.zip(other_key).is_some_and(|(key, other_key)| key != other_key)
    }

    pub fn apply_to(&self, row: &mut ProfileRow, time: Timestamp) {
        let profile = &mut row.profile;
        if let Some(level) = self.level {
            set_level(profile, level, time);
            (profile.expires_at, row.granted_at, row.grantor) = (None, time, Grantor::Operator);
        }
        // A revoke never expires, since `dry-run` and `off` would then admit the peer again.
        profile.expires_at =
            self.expires_at.or(profile.expires_at).filter(|_| profile.level > Level::Untrusted);
        if self.reset_operations {
            (profile.allowed, profile.blocked) = Default::default();
        }
        merge_operations(&mut profile.allowed, &self.allow);
        merge_operations(&mut profile.blocked, &self.block);
        profile.pinned_key = profile.pinned_key.or(self.key);
        profile.plaintext = self.plaintext.unwrap_or(profile.plaintext);
        self.label.iter().for_each(|label| row.label.clone_from(label));
        self.note.iter().for_each(|note| row.note.clone_from(note));
    }
}

fn set_level(profile: &mut PeerProfile, level: Level, time: Timestamp) {
    if level != profile.get_held_level(time) || level == Level::Untrusted {
        profile.allowed.clear();
    }
    if level > Level::Untrusted {
        profile.blocked.retain(|blocked| blocked != PeerProfile::ALL_OPERATIONS);
    }
    // Comparing the pairing words authenticated the key, which a change of level does not undo.
    if profile.source != Source::MutualVerified || level == Level::Untrusted {
        profile.source = Source::UserGranted;
    }
    (profile.level, profile.first_contact) = (level, false);
}

/// Leaves `operations` sorted and without duplicates.
pub fn merge_operations(operations: &mut Vec<String>, additions: &[String]) {
    operations.extend_from_slice(additions);
    operations.sort();
    operations.dedup();
}

/// Stored with postcard.
#[derive(Serialize, Deserialize)]
pub struct ImportPlan {
    pub time: Timestamp,
    pub profiles: Vec<ImportedProfile>,
}

/// Stored with postcard.
#[derive(Serialize, Deserialize)]
pub struct ImportedProfile {
    pub peer: [u8; 16],
    pub profile: PeerProfile,
    pub granted_at: Timestamp,
    pub message_count: i64,
    pub last_seen: Option<Timestamp>,
    pub label: String,
}

impl ImportedProfile {
    /// A local grant or revoke is never replaced, so a second import reverts nothing.
    pub fn should_replace(&self, stored: &PeerProfile) -> bool {
        stored.source == Source::SetupDefault && *stored != self.profile
    }

    /// Keeps the budget usage of `row`, and the greater of the two traffic statistics.
    pub fn apply_to(&self, row: &mut ProfileRow) {
        // Without a pinned key, `sealed_seen` would refuse the peer on both routes.
        let sealed_seen =
            self.profile.pinned_key.is_some() && (row.profile.sealed_seen || self.profile.sealed_seen);
        *row = ProfileRow {
            message_count: row.message_count.max(self.message_count),
            last_seen: row.last_seen.max(self.last_seen),
            usage: std::mem::take(&mut row.usage),
            label: self.label.clone(),
            grantor: Grantor::Import,
            ..ProfileRow::new(row.peer, PeerProfile { sealed_seen, ..self.profile.clone() }, self.granted_at)
        };
    }
}
