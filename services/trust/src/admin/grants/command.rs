//! Grants and revokes as the caller sent them, before validation.

use std::time::Duration;

use doorkeep_domain::Timestamp;
use doorkeep_policy::Level;

use crate::error::Argument;

pub struct GrantCommand {
    /// Fingerprints, public keys or labels.
    pub peer_names: Vec<String>,
    pub entries: Vec<GrantEntry>,
    pub level: Option<Level>,
    pub duration: Option<Duration>,
    pub reset_operations: bool,
    pub allow: Vec<String>,
    pub block: Vec<String>,
    pub plaintext: Option<bool>,
    pub label: Option<String>,
    pub note: Option<String>,
    pub reason: String,
    /// Fail if one of the peers has an active grant or is revoked.
    pub only_undecided: bool,
    pub is_dry_run: bool,
    pub preview_limit: usize,
}

/// One peer of a grant. Unset fields default to those of the [`GrantCommand`].
#[derive(Default)]
pub struct GrantEntry {
    /// Its line in a file, or 0.
    pub line: u32,
    /// A fingerprint or a public key.
    pub peer: String,
    pub level: Option<Level>,
    pub expires_at: Option<Timestamp>,
    pub allow: Vec<String>,
    pub block: Vec<String>,
    pub plaintext: Option<bool>,
    pub label: Option<String>,
    pub note: Option<String>,
}

impl GrantEntry {
    /// Returns the argument that an error about this entry names.
    pub fn to_argument(&self) -> Argument {
        if self.line == 0 { Argument::PeerName(self.peer.clone()) } else { Argument::Line(self.line) }
    }
}

pub struct RevokeCommand {
    pub peer_names: Vec<String>,
    pub reason: String,
    /// Also block every operation.
    pub should_block: bool,
}
