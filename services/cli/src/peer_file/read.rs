//! Decoding a file of peers, and distinguishing a table from a list. The trust service validates the keys.

use std::fmt;

use doorkeep_proto::trust::v1::GrantRow;

use super::{
    cell::contains_peer_digits,
    error::{LineError, PeerFileError},
    header::{Header, has_known_heading},
    list, table,
};
use crate::render::text::quote_value;

/// The trust service's limit for one grant. Checking it here bounds the memory for the rows.
const MAX_ROW_COUNT: usize = 500_000;
const MAX_TITLE_COUNT: usize = 20;

#[derive(Debug, Default)]
pub struct PeerFile {
    pub rows: Vec<GrantRow>,
    pub skipped_titles: Vec<SkippedTitle>,
}

/// A line before the first peer or the header.
#[derive(Debug)]
pub struct SkippedTitle {
    line: u32,
    text: String,
}

impl fmt::Display for SkippedTitle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}: skipped as a title: {}", self.line, quote_value(&self.text))
    }
}

/// `ignored_columns` has the values of `--ignore-column`.
pub fn parse_peer_file(bytes: &[u8], ignored_columns: &[String]) -> Result<PeerFile, PeerFileError> {
    let file = parse_text(&decode_text(bytes)?, ignored_columns)?;
    if file.rows.is_empty() { Err(PeerFileError::NoPeers) } else { Ok(file) }
}

/// Returns the text with `\n` line endings. A byte-order mark selects UTF-16.
fn decode_text(bytes: &[u8]) -> Result<String, PeerFileError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if is_malformed || text.contains('\0') {
        let index = text.lines().position(|line| line.contains(['\u{fffd}', '\0'])).unwrap_or(0);
        return Err(LineError::NotUtf8.at_line(index as u32 + 1));
    }
    Ok(text)
}

/// The file is a table if a header comes before the first peer, and a list otherwise.
fn parse_text(text: &str, ignored_columns: &[String]) -> Result<PeerFile, PeerFileError> {
    let (mut skipped_titles, mut offset) = (Vec::new(), 0);
    for (line, content) in (1..).zip(text.split_inclusive('\n')) {
        let remainder = &text[offset..];
        offset += content.len();
        if list::split_words(content).next().is_none() {
            continue;
        }
        if contains_peer_digits(content) {
            if let Some(name) = ignored_columns.first() {
                return Err(LineError::IgnoredColumnInList(name.clone()).at_line(line));
            }
            return Ok(PeerFile { rows: collect_rows(list::parse_rows(remainder, line))?, skipped_titles });
        }
        if let Some(header) =
            Header::parse_line(content, ignored_columns).map_err(|error| error.at_line(line))?
        {
            let body = table::normalize_body(&text[offset..], line + 1, &header)?;
            return Ok(PeerFile {
                rows: collect_rows(table::parse_rows(&body, line + 1, &header))?,
                skipped_titles,
            });
        }
        if has_known_heading(content) {
            return Err(LineError::MissingPeerColumn.at_line(line));
        }
        if skipped_titles.len() == MAX_TITLE_COUNT {
            return Err(LineError::TooManyTitles { max_count: MAX_TITLE_COUNT }.at_line(line));
        }
        skipped_titles.push(SkippedTitle { line, text: content.trim().into() });
    }
    Ok(PeerFile::default())
}

fn collect_rows(
    rows: impl Iterator<Item = Result<GrantRow, PeerFileError>>,
) -> Result<Vec<GrantRow>, PeerFileError> {
    let rows = rows.take(MAX_ROW_COUNT + 1).collect::<Result<Vec<_>, _>>()?;
    match rows.get(MAX_ROW_COUNT) {
        Some(row) => Err(LineError::TooManyRows { max_count: MAX_ROW_COUNT }.at_line(row.line)),
        None => Ok(rows),
    }
}
