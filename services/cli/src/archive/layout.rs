//! The names of the entries other than databases.

pub const IDENTITY: &str = "ingress/identity.json";
pub const SETTINGS: &str = "doorkeep.toml";
pub const AGENT_TOKEN_REVOKED: &str = "operator/agent-token.revoked";
pub const LISTED_BY_DEFAULT: &str = "public/listed";
/// The last entry, so an archive that matches it is complete.
pub const CHECKSUMS: &str = "SHA256SUMS";

/// The size limit of each of these entries.
pub const MAX_TEXT_BYTES: usize = 16 << 20;
