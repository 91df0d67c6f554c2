//! Validation of the operator's text: labels, notes, audit reasons and operation names.

use doorkeep_policy::{Level, LevelTable, Operation, PeerProfile};

use crate::error::{InputError, Result};

const MAX_LABEL_CHARS: usize = 64;
const MAX_NOTE_CHARS: usize = 1000;
const MAX_REASON_CHARS: usize = 1000;
const MAX_OPERATION_COUNT: usize = 32;
/// Hex of at least this length is parsed as a fingerprint or a key, so a truncated one is never a label.
const MIN_HEX_DIGITS: usize = 16;
/// Values that state whether a peer is allowed or blocked, and so name no operation.
#[rustfmt::skip]
const STATUS_WORDS: [&str; 19] = [
    "yes", "no", "true", "false", "on", "off", "all", "any", "everything", "none", "nothing", "null", "n/a",
    "allow", "allowed", "block", "blocked", "denied", "revoked",
];

pub fn is_hex_identifier(name: &str) -> bool {
    name.len() >= MIN_HEX_DIGITS && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn parse_label(label: &str) -> Result<String, InputError> {
    let label = label.trim();
    check_length("label", label, MAX_LABEL_CHARS)?;
    match label.find(char::is_control) {
        Some(offset) => Err(InputError::ControlCharacterInLabel { offset }),
        None if is_hex_identifier(label) => Err(InputError::HexLabel),
        None => Ok(label.into()),
    }
}

pub fn parse_note(note: &str) -> Result<String, InputError> {
    check_length("note", note, MAX_NOTE_CHARS).map(|()| note.trim().into())
}

pub fn check_reason(reason: &str) -> Result<()> {
    check_length("reason", reason, MAX_REASON_CHARS).map_err(|cause| cause.for_argument("reason"))
}

pub fn parse_operation(name: &str) -> Result<Operation<'_>, InputError> {
    Operation::parse_configured_name(name).map_err(InputError::InvalidOperationName)
}

/// Returns each name in the canonical form that the policy compares.
pub fn parse_operations(names: &[String]) -> Result<Vec<String>, InputError> {
    if names.len() > MAX_OPERATION_COUNT {
        return Err(InputError::TooManyOperations { count: names.len(), maximum: MAX_OPERATION_COUNT });
    }
    names.iter().map(|name| Ok(parse_operation(name)?.name().to_owned())).collect()
}

/// Rejects a probable typo of an operation in `levels`, which would silently allow or block nothing.
pub fn check_spelling(name: &str, levels: &LevelTable) -> Result<(), InputError> {
    let name = parse_operation(name)?.name();
    let iter_known = || levels.iter_operations().chain([Operation::CREDENTIAL.name()]);
    if iter_known().any(|known| known == name) {
        return Ok(());
    }
    if is_status_value(name) {
        return Err(InputError::StatusValueAsOperation { name: name.into() });
    }
    let is_similar =
        |known: &&str| strsim::damerau_levenshtein(&name.to_lowercase(), known) <= known.len() / 5;
    iter_known().find(is_similar).map_or(Ok(()), |suggestion| {
        Err(InputError::MisspelledOperation { name: name.into(), suggestion: suggestion.into() })
    })
}

/// Whether `name` is a status word, a level, or a symbol or number such as `x`, `1` or a date.
fn is_status_value(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_symbol_or_number = name.len() == 1 || !name.contains(char::is_alphabetic);
    is_symbol_or_number && name != PeerProfile::ALL_OPERATIONS
        || STATUS_WORDS.contains(&&*name)
        || name.parse::<Level>().is_ok()
}

fn check_length(field: &'static str, text: &str, maximum: usize) -> Result<(), InputError> {
    let length = text.chars().count();
    if length <= maximum { Ok(()) } else { Err(InputError::TooLong { field, length, maximum }) }
}
