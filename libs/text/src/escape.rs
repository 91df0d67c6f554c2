//! Escaping and truncating text for terminals and logs.

use std::borrow::Cow;

/// Escapes control and bidirectional characters. Line feeds and tabs stay.
pub fn escape_text(text: &str) -> Cow<'_, str> {
    escape_matching(text, |character| needs_escape(character) && !matches!(character, '\n' | '\t'))
}

/// As [`escape_text`], and on one line.
pub fn escape_line(text: &str) -> Cow<'_, str> {
    escape_matching(text, needs_escape)
}

/// As [`escape_text`], for compact JSON, whose meaning it keeps.
pub fn escape_json(json: &str) -> Cow<'_, str> {
    replace_matching(json, needs_escape, |character| format!("\\u{:04x}", u32::from(character)))
}

/// The first `limit` characters, with an ellipsis if there were more.
pub fn truncate_text(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Returns the length of the escape that [`escape_line`] writes for `character`, if it writes one.
pub(crate) fn get_escaped_length(character: char) -> Option<usize> {
    needs_escape(character).then(|| character.escape_default().len())
}

fn needs_escape(character: char) -> bool {
    let breaks_lines_or_reorders = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || breaks_lines_or_reorders
}

fn escape_matching(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    replace_matching(text, needs_escape, |character| character.escape_default().collect())
}

fn replace_matching(
    text: &str,
    matches: impl Fn(char) -> bool,
    format_escape: impl Fn(char) -> String,
) -> Cow<'_, str> {
    let is_plain_ascii = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
    if is_plain_ascii {
        return text.into();
    }
    let mut replaced = String::with_capacity(text.len());
    for character in text.chars() {
        if matches(character) { replaced += &format_escape(character) } else { replaced.push(character) }
    }
    replaced.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(escape_text("a\x1b[201~\r\u{9b}\u{202e}\n\té"), "a\\u{1b}[201~\\r\\u{9b}\\u{202e}\n\té");
        assert_eq!(escape_line("one\ntwo"), "one\\ntwo");
    }
}
