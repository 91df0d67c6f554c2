//! A table's header: its delimiter and its columns.

use super::error::LineError;

const DELIMITERS: [u8; 3] = *b",;\t";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Peer,
    Fingerprint,
    PublicKey,
    Level,
    Label,
    Note,
    Allow,
    Block,
    Expires,
    Plaintext,
    /// Named by `--ignore-column`.
    Ignored,
    /// Has an empty heading, as after a trailing delimiter. Its cells must be empty.
    Unnamed,
}

impl Column {
    fn from_heading(heading: &str) -> Option<Self> {
        Some(match normalize_heading(heading).as_str() {
            "peer" => Self::Peer,
            "fingerprint" => Self::Fingerprint,
            "publickey" | "pubkey" | "key" => Self::PublicKey,
            "level" | "trustlevel" => Self::Level,
            "label" | "name" => Self::Label,
            "note" | "notes" | "comment" => Self::Note,
            "allow" | "allowed" | "allowedoperations" | "allowedops" => Self::Allow,
            "block" | "blocked" | "blockedoperations" | "blockedops" => Self::Block,
            "expires" | "expiresat" | "expiry" => Self::Expires,
            "plaintext" => Self::Plaintext,
            "" => Self::Unnamed,
            _ => return None,
        })
    }

    pub fn is_peer(self) -> bool {
        matches!(self, Self::Peer | Self::Fingerprint | Self::PublicKey)
    }
}

pub struct Header {
    pub delimiter: u8,
    /// Each column, with its heading as the file spells it.
    pub columns: Vec<(Column, String)>,
}

impl Header {
    /// Returns `None` if `content` has a peer column under none of the delimiters.
    pub fn parse_line(content: &str, ignored_columns: &[String]) -> Result<Option<Self>, LineError> {
        let is_peer_heading = |heading: &String| Column::from_heading(heading).is_some_and(Column::is_peer);
        DELIMITERS
            .into_iter()
            .map(|delimiter| (delimiter, split_headings(content, delimiter)))
            .find(|(_, headings)| headings.iter().any(is_peer_heading))
            .map(|(delimiter, headings)| {
                Ok(Self { delimiter, columns: resolve_columns(headings, ignored_columns)? })
            })
            .transpose()
    }
}

/// Whether `content` has several cells, of which one is a known heading. Skipping such a line as a
/// title would read its table as a list.
pub fn has_known_heading(content: &str) -> bool {
    DELIMITERS.into_iter().map(|delimiter| split_headings(content, delimiter)).any(|mut headings| {
        headings.retain(|heading| !heading.is_empty());
        headings.len() > 1 && headings.iter().any(|heading| Column::from_heading(heading).is_some())
    })
}

pub fn configure_reader(delimiter: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    builder
}

fn split_headings(content: &str, delimiter: u8) -> Vec<String> {
    let record = configure_reader(delimiter).from_reader(content.as_bytes()).into_records().flatten().next();
    record.iter().flatten().map(|heading| heading.trim().trim_matches('"').to_owned()).collect()
}

fn normalize_heading(heading: &str) -> String {
    heading
        .to_lowercase()
        .replace(|character: char| character.is_whitespace() || "_-".contains(character), "")
}

fn resolve_columns(
    headings: Vec<String>,
    ignored_columns: &[String],
) -> Result<Vec<(Column, String)>, LineError> {
    let is_same = |one: &str, other: &str| normalize_heading(one) == normalize_heading(other);
    if let Some(name) = ignored_columns.iter().find(|name| !headings.iter().any(|it| is_same(it, name))) {
        return Err(LineError::IgnoredColumnNotFound(name.clone()));
    }
    let mut columns: Vec<(Column, String)> = Vec::new();
    for heading in headings {
        let is_ignored = ignored_columns.iter().any(|name| is_same(name, &heading));
        let Some(column) = is_ignored.then_some(Column::Ignored).or_else(|| Column::from_heading(&heading))
        else {
            return Err(LineError::UnknownColumn { heading });
        };
        if !matches!(column, Column::Ignored | Column::Unnamed)
            && let Some((_, earlier)) = columns.iter().find(|(earlier, _)| *earlier == column)
        {
            return Err(LineError::DuplicateColumn { heading, earlier: earlier.clone() });
        }
        columns.push((column, heading));
    }
    if !columns.iter().any(|(column, _)| column.is_peer()) {
        return Err(LineError::PeerColumnIgnored);
    }
    Ok(columns)
}
