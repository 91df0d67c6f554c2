//! Escaping cells that a spreadsheet would evaluate as formulas.

const FORMULA_PREFIXES: [char; 4] = ['=', '+', '-', '@'];
/// A spreadsheet may start a new cell after any of these, regardless of the file's delimiter.
const CELL_SEPARATORS: [char; 4] = [';', '\t', '\n', '\r'];
/// Makes a spreadsheet treat the rest of the cell as text.
const TEXT_PREFIX: char = '\'';

pub fn escape_formulas(cell: &str) -> String {
    cell.split_inclusive(CELL_SEPARATORS)
        .map(|segment| if needs_escape(segment) { format!("{TEXT_PREFIX}{segment}") } else { segment.into() })
        .collect()
}

pub fn unescape_formulas(cell: &str) -> String {
    cell.split_inclusive(CELL_SEPARATORS)
        .map(|segment| segment.strip_prefix(TEXT_PREFIX).filter(|rest| needs_escape(rest)).unwrap_or(segment))
        .collect()
}

/// A formula that already has `TEXT_PREFIX` gets another, so that unescaping is the exact inverse.
fn needs_escape(segment: &str) -> bool {
    segment.trim_start_matches([TEXT_PREFIX, ' ', '"']).starts_with(FORMULA_PREFIXES)
}
