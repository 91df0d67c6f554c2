//! The table form: the rows below a header.

use csv::StringRecord;
use doorkeep_proto::trust::v1::GrantRow;

use super::{
    cell::{contains_peer_digits, parse_boolean, parse_level, parse_peer},
    error::{CellError, LineError, PeerFileError},
    expiry::parse_expiry,
    formula::unescape_formulas,
    header::{Column, Header, configure_reader},
    operations::parse_operations,
};

/// Prepares the text below the header for the csv reader, keeping its line numbers. That reader
/// accepts an unclosed quote, which would merge the following rows into one cell, and takes a quote after a space literally.
/// So this rejects malformed quoting, and removes comment lines and the spaces around quoted cells.
pub fn normalize_body(text: &str, first_line: u32, header: &Header) -> Result<String, PeerFileError> {
    let terminators = [char::from(header.delimiter), '\n'];
    let (mut body, mut remainder) = (String::with_capacity(text.len()), text);
    while !remainder.is_empty() {
        let create_error = |error: LineError| error.at_line(first_line + body.matches('\n').count() as u32);
        remainder = remainder.trim_start_matches(' ');
        if remainder.starts_with('#') && (body.is_empty() || body.ends_with('\n')) {
            let (comment, rest) = remainder.split_at(remainder.find('\n').unwrap_or(remainder.len()));
            if !header.columns[0].0.is_peer() && contains_peer_digits(comment) {
                return Err(create_error(LineError::AmbiguousComment));
            }
            remainder = rest;
        } else if remainder.starts_with('"') {
            let parts = split_quoted_cell(remainder).map(|(cell, rest)| (cell, rest.trim_start_matches(' ')));
            let Some((cell, rest)) =
                parts.filter(|(_, rest)| rest.is_empty() || rest.starts_with(terminators))
            else {
                return Err(create_error(LineError::UnclosedQuote));
            };
            body += cell;
            remainder = rest;
        }
        let (cell, rest) =
            remainder.split_at(remainder.find(terminators).map_or(remainder.len(), |index| index + 1));
        body += cell;
        remainder = rest;
    }
    Ok(body)
}

/// Splits `text`, which starts with a quote, after the closing quote. A doubled quote does not close.
fn split_quoted_cell(text: &str) -> Option<(&str, &str)> {
    let mut end = 0;
    while text[end..].starts_with('"') {
        end += text[end + 1..].find('"')? + 2;
    }
    Some(text.split_at(end))
}

pub fn parse_rows(
    body: &str,
    first_line: u32,
    header: &Header,
) -> impl Iterator<Item = Result<GrantRow, PeerFileError>> {
    let records = configure_reader(header.delimiter).from_reader(body.as_bytes()).into_records();
    records.filter_map(move |record| {
        let position = record.as_ref().map_or_else(csv::Error::position, StringRecord::position);
        let line = first_line + position.map_or(0, |position| count_preceding_lines(body, position));
        let row = record.map_err(LineError::from).and_then(|record| parse_row(line, &record, header));
        row.map_err(|error| error.at_line(line)).transpose()
    })
}

/// A record's `position` is the end of the previous record, before any empty lines.
fn count_preceding_lines(body: &str, position: &csv::Position) -> u32 {
    let following = body.as_bytes().iter().skip(position.byte() as usize);
    position.line() as u32 - 1 + following.take_while(|&&byte| byte == b'\n').count() as u32
}

/// Returns `None` for an empty row, and for a copy of the header, as in concatenated exports.
fn parse_row(line: u32, record: &StringRecord, header: &Header) -> Result<Option<GrantRow>, LineError> {
    let iterate_cells = || record.iter().map(str::trim);
    if iterate_cells().all(str::is_empty)
        || iterate_cells().eq(header.columns.iter().map(|(_, heading)| heading))
    {
        return Ok(None);
    }
    let mut row = GrantRow { line, ..GrantRow::default() };
    for (index, cell) in iterate_cells().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let Some((column, heading)) = header.columns.get(index) else {
            return Err(LineError::ExtraCell {
                cell: cell.into(),
                column_number: index + 1,
                column_count: header.columns.len(),
            });
        };
        apply_cell(&mut row, *column, cell)
            .map_err(|error| LineError::InvalidCell { heading: heading.clone(), error })?;
    }
    if row.peer.is_empty() {
        return Err(LineError::MissingPeer);
    }
    Ok(Some(row))
}

fn apply_cell(row: &mut GrantRow, column: Column, cell: &str) -> Result<(), CellError> {
    match column {
        Column::Peer | Column::Fingerprint | Column::PublicKey => merge_peer(row, parse_peer(cell)?)?,
        Column::Level => row.level = parse_level(cell)?,
        Column::Label => row.label = Some(unescape_formulas(cell)),
        Column::Note => row.note = Some(unescape_formulas(cell)),
        Column::Allow => row.allow = parse_operations(&unescape_formulas(cell))?,
        Column::Block => row.block = parse_operations(&unescape_formulas(cell))?,
        Column::Expires => row.expires_at = Some(parse_expiry(cell)?),
        Column::Plaintext => row.plaintext = Some(parse_boolean(cell)?),
        Column::Ignored => {}
        Column::Unnamed => return Err(CellError::MissingHeading(cell.into())),
    }
    Ok(())
}

/// A row may give both a fingerprint and its key, which starts with the fingerprint.
fn merge_peer(row: &mut GrantRow, peer: String) -> Result<(), CellError> {
    if peer.starts_with(&row.peer) {
        row.peer = peer;
    } else if !row.peer.starts_with(&peer) {
        return Err(CellError::ConflictingPeers);
    }
    Ok(())
}
