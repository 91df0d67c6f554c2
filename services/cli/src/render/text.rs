//! Formatting single values.

use std::fmt::Display;

use anyhow::Result;
use doorkeep_proto::Timestamp;
use doorkeep_text::{escape_json, escape_line, truncate_text};
use indicatif::BinaryBytes;
use serde::Serialize;

/// Shown for a value that is absent.
pub const DASH: &str = "-";

pub fn format_json(value: &impl Serialize) -> Result<String> {
    Ok(escape_json(&serde_json::to_string(value)?).into())
}

/// Formats one aligned line for each label and value, and skips empty values.
pub fn format_fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let fields: Vec<_> = fields.into_iter().filter(|(_, value)| !value.is_empty()).collect();
    let width = fields.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    fields.iter().map(|(label, value)| format!("{label:width$}  {}\n", escape_line(value))).collect()
}

/// Formats `time` in UTC, truncated to seconds.
pub fn format_time(time: Option<Timestamp>) -> String {
    time.map_or_else(|| DASH.into(), |time| Timestamp { nanos: 0, ..time }.to_string())
}

pub fn format_count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats each pair as `count description`, and skips those whose count is zero.
pub fn format_nonzero_counts(counts: &[(u64, &str)]) -> String {
    let nonzero = counts.iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(nonzero.map(|(count, description)| format!("{count} {description}"))).join(", ")
}

pub fn format_byte_size(byte_count: usize) -> String {
    BinaryBytes(byte_count as u64).to_string().replace(".00", "")
}

pub fn format_or_dash(value: impl Display) -> String {
    Some(value.to_string()).filter(|text| !text.is_empty()).unwrap_or_else(|| DASH.into())
}

pub fn format_yes_no(value: bool) -> String {
    if value { "yes" } else { "no" }.into()
}

/// Quotes, escapes and truncates a value from a file, for use in a message.
pub fn quote_value(value: &str) -> String {
    format!("{:?}", truncate_text(value, 80))
}
