//! The values in a file of peers.

use doorkeep_policy::Level;
use doorkeep_proto::trust::v1 as wire;

use super::error::CellError;

/// A run of this many hex digits is a peer, though possibly a truncated or mistyped one. A
/// timestamp in a title has up to 14.
const MIN_PEER_DIGIT_COUNT: usize = 16;

/// Whether skipping `text` could drop a peer. A spreadsheet saves an all-digit one as `1.23E+31`.
pub fn contains_peer_digits(text: &str) -> bool {
    let mut digit_runs = text.split(|character: char| !character.is_ascii_hexdigit());
    digit_runs.any(|run| run.len() >= MIN_PEER_DIGIT_COUNT) || text.contains("E+31")
}

/// A leading `'` is a spreadsheet's prefix for text.
pub fn parse_peer(cell: &str) -> Result<String, CellError> {
    let digits = cell.trim_matches('\'');
    if matches!(digits.len(), 32 | 64) && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(digits.to_ascii_lowercase());
    }
    Err(CellError::InvalidPeer(cell.into()))
}

pub fn parse_level(cell: &str) -> Result<i32, CellError> {
    cell.to_ascii_lowercase()
        .parse::<Level>()
        .map(wire::Level::to_number)
        .map_err(|_| CellError::InvalidLevel(cell.into()))
}

pub fn parse_boolean(cell: &str) -> Result<bool, CellError> {
    match cell.to_ascii_lowercase().as_str() {
        "yes" | "y" | "true" | "1" => Ok(true),
        "no" | "n" | "false" | "0" => Ok(false),
        _ => Err(CellError::InvalidBoolean(cell.into())),
    }
}
