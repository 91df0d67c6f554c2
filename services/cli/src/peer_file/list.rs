//! The list form: one peer and an optional level on each line.

use doorkeep_proto::trust::v1::GrantRow;

use super::{
    cell::{parse_level, parse_peer},
    error::{CellError, LineError, PeerFileError},
};

pub fn parse_rows(text: &str, first_line: u32) -> impl Iterator<Item = Result<GrantRow, PeerFileError>> {
    (first_line..).zip(text.lines()).filter_map(|(line, content)| {
        let mut words = split_words(content);
        let row = parse_row(line, words.next()?, words);
        Some(row.map_err(|error| LineError::from(error).at_line(line)))
    })
}

/// The words before any `#` comment. Delimiters and quotes separate words as spaces do.
pub fn split_words(content: &str) -> impl Iterator<Item = &str> {
    let uncommented = content.split_once('#').map_or(content, |(before, _)| before);
    uncommented
        .split(|character: char| character.is_whitespace() || matches!(character, ',' | ';' | '"'))
        .filter(|word| !word.is_empty())
}

fn parse_row<'a>(
    line: u32,
    peer: &str,
    mut words: impl Iterator<Item = &'a str>,
) -> Result<GrantRow, CellError> {
    let peer = parse_peer(peer)?;
    let level = words.next().map(parse_level).transpose()?.unwrap_or_default();
    match words.next() {
        Some(extra) => Err(CellError::TrailingText(extra.into())),
        None => Ok(GrantRow { line, peer, level, ..GrantRow::default() }),
    }
}
