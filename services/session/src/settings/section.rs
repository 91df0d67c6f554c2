//! The keys of `[session]`, and the assignment of profiles to levels.

use std::{collections::BTreeMap, num::NonZeroU64, sync::LazyLock, time::Duration};

use doorkeep_config::{ServiceId, Settings};
use doorkeep_policy::Level;
use serde::Deserialize;
use toml::Spanned;

use super::profile::{Argv, LaunchProfile, PRESETS};

/// The name of the built-in agent's profile.
pub const ECHO_PROFILE: &str = "echo";
/// The levels whose messages reach a session.
const LEVELS: [Level; 3] = [Level::Verified, Level::Trusted, Level::Autonomous];

/// Parsed once, since compiling their patterns takes milliseconds.
static PRESET_PROFILES: LazyLock<BTreeMap<String, LaunchProfile>> = LazyLock::new(|| {
    let documents = PRESETS.iter().map(|(_, text)| {
        toml::from_str::<BTreeMap<String, SessionSettings>>(text).expect("the built-in presets are valid")
    });
    documents.flat_map(BTreeMap::into_values).flat_map(|section| section.profiles).collect()
});

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SessionSettings {
    /// Limits the running sessions of peers. Those that the operator starts are not counted.
    pub max_sessions: NonZeroU64,
    #[serde(with = "humantime_serde")]
    pub idle_after: Duration,
    pub turns_per_thread_per_hour: NonZeroU64,
    pub turns_per_hour: NonZeroU64,
    /// The profile of every level that `launch` omits.
    agent: Option<Spanned<String>>,
    launch: BTreeMap<Level, Spanned<String>>,
    pub profiles: BTreeMap<String, LaunchProfile>,
    pub respawners: Respawners,
}

impl Default for SessionSettings {
    fn default() -> Self {
        Self {
            max_sessions: const { NonZeroU64::new(32).unwrap() },
            idle_after: Duration::from_mins(30),
            turns_per_thread_per_hour: const { NonZeroU64::new(120).unwrap() },
            turns_per_hour: const { NonZeroU64::new(1000).unwrap() },
            agent: None,
            launch: BTreeMap::new(),
            profiles: BTreeMap::new(),
            respawners: Respawners::default(),
        }
    }
}

impl SessionSettings {
    pub fn load(settings: &Settings) -> anyhow::Result<Self> {
        let mut section: Self = settings.parse_section(ServiceId::SESSION)?;
        for (name, profile) in PRESET_PROFILES.iter() {
            section.profiles.entry(name.clone()).or_insert_with(|| profile.clone());
        }
        section.resolve_profiles(settings)?;
        Ok(section)
    }

    /// Fails exactly when [`Self::load`] does. Every command runs it, so it parses the presets only if
    /// the table assigns a profile to a level.
    pub fn validate(settings: &Settings) -> anyhow::Result<()> {
        let section: Self = settings.parse_section(ServiceId::SESSION)?;
        if section.agent.is_some() || !section.launch.is_empty() {
            Self::load(settings)?;
        }
        Ok(())
    }

    /// The name of the profile that a peer at `level` gets.
    pub fn get_profile_name(&self, level: Level) -> &str {
        self.launch.get(&level).map_or(ECHO_PROFILE, |name| name.as_ref())
    }

    /// The names of the profiles that peers get, each once.
    pub fn list_peer_profiles(&self) -> Vec<&str> {
        let mut names = LEVELS.map(|level| self.get_profile_name(level)).to_vec();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Expands each profile's levels, and assigns a profile to each level.
    fn resolve_profiles(&mut self, settings: &Settings) -> anyhow::Result<()> {
        for level in LEVELS {
            if let Some(agent) = &self.agent {
                self.launch.entry(level).or_insert_with(|| agent.clone());
            }
        }
        for (level, name) in &mut self.launch {
            if self.profiles.get(name.as_ref()).is_some_and(LaunchProfile::has_levels) {
                *name.get_mut() += &format!("-{level}");
            }
        }
        // A profile that is declared under a level's name sorts later, and so takes precedence.
        let declared = std::mem::take(&mut self.profiles).into_iter();
        self.profiles = declared.flat_map(|(name, profile)| profile.expand_levels(name)).collect();

        let is_known = |name: &str| name == ECHO_PROFILE || self.profiles.contains_key(name);
        let Some(name) = self.launch.values().find(|name| !is_known(name.as_ref())) else { return Ok(()) };
        let presets = PRESETS.map(|(name, _)| name).join(", ");
        Err(settings.create_error_at(
            name.span().start,
            format!("there is no profile [session.profiles.{name}]; the presets are {presets}"),
        ))
    }
}

/// The operator's commands that register a refreshed session with a chat bridge.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Respawners {
    pub slack: Option<Argv>,
    pub telegram: Option<Argv>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_has_the_line_and_the_cause() {
        for (text, cause) in [
            ("[session.launch]\ntrusted = \"mine\"", "no profile"),
            ("[session.profiles.a]\ncommand = []", "names a program"),
            ("[session.profiles.a]\nready = \"(\"\ncommand = [\"x\"]", "regex"),
            ("[session.profiles.a]\nhooks = true", "expected 'none', 'turns' or 'all'"),
            ("[session.profiles.a]\nsandbox = 3", "expected 'confined'"),
            ("[session.profiles.a]\ndelivery = 'type'", "expected `paste` or `notice`"),
        ] {
            let settings = Settings::parse("test.toml".into(), text).unwrap();
            let message = SessionSettings::load(&settings).unwrap_err().to_string();
            assert!(
                message.starts_with("test.toml, line 2: ") && message.contains(cause),
                "{text}: {message}"
            );
        }
    }
}
