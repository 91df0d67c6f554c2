//! Editing `doorkeep.toml`, preserving its comments and layout.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use doorkeep_config::Home;
use doorkeep_system::files::replace_file;
use toml_edit::{DocumentMut, Table, value};

use crate::error::CliError;

/// The settings template has this line above the commented-out keys of `[session]`.
const COMMENTED_SESSION_HEADER: &str = "# [session]\n";

/// The settings file at `path` already names another `agent`.
pub struct AgentConflict {
    pub path: PathBuf,
    pub agent: String,
}

/// Sets `session.agent`, unless it is already set.
pub fn set_agent_if_absent(home: &Home, agent: &str) -> Result<Option<AgentConflict>> {
    let create_error = || CliError::ReadFailed(home.settings_file());
    // The file may be a symbolic link, whose target is the one to replace.
    let path = home.settings_file().canonicalize().with_context(create_error)?;
    let mut document: DocumentMut = fs::read_to_string(&path).with_context(create_error)?.parse()?;
    if let Some(current) = document.get("session").and_then(|session| session.get("agent")?.as_str()) {
        return Ok((current != agent).then(|| AgentConflict { path, agent: current.into() }));
    }
    insert_agent(&mut document, agent);
    replace_file(&path, &document.to_string())?;
    Ok(None)
}

fn insert_agent(document: &mut DocumentMut, agent: &str) {
    if !document.contains_key("session") {
        append_session_table(document);
    }
    document["session"]["agent"] = value(agent);
}

/// The comments at the end of `document` become the table's prefix, except for those below its
/// commented-out header. Uncommenting a key then still sets it in the intended table.
fn append_session_table(document: &mut DocumentMut) {
    let comments = document.trailing().as_str().unwrap_or_default().to_owned();
    let mut table = Table::new();
    table.set_position(Some(isize::MAX));
    let (prefix, trailing) = match comments.rsplit_once(COMMENTED_SESSION_HEADER) {
        Some((above, below)) => (above.to_owned(), below),
        None => (format!("{comments}\n"), ""),
    };
    table.decor_mut().set_prefix(prefix);
    document.set_trailing(trailing);
    document.insert("session", table.into());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inserting_the_agent_preserves_comments_and_their_tables() {
        for (before, expected) in [
            (
                "# name = 'a'\n\n# [session]\n# listen = 'b'\n",
                "# name = 'a'\n\n[session]\nagent = \"codex\"\n# listen = 'b'\n",
            ),
            ("name = 'a' # inline\n# last", "name = 'a' # inline\n# last\n[session]\nagent = \"codex\"\n"),
            (
                "# [session]\n[a]\n[b]\n[a.c]\n# last\n",
                "# [session]\n[a]\n[b]\n[a.c]\n# last\n\n[session]\nagent = \"codex\"\n",
            ),
            (
                "# above\n[session]\nb = 1 # inline\n",
                "# above\n[session]\nb = 1 # inline\nagent = \"codex\"\n",
            ),
        ] {
            let mut document = before.parse().unwrap();
            insert_agent(&mut document, "codex");
            assert_eq!(document.to_string(), expected);
        }
    }
}
