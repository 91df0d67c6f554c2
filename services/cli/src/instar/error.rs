//! The errors of reading an instar directory.

use std::path::PathBuf;

use doorkeep_text::truncate_text;

use crate::render::text::quote_value;

/// Fails the whole import. A variant's name in snake case is its `code` in `--json`.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum InstarError {
    #[error("{} is not a directory; give the agent's .instar", .0.display())]
    NotADirectory(PathBuf),
    #[error("{} has neither identity.json nor {profiles_file}; give the agent's .instar directory", directory.display())]
    InstarStateMissing { directory: PathBuf, profiles_file: &'static str },
    #[error(
        "the key in {} is encrypted, and there is no other; run `doorkeep init --identity` with a decrypted \
         copy, and import from a copy of the directory without it",
        .0.display()
    )]
    IdentityEncrypted(PathBuf),
}

/// Why one profile is imported as untrusted.
#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("{}", truncate_text(&.0.to_string(), 120))]
    Malformed(#[from] serde_json::Error),
    #[error("unknown level {}", quote_value(.0))]
    UnknownLevel(String),
    #[error("unknown source {}", quote_value(.0))]
    UnknownSource(String),
    #[error("unknown pairingState {}", quote_value(.0))]
    UnknownPairingState(String),
    #[error("instar paused its pairing, because a second agent used the same invite")]
    PairingPaused,
    #[error("{field} has more than {max_count} operations")]
    TooManyOperations { field: &'static str, max_count: usize },
    #[error("{} in {field}: {cause}", quote_value(name))]
    InvalidOperation { field: &'static str, name: String, cause: String },
}
