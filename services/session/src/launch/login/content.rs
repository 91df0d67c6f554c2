//! Classifying the content of a login file.

use std::{fs, io, path::Path, sync::LazyLock};

use regex::bytes::Regex;
use serde_json::{Value, json};

/// A larger file is not examined, unless `login` lists it.
const MAX_EXAMINED_BYTES: u64 = 64 << 10;

static REFRESH_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    #[expect(clippy::unwrap_used, reason = "the pattern is fixed")]
    Regex::new(r#"(?i-u)refresh[_-]?token["']?\s*[:=]\s*["']?([^\s"',}]+)"#).unwrap()
});

pub enum Content {
    /// It has no refresh token.
    Static(Vec<u8>),
    /// It has a refresh token and an API key. The value is a file with the key alone.
    KeyAndRefreshToken(Vec<u8>),
    RefreshToken,
    Directory,
}

impl Content {
    fn from_bytes(bytes: Vec<u8>) -> Self {
        if !REFRESH_TOKEN.captures_iter(&bytes).any(|captures| &captures[1] != b"null") {
            return Self::Static(bytes);
        }
        let document: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        match document["OPENAI_API_KEY"].as_str() {
            None | Some("") => Self::RefreshToken,
            Some(key) => Self::KeyAndRefreshToken(
                json!({"auth_mode": "apikey", "OPENAI_API_KEY": key}).to_string().into_bytes(),
            ),
        }
    }

    pub fn has_refresh_token(&self) -> bool {
        matches!(self, Self::RefreshToken | Self::KeyAndRefreshToken(_))
    }
}

/// `None` if `path` is not a login: `is_login` is false, and it is not JSON with a refresh token.
pub fn read_content(path: &Path, is_login: impl Fn() -> bool) -> io::Result<Option<Content>> {
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Ok(is_login().then_some(Content::Directory));
    }
    if !metadata.is_file() {
        return Ok(None);
    }
    if is_login() {
        return Ok(Some(Content::from_bytes(fs::read(path)?)));
    }
    if metadata.len() > MAX_EXAMINED_BYTES {
        return Ok(None);
    }
    // `write` may list a file that has no read permission.
    let bytes = fs::read(path).unwrap_or_default();
    let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok();
    Ok(is_json.then(|| Content::from_bytes(bytes)).filter(Content::has_refresh_token))
}
