//! Reading input of unknown size, up to a limit.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use doorkeep_threadline::Identity;

use crate::{error::CliError, render::text::format_byte_size};

/// The argument that stands for standard input or output in place of a path or a text.
pub const STANDARD_STREAM: &str = "-";
/// For a file of peers or profiles. It fits an export of the 500,000 peers that one grant accepts.
pub const MAX_PEER_FILE_BYTES: usize = 128 << 20;
const MAX_IDENTITY_BYTES: usize = 64 << 10;

/// A variant's name in snake case is its `code` in `--json`.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum InputError {
    #[error("it exceeds the limit of {}", format_byte_size(*.max_bytes))]
    InputTooLarge { max_bytes: usize },
    #[error("it is not UTF-8")]
    InputNotUtf8,
}

/// Opens `path`, or standard input if it is `-`.
pub fn open_input(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if path == STANDARD_STREAM { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// Reads at most one byte past `max_bytes`.
pub fn read_bytes(reader: impl Read, max_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let byte_count = reader.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(byte_count <= max_bytes, InputError::InputTooLarge { max_bytes });
    Ok(bytes)
}

fn read_text(reader: impl Read, max_bytes: usize) -> Result<String> {
    String::from_utf8(read_bytes(reader, max_bytes)?).context(InputError::InputNotUtf8)
}

pub fn read_text_file(path: &Path, max_bytes: usize) -> Result<String> {
    let read_file = || read_text(File::open(path)?, max_bytes);
    read_file().with_context(|| CliError::ReadFailed(path.into()))
}

/// Returns `None` if `path` does not exist.
pub fn read_optional_text_file(path: &Path, max_bytes: usize) -> Result<Option<String>> {
    let is_not_found = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    match read_text_file(path, max_bytes) {
        Err(error) if error.downcast_ref().is_some_and(is_not_found) => Ok(None),
        result => result.map(Some),
    }
}

pub fn read_identity_file(path: &Path) -> Result<Identity> {
    Identity::from_json(&read_text_file(path, MAX_IDENTITY_BYTES)?)
        .with_context(|| CliError::InvalidIdentity(path.into()))
}

/// Returns `argument`, or standard input if it is `-`.
pub fn read_argument(argument: String, max_bytes: usize) -> Result<String> {
    if argument == STANDARD_STREAM {
        read_text(io::stdin(), max_bytes).context(CliError::StdinReadFailed)
    } else {
        Ok(argument)
    }
}
