//! The output of `init`, `up`, `id` and `token`.

use std::path::Path;

use doorkeep_config::{Endpoint, Settings, token::TokenRole};
use doorkeep_domain::PeerId;
use doorkeep_threadline::PublicKey;
use serde::Serialize;

use super::text::format_fields;
use crate::settings_file::AgentConflict;

pub const IDENTITY_KEPT_NOTE: &str =
    "This home already has an identity and keeps it. To use the one given, choose a new home.";
pub const TOKEN_REVOKED: &str = "The agent's token is revoked.";

#[derive(Serialize)]
pub struct LocalIdentity {
    name: String,
    fingerprint: PeerId,
    public_key: String,
}

impl LocalIdentity {
    pub fn new(key: PublicKey, settings: &Settings) -> Self {
        Self { name: settings.name.0.clone(), fingerprint: key.fingerprint(), public_key: key.to_string() }
    }

    pub fn format_text(&self) -> String {
        format_fields([
            ("name", self.name.clone()),
            ("fingerprint", self.fingerprint.to_string()),
            ("public key", self.public_key.clone()),
        ])
    }
}

pub fn format_banner(home: &Path, identity: &LocalIdentity, endpoints: &[Endpoint]) -> String {
    let fields = [("home", home.display().to_string()), ("fingerprint", identity.fingerprint.to_string())];
    let urls = endpoints.iter().map(|endpoint| (endpoint.service.key, endpoint.url.clone()));
    format!("Doorkeep is up. Ctrl-C stops it.\n{}", format_fields(fields.into_iter().chain(urls)))
}

pub fn format_init(home: &Path, fingerprint: PeerId, is_unchanged: bool) -> String {
    let state = if is_unchanged { "was already set up" } else { "is set up" };
    format!("{} {state}. This agent's fingerprint is {fingerprint}.", home.display())
}

pub fn format_agent_conflict(AgentConflict { path, agent }: &AgentConflict) -> String {
    format!("{} keeps its agent, {agent}; change it there.", path.display())
}

pub fn format_profile_problem(problem: &str) -> String {
    format!("Messages will wait, because {problem}")
}

pub fn format_token_rotated(role: TokenRole) -> String {
    format!("The token is replaced. `doorkeep token {role}` prints the new one.")
}
