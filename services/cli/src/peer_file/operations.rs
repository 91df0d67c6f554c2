//! The `allow` and `block` columns.

use std::sync::LazyLock;

use doorkeep_policy::{LevelTable, Operation, PeerProfile};

use super::error::CellError;

/// Encloses an operation that is read verbatim: not lowercased, and not split at `,` or `;`.
const VERBATIM_QUOTE: char = '`';

/// A column of operations can be mistaken for a status, whose value is any word in any language. So
/// only a built-in operation may appear without backticks. The trust service validates the others.
pub fn parse_operations(cell: &str) -> Result<Vec<String>, CellError> {
    let mut operations = Vec::new();
    for word in cell.split([' ', '\u{a0}']) {
        if let Some(name) = word.strip_circumfix(VERBATIM_QUOTE, VERBATIM_QUOTE) {
            operations.push(name.to_owned());
            continue;
        }
        for name in word.split([',', ';']).filter(|name| !name.is_empty()).map(str::to_lowercase) {
            if !is_built_in(&name) {
                return Err(CellError::UnknownOperation(name));
            }
            operations.push(name);
        }
    }
    Ok(operations)
}

fn is_built_in(name: &str) -> bool {
    static DEFAULT_TABLE: LazyLock<LevelTable> = LazyLock::new(LevelTable::default);
    let operation = Operation::from_name(name);
    name == PeerProfile::ALL_OPERATIONS
        || operation == Operation::CREDENTIAL
        || DEFAULT_TABLE.find_required_level(operation.name()).is_some()
}

/// The inverse of [`parse_operations`].
pub fn format_operations(operations: &[String]) -> String {
    let format_name = |name: &String| {
        if is_built_in(name) { name.clone() } else { format!("{VERBATIM_QUOTE}{name}{VERBATIM_QUOTE}") }
    };
    operations.iter().map(format_name).collect::<Vec<_>>().join(" ")
}
