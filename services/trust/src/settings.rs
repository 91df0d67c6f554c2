//! The `[trust]` table.

use std::collections::BTreeMap;

use doorkeep_config::{ServiceId, Settings};
use doorkeep_policy::{Level, LevelTable};
use serde::Deserialize;

use crate::{error::InputError, validation::parse_operation};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrustSettings {
    levels: BTreeMap<Level, LevelOverride>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct LevelOverride {
    adds: Option<Vec<OperationName>>,
    probes_per_hour: Option<u64>,
    messages_per_hour: Option<u64>,
    messages_per_day: Option<u64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct OperationName(String);

impl TryFrom<String> for OperationName {
    type Error = InputError;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        parse_operation(&name).map(|operation| Self(operation.name().into()))
    }
}

impl TrustSettings {
    pub fn from_settings(settings: &Settings) -> anyhow::Result<Self> {
        settings.parse_section(ServiceId::TRUST)
    }

    pub fn build_level_table(&self) -> LevelTable {
        let mut table = LevelTable::default();
        for (&level, overrides) in &self.levels {
            let permissions = table.get_permissions_mut(level);
            if let Some(adds) = &overrides.adds {
                permissions.added_operations = adds.iter().map(|name| name.0.clone()).collect();
            }
            permissions.probes_per_hour = overrides.probes_per_hour.unwrap_or(permissions.probes_per_hour);
            permissions.messages_per_hour =
                overrides.messages_per_hour.unwrap_or(permissions.messages_per_hour);
            permissions.messages_per_day = overrides.messages_per_day.unwrap_or(permissions.messages_per_day);
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_table(text: &str) -> anyhow::Result<LevelTable> {
        Ok(TrustSettings::from_settings(&Settings::parse("test.toml".into(), text)?)?.build_level_table())
    }

    #[test]
    fn level_overrides_only_the_given_keys() {
        let table = parse_table("[trust.levels.verified]\nmessages_per_hour = 3").unwrap();
        let permissions = table.get_permissions(Level::Verified);
        assert_eq!((permissions.messages_per_hour, permissions.messages_per_day), (3, 50));
    }

    #[test]
    fn unknown_level_is_an_error_with_its_line() {
        let message = parse_table("\n[trust.levels.friend]").unwrap_err().to_string();
        assert!(message.contains("line 2: unknown variant"), "{message}");
    }
}
