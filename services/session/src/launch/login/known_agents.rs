//! The login files and variables of the agents that have a preset.

use std::path::{Path, PathBuf};

use crate::launch::placeholders::Placeholders;

const GENERIC_REMEDY: &str = "use an API key, or remove the file from the profile";

pub struct KnownAgent {
    pub program: &'static str,
    /// The default directory of the login file, and the variable that replaces it.
    directories: [&'static str; 2],
    pub file_name: &'static str,
    /// Variables that log the agent in without the file.
    pub variables: &'static [&'static str],
    pub remedy: &'static str,
}

pub const KNOWN_AGENTS: [KnownAgent; 3] = [
    KnownAgent {
        program: "claude",
        directories: ["~/.claude", "{$CLAUDE_CONFIG_DIR}"],
        file_name: ".credentials.json",
        variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
        remedy: "set ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`, and restart Doorkeep",
    },
    KnownAgent {
        program: "codex",
        directories: ["~/.codex", "{$CODEX_HOME}"],
        file_name: "auth.json",
        variables: &[],
        remedy: "run `codex login --with-api-key`",
    },
    KnownAgent {
        program: "gemini",
        directories: ["~/.gemini", ""],
        file_name: "oauth_creds.json",
        variables: &["GEMINI_API_KEY"],
        remedy: "set GEMINI_API_KEY, and restart Doorkeep",
    },
];

impl KnownAgent {
    pub fn find_by_file(path: &Path) -> Option<&'static Self> {
        KNOWN_AGENTS.iter().find(|agent| path.ends_with(agent.file_name))
    }

    fn list_paths(&self, placeholders: &Placeholders) -> impl Iterator<Item = PathBuf> {
        let directories = self.directories.iter().filter_map(|directory| placeholders.expand_path(directory));
        directories.map(|directory| directory.join(self.file_name))
    }
}

pub fn list_known_paths(placeholders: &Placeholders) -> impl Iterator<Item = PathBuf> {
    KNOWN_AGENTS.iter().flat_map(|agent| agent.list_paths(placeholders)).flat_map(|path| path.canonicalize())
}

pub fn describe_withheld(path: &Path) -> String {
    format!(
        "{} holds a subscription login that renews itself, which is never given to a session; {}",
        path.display(),
        KnownAgent::find_by_file(path).map_or(GENERIC_REMEDY, |agent| agent.remedy)
    )
}
