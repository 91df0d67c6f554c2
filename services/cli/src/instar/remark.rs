//! What an import skipped or changed, for the operator to review.

use std::path::PathBuf;

use doorkeep_domain::PeerId;

use super::error::ProfileError;

pub enum Remark {
    FilesIgnored { names: Vec<&'static str>, contents: &'static str },
    IdentityEncrypted { file: &'static str },
    IdentityInvalid { file: &'static str },
    IdentityDiffers { file: &'static str, fingerprint: PeerId, selected_file: &'static str, selected: PeerId },
    DuplicateProfile { peer: String },
    FingerprintMissing { name: String, level: Option<String> },
    PairingDenied { peer: PeerId },
    ProfileInvalid { peer: PeerId, error: ProfileError },
    KeyNotPinned { peer: PeerId, cause: UnpinnedCause },
    UnknownPairingMethod { peer: PeerId, method: String },
    AgentUnlisted { settings_file: PathBuf },
}

pub enum UnpinnedCause {
    InvalidKey,
    WordsUnconfirmed,
    InviteUnfinished,
    NeverPaired,
}
