//! Validated tmux session names.

use std::{fmt, str::FromStr};

use crate::error::Error;

/// A session's name, in the only characters that tmux neither rewrites nor interprets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(String);

impl FromStr for Name {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let has_valid_characters = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if has_valid_characters && name.starts_with(char::is_alphanumeric) {
            Ok(Self(name.into()))
        } else {
            Err(Error::InvalidName)
        }
    }
}

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Without the `=`, tmux would match any session whose name starts with this one.
    pub(crate) fn to_target(&self) -> String {
        format!("={}", self.0)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_tmux_would_interpret_are_refused() {
        for name in ["", "-t", "a.b", "a:b", "$0", "#(id)", "a;", "=a", "A", "a b"] {
            assert!(name.parse::<Name>().is_err(), "{name}");
        }
    }
}
