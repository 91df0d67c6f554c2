//! The level table: the operations and rate limits of each level.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Level {
    Untrusted,
    Verified,
    Trusted,
    Autonomous,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LevelPermissions {
    /// The operations that this level adds to those of the levels below it.
    pub added_operations: Vec<String>,
    pub probes_per_hour: u64,
    pub messages_per_hour: u64,
    pub messages_per_day: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LevelTable([LevelPermissions; 4]);

impl Default for LevelTable {
    fn default() -> Self {
        let build_permissions =
            |operations: [&str; 2], probes_per_hour, messages_per_hour, messages_per_day| LevelPermissions {
                added_operations: operations.map(String::from).into(),
                probes_per_hour,
                messages_per_hour,
                messages_per_day,
            };
        Self([
            build_permissions(["ping", "health"], 5, 0, 0),
            build_permissions(["message", "query"], 20, 10, 50),
            build_permissions(["task-request", "data-share"], 100, 50, 200),
            build_permissions(["spawn", "delegate"], 500, 500, 10_000),
        ])
    }
}

impl LevelTable {
    pub fn get_permissions(&self, level: Level) -> &LevelPermissions {
        &self.0[level as usize]
    }

    pub fn get_permissions_mut(&mut self, level: Level) -> &mut LevelPermissions {
        &mut self.0[level as usize]
    }

    pub fn iter_operations(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|permissions| &permissions.added_operations).map(String::as_str)
    }

    /// Returns the lowest level that allows `operation`.
    pub fn find_required_level(&self, operation: &str) -> Option<Level> {
        let mut levels = <Level as strum::VariantArray>::VARIANTS.iter().copied();
        levels.find(|&level| {
            self.get_permissions(level).added_operations.iter().any(|added| added == operation)
        })
    }
}
