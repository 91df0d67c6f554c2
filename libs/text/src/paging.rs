//! Splitting text into pages that agents pass to their model without truncation.
//!
//! Claude Code truncates a shell command's output at 30,000 characters, and Codex a tool's result at
//! about 40,000 bytes. Sizes here are those of the text once it is quoted, escaped and JSON-encoded.

use std::ops::Range;

use crate::escape::get_escaped_length;

pub const PAGE_BYTES: usize = 28_000;
/// Covers the lines that are printed around one message.
const HEADING_BYTES: usize = 300;

/// A message's text, with an id that is stable between calls and that no peer chooses.
pub struct Item<'a> {
    pub id: &'a str,
    pub text: &'a str,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// The index of each item on the page, with the byte range of its text.
    pub parts: Vec<(usize, Range<usize>)>,
    /// Empty on the last page.
    pub next_cursor: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is not the cursor of a current page; omit it to start at the first page")]
pub struct InvalidCursor;

pub fn format_cursor(id: &str, offset: usize) -> String {
    format!("{id}:{offset}")
}

/// Selects the page at `cursor`, or the first page if that is empty. Only an item that is larger than
/// a page is split.
pub fn select_page(items: &[Item], cursor: &str) -> Result<Page, InvalidCursor> {
    let (first_index, mut offset) = parse_cursor(items, cursor).ok_or(InvalidCursor)?;
    let (mut page, mut capacity) = (Page::default(), PAGE_BYTES);
    for (index, Item { id, text }) in items.iter().enumerate().skip(first_index) {
        let (length, size) =
            measure_prefix(&text.as_bytes()[offset..], capacity.saturating_sub(HEADING_BYTES));
        let fits = offset + length == text.len() && capacity >= HEADING_BYTES;
        if fits || page.parts.is_empty() {
            page.parts.push((index, offset..offset + length));
            offset += length;
        }
        if !fits {
            page.next_cursor = format_cursor(id, offset);
            break;
        }
        (offset, capacity) = (0, capacity - HEADING_BYTES - size);
    }
    Ok(page)
}

fn parse_cursor(items: &[Item], cursor: &str) -> Option<(usize, usize)> {
    if cursor.is_empty() {
        return Some((0, 0));
    }
    let (id, offset) = cursor.rsplit_once(':')?;
    let (index, offset) = (items.iter().position(|item| item.id == id)?, offset.parse().ok()?);
    items[index].text.is_char_boundary(offset).then_some((index, offset))
}

/// Returns the length of the prefix of `bytes` that fills one page.
pub fn get_page_length(bytes: &[u8]) -> usize {
    measure_prefix(bytes, PAGE_BYTES).0
}

/// Returns the length and the encoded size of the longest prefix that fits in `capacity`. It ends after
/// a line if that keeps at least half of it, and otherwise between characters.
fn measure_prefix(bytes: &[u8], capacity: usize) -> (usize, usize) {
    let characters = bytes.utf8_chunks().flat_map(|chunk| {
        let invalid = Some(chunk.invalid().len()).filter(|&length| length > 0);
        let valid = chunk.valid().chars().map(|character| (character.len_utf8(), character));
        valid.chain(invalid.map(|length| (length, char::REPLACEMENT_CHARACTER)))
    });
    let (mut length, mut size, mut line_end) = (0, 0, (0, 0));
    for (byte_count, character) in characters {
        let next_size = size + get_encoded_size(character);
        if next_size > capacity {
            return if line_end.1 >= capacity / 2 { line_end } else { (length, size) };
        }
        (length, size) = (length + byte_count, next_size);
        if character == '\n' {
            line_end = (length, size);
        }
    }
    (length, size)
}

fn get_encoded_size(character: char) -> usize {
    match character {
        '\n' => r"\n| ".len(),
        '\t' | '"' | '\\' => 2,
        _ => get_escaped_length(character).map_or(character.len_utf8(), |length| length + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::escape_text;

    fn collect_pages(texts: &[String]) -> Vec<Vec<&str>> {
        let ids = Vec::from_iter((0..texts.len()).map(|index| index.to_string()));
        let items = Vec::from_iter(ids.iter().zip(texts).map(|(id, text)| Item { id, text }));
        let (mut pages, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = select_page(&items, &cursor).unwrap();
            pages.push(page.parts.into_iter().map(|(index, range)| &texts[index][range]).collect());
            cursor = page.next_cursor;
            if cursor.is_empty() {
                return pages;
            }
        }
    }

    #[test]
    fn pages_hold_all_text_and_fit_after_encoding() {
        let texts = ["😀", "\n", "\x1b", "\"", "a line\n", "x"].map(|unit| unit.repeat(65_000 / unit.len()));
        let pages = collect_pages(&texts);
        assert_eq!(pages.concat().concat(), texts.concat());
        for page in pages {
            let encoded = serde_json::to_string(&escape_text(&page.concat()).replace('\n', "\n| ")).unwrap();
            assert!(encoded.len() <= PAGE_BYTES, "{}", encoded.len());
        }
    }

    #[test]
    fn pages_end_after_a_line_and_small_messages_are_not_split() {
        let texts = ["0123456789\n".repeat(3000), "y".repeat(20_000), String::new()];
        let pages = collect_pages(&texts);
        assert_eq!(Vec::from_iter(pages.iter().map(Vec::len)), [1, 1, 2]);
        assert!(pages[0][0].ends_with('\n'));
    }

    #[test]
    fn cursor_must_name_an_item_and_a_character_boundary() {
        for cursor in ["b:0", "a:1", "a:3", "a", "a:-1"] {
            assert_eq!(select_page(&[Item { id: "a", text: "é" }], cursor), Err(InvalidCursor), "{cursor}");
        }
    }
}
