//! Expanding a profile's placeholders: `{NAME}`, `{$VARIABLE}`, and `{$VARIABLE:N}` for the last N
//! characters of one. Braces around anything else stay as they are.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use toml::Value;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    #[expect(clippy::unwrap_used, reason = "the pattern is fixed")]
    Regex::new(r"\{(?:([a-z_]+)|\$([A-Z_][A-Z0-9_]*)(?::([0-9]{1,4}))?)\}").unwrap()
});

pub struct Placeholders<'a> {
    /// Doorkeep's home, against which a relative path resolves.
    home: &'a Path,
    env: &'a BTreeMap<String, String>,
    values: BTreeMap<&'static str, String>,
}

impl<'a> Placeholders<'a> {
    pub fn new(home: &'a Path, env: &'a BTreeMap<String, String>) -> Self {
        Self { home, env, values: BTreeMap::new() }
    }

    pub fn with_value(mut self, name: &'static str, value: impl AsRef<Path>) -> Self {
        self.values.insert(name, value.as_ref().to_string_lossy().into());
        self
    }

    pub fn expand_text(&self, template: &str) -> String {
        let replace = |captures: &Captures| match (captures.get(1), captures.get(2)) {
            (_, Some(variable)) => {
                let value = self.get_variable(variable.as_str());
                let suffix_length =
                    captures.get(3).and_then(|count| count.as_str().parse().ok()).unwrap_or(usize::MAX);
                value.chars().skip(value.chars().count().saturating_sub(suffix_length)).collect()
            }
            (name, _) => name
                .and_then(|name| self.values.get(name.as_str()))
                .map_or(&captures[0], String::as_str)
                .to_owned(),
        };
        PLACEHOLDER.replace_all(template, replace).into()
    }

    /// Whether `template` names a placeholder that has no value here.
    pub fn has_unresolved(&self, template: &str) -> bool {
        let mut names = PLACEHOLDER.captures_iter(template).filter_map(|captures| captures.get(1));
        names.any(|name| !self.values.contains_key(name.as_str()))
    }

    /// Returns `None` if `template` expands to nothing, as an unset variable does.
    pub fn expand_path(&self, template: &str) -> Option<PathBuf> {
        let text = Some(self.expand_text(template)).filter(|text| !text.is_empty())?;
        Some(match text.strip_prefix("~/").or((text == "~").then_some("")) {
            Some(rest) => Path::new(self.env.get("HOME")?).join(rest),
            None => self.home.join(text),
        })
    }

    /// Expands keys and strings before the value is serialized, so that they are quoted properly.
    pub fn expand_value(&self, template: &Value) -> Value {
        match template {
            Value::String(text) => self.expand_text(text).into(),
            Value::Array(items) => Value::Array(items.iter().map(|item| self.expand_value(item)).collect()),
            Value::Table(table) => Value::Table(
                table.iter().map(|(key, item)| (self.expand_text(key), self.expand_value(item))).collect(),
            ),
            other => other.clone(),
        }
    }

    pub fn get_variable(&self, name: &str) -> &str {
        self.env.get(name).map_or("", String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_names_and_variables_are_expanded_and_only_once() {
        let env = [("KEY", "sk-{run}-1234"), ("HOME", "/home/me")]
            .map(|(name, value)| (name.into(), value.into()))
            .into();
        let placeholders = Placeholders::new(Path::new("/data"), &env).with_value("run", "/r");
        assert_eq!(
            placeholders.expand_text("{run} {$KEY} {$KEY:4} [{$UNSET}] {other} {$1}"),
            "/r sk-{run}-1234 1234 [] {other} {$1}"
        );
        let paths = ["~/a", "a", "{run}/a", "{$UNSET}"].map(|path| placeholders.expand_path(path));
        assert_eq!(paths, [Some("/home/me/a".into()), Some("/data/a".into()), Some("/r/a".into()), None]);
    }
}
