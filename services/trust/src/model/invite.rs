//! Local invites, and acceptances of other agents' invites.

use std::time::Duration;

use doorkeep_domain::{DAY, Timestamp};
use doorkeep_policy::Level;
use doorkeep_threadline::{
    PublicKey,
    pairing::{InviteId, InviteKey},
};

/// An instar host asks its operator before it sends the finish step, which may then follow the expiry.
const FINISH_GRACE_PERIOD: Duration = DAY;

/// An invite that this agent created.
pub struct Invite {
    pub id: InviteId,
    /// Erased after the expiry.
    pub key: Option<InviteKey>,
    pub level: Level,
    pub max_uses: u32,
    pub granted_count: u32,
    /// The peers that proved to have the secret when the invite was no longer open.
    pub rejected_count: u32,
    /// The expiry as formatted in the invite code, which is what both sides sign.
    pub expiry_text: String,
    pub expires_at: Timestamp,
    pub is_revoked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum InviteState {
    Open,
    Spent,
    Expired,
    Revoked,
}

impl Invite {
    pub fn get_state(&self, now: Timestamp) -> InviteState {
        if self.is_revoked {
            InviteState::Revoked
        } else if self.granted_count >= self.max_uses {
            InviteState::Spent
        } else if now >= self.expires_at {
            InviteState::Expired
        } else {
            InviteState::Open
        }
    }
}

/// Another agent's invite that the operator has accepted.
pub struct Acceptance {
    pub id: InviteId,
    pub host: PublicKey,
    pub level: Level,
    pub expiry_text: String,
    pub expires_at: Timestamp,
    pub state: AcceptanceState,
    /// The host's replies that have been processed.
    pub reply_count: u32,
}

/// The discriminants are stored in `acceptances.state`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum AcceptanceState {
    Withdrawn = 4,
    Waiting = 5,
    Paired = 6,
    Refused = 7,
}

impl Acceptance {
    pub fn is_expired(&self, now: Timestamp) -> bool {
        now > self.expires_at + FINISH_GRACE_PERIOD
    }
}

/// An item of the list of invites.
pub enum InviteEntry {
    Created(Invite),
    Accepted(Box<Acceptance>),
}
