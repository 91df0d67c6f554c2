//! Launch profiles: how to run one kind of agent, and the presets that come with Doorkeep.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use doorkeep_policy::Level;
use serde::Deserialize;

/// Each is a `[session.profiles.NAME]` table, as an operator would write it.
pub const PRESETS: [(&str, &str); 3] = [
    ("claude", include_str!("presets/claude.toml")),
    ("codex", include_str!("presets/codex.toml")),
    ("gemini", include_str!("presets/gemini.toml")),
];

/// Its arguments, variables, paths and files may hold placeholders, such as `{resume_id}`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchProfile {
    pub command: Argv,
    /// Runs instead of `command` when there is a saved conversation.
    pub resume: Option<Argv>,
    /// Appended to either of them when Landlock confines the program.
    #[serde(default)]
    pub args_under_landlock: Vec<String>,
    pub workspace: Option<PathBuf>,
    #[serde(default)]
    pub read_only: bool,
    /// Where the program starts, if not in its workspace.
    pub start_in: Option<String>,
    #[serde(default)]
    pub delivery: Delivery,
    #[serde(default)]
    pub hooks: Hooks,
    pub ready: Option<Pattern>,
    pub busy: Option<Pattern>,
    pub dialog: Option<Pattern>,
    /// The delay between a paste and its Enter.
    #[serde(default = "default_submit_pause", with = "humantime_serde")]
    pub submit_pause: Duration,
    /// How long the program may take, after reading an Enter, to show that it is busy.
    #[serde(default = "default_settle", with = "humantime_serde")]
    pub settle: Duration,
    #[serde(default = "default_start_timeout", with = "humantime_serde")]
    pub start_timeout: Duration,
    #[serde(default)]
    pub sandbox: Sandbox,
    /// Variables (`$NAME`) and files, of which the program needs one. A file with a refresh token does not
    /// count.
    #[serde(default)]
    pub login: Vec<String>,
    /// The service's variables that a confined program gets.
    #[serde(default)]
    pub pass_env: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub read: Vec<String>,
    #[serde(default)]
    pub write: Vec<String>,
    /// The TCP ports on which a confined program may listen, besides any that the system picks.
    #[serde(default)]
    pub ports: Vec<u16>,
    /// Written into `{run}` at each start.
    #[serde(default)]
    pub files: BTreeMap<String, toml::Value>,
    /// Symbolic links, made in `{run}` at each start. A login file is copied instead.
    #[serde(default)]
    pub links: BTreeMap<String, String>,
    #[serde(default)]
    levels: BTreeMap<Level, LevelVariant>,
}

/// What one level adds to a profile, or overrides.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LevelVariant {
    args: Vec<String>,
    args_under_landlock: Vec<String>,
    workspace: Option<PathBuf>,
    read_only: Option<bool>,
    start_in: Option<String>,
    env: BTreeMap<String, String>,
    files: BTreeMap<String, toml::Value>,
}

impl LaunchProfile {
    pub(super) fn has_levels(&self) -> bool {
        !self.levels.is_empty()
    }

    pub fn has_hooks(&self) -> bool {
        self.hooks != Hooks::None
    }

    /// Whether the profile points its program to `{state}`, where the conversation is then stored.
    pub fn uses_state_directory(&self) -> bool {
        let args = std::iter::once(&self.command).chain(&self.resume).flat_map(|argv| &argv.args);
        args.chain(self.env.values()).chain(self.links.values()).any(|value| value.contains("{state}"))
    }

    /// Returns the profiles that this one declares: `NAME-LEVEL` for each of its levels, or itself.
    pub(super) fn expand_levels(mut self, name: String) -> Vec<(String, Self)> {
        if !self.has_levels() {
            return vec![(name, self)];
        }
        let levels = std::mem::take(&mut self.levels).into_iter();
        levels
            .map(|(level, variant)| (format!("{name}-{level}"), self.clone().apply_variant(variant)))
            .collect()
    }

    fn apply_variant(mut self, variant: LevelVariant) -> Self {
        for argv in std::iter::once(&mut self.command).chain(&mut self.resume) {
            argv.args.extend_from_slice(&variant.args);
        }
        self.args_under_landlock.extend(variant.args_under_landlock);
        self.env.extend(variant.env);
        self.files.extend(variant.files);
        self.workspace = variant.workspace.or(self.workspace);
        self.start_in = variant.start_in.or(self.start_in);
        self.read_only = variant.read_only.unwrap_or(self.read_only);
        self
    }
}

/// Codex treats an Enter within 120 ms of fast input as a line break.
fn default_submit_pause() -> Duration {
    Duration::from_millis(130)
}

fn default_settle() -> Duration {
    Duration::from_millis(50)
}

fn default_start_timeout() -> Duration {
    Duration::from_secs(30)
}

// Read as identifiers, this and the next two can name their choices when given `true` or a number.
// An unsigned number would pick a variant, but TOML's are signed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(variant_identifier, rename_all = "kebab-case", expecting = "'paste' or 'notice'")]
pub enum Delivery {
    /// The peer's text is pasted under Doorkeep's header.
    #[default]
    Paste,
    /// Only the header is pasted, and the agent fetches the text.
    Notice,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(variant_identifier, rename_all = "kebab-case")]
#[serde(expecting = "'confined', 'bubblewrap', 'landlock' or 'none'")]
pub enum Sandbox {
    /// By bubblewrap if it works here, and by Landlock otherwise.
    #[default]
    Confined,
    Bubblewrap,
    Landlock,
    None,
}

/// The events that the program reports through `doorkeep hook`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(variant_identifier, rename_all = "kebab-case", expecting = "'none', 'turns' or 'all'")]
pub enum Hooks {
    #[default]
    None,
    Turns,
    /// `start` too, before any prompt.
    All,
}

/// A program and its arguments. No shell reads them.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Argv {
    pub program: String,
    pub args: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("a command first names a program")]
pub struct EmptyCommand;

impl TryFrom<Vec<String>> for Argv {
    type Error = EmptyCommand;

    fn try_from(arguments: Vec<String>) -> Result<Self, Self::Error> {
        let mut arguments = arguments.into_iter();
        let program = arguments.next().filter(|program| !program.is_empty());
        Ok(Self { program: program.ok_or(EmptyCommand)?, args: arguments.collect() })
    }
}

/// A regular expression that is searched for on a session's screen. `^` and `$` match at each line.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(regex::Regex);

impl Pattern {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn is_match(&self, screen: &str) -> bool {
        self.0.is_match(screen)
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, regex::Error> {
        regex::RegexBuilder::new(&pattern).multi_line(true).build().map(Self)
    }
}
