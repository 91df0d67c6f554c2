//! Formatting rows as aligned tables.

use std::io::Write;

use doorkeep_text::escape_line;
use serde::Serialize;
use tabwriter::TabWriter;

/// A table's row, or with `--json` an array's element.
pub trait Row: Serialize {
    const HEADER: &'static [&'static str];
    /// Printed instead of a table without rows.
    const EMPTY_TEXT: &'static str = "";

    fn format_cells(&self) -> Vec<String>;
}

/// Formats a whole table in memory, for use inside other text.
pub fn format_table<R: Row>(rows: &[R]) -> String {
    let lines = [format_header::<R>()].into_iter().chain(rows.iter().map(format_row));
    let unaligned: String = lines.map(|line| line + "\n").collect();
    let mut writer = TabWriter::new(Vec::new());
    let aligned = writer.write_all(unaligned.as_bytes()).ok().and_then(|()| writer.into_inner().ok());
    aligned.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(unaligned)
}

pub fn format_header<R: Row>() -> String {
    R::HEADER.join("\t")
}

/// Returns the escaped cells, separated by tabs.
pub fn format_row(row: &impl Row) -> String {
    row.format_cells().iter().map(|cell| escape_line(cell)).collect::<Vec<_>>().join("\t")
}
