//! Parsers for the bytes between the pane and the program.

use std::collections::VecDeque;

use vte::{Params, Perform};

const TAIL_CHARS: usize = 2000;
const TAIL_LINES: usize = 10;

/// Tracks the paste mode and the tail of the program's output.
#[derive(Default)]
pub struct OutputTracker {
    pub bracketed_paste: bool,
    tail: VecDeque<char>,
}

impl OutputTracker {
    pub fn get_tail(&self) -> String {
        let tail: String = self.tail.iter().collect();
        let lines: Vec<_> = tail.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }
}

impl Perform for OutputTracker {
    fn print(&mut self, character: char) {
        // The parser prints DEL, and a C1 control that is split across two reads.
        if character.is_control() && character != '\n' {
            return;
        }
        if self.tail.len() == TAIL_CHARS {
            self.tail.pop_front();
        }
        self.tail.push_back(character);
    }

    fn execute(&mut self, byte: u8) {
        if byte == b'\n' {
            self.print('\n');
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        match (intermediates, action) {
            (b"?", 'h' | 'l') if params.iter().any(|mode| mode == [2004]) => {
                self.bracketed_paste = action == 'h'
            }
            (b"", 'H') => self.print('\n'),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, byte: u8) {
        let is_full_reset = intermediates.is_empty() && byte == b'c';
        self.bracketed_paste &= !is_full_reset;
    }
}

/// Tracks a user's unsubmitted line. The terminal's own reports are escape sequences, and are ignored.
#[derive(Default)]
pub struct InputTracker {
    parser: vte::Parser,
    line: Line,
}

#[derive(Default)]
struct Line {
    character_count: usize,
    in_paste: bool,
    /// A backslash before Enter inserts a line break in the agents.
    ends_with_backslash: bool,
    was_submitted: bool,
}

impl InputTracker {
    pub fn has_draft(&self) -> bool {
        self.line.character_count > 0
    }

    pub fn clear_draft(&mut self) {
        self.line.character_count = 0;
    }

    /// Returns whether these keys submitted a line.
    pub fn parse_input(&mut self, keys: &[u8]) -> bool {
        // Enter, Ctrl-C and Ctrl-U count even after an unterminated sequence.
        if matches!(keys, b"\r" | b"\x03" | b"\x15") {
            self.parser = vte::Parser::new();
        }
        match keys {
            // Escape, and the Alt keys that the parser would parse as the start of a sequence.
            b"\x1b" | [0x1b, b'P' | b'X' | b']' | b'^' | b'_'] => {}
            // Alt-Enter breaks the line, and Up fills it from the history.
            b"\x1b\r" | b"\x1b[A" | b"\x1bOA" => self.line.character_count += 1,
            _ => self.parser.advance(&mut self.line, keys),
        }
        std::mem::take(&mut self.line.was_submitted)
    }
}

impl Perform for Line {
    fn print(&mut self, character: char) {
        self.character_count = if character == '\x7f' {
            self.character_count.saturating_sub(1)
        } else {
            self.character_count + 1
        };
        self.ends_with_backslash = character == '\\';
    }

    fn execute(&mut self, byte: u8) {
        const CTRL_C: u8 = 0x03;
        const BACKSPACE: u8 = 0x08;
        const CTRL_U: u8 = 0x15;
        match byte {
            b'\r' | b'\n' if self.in_paste || self.ends_with_backslash => self.print('\n'),
            b'\r' | b'\n' => *self = Self { was_submitted: true, ..Self::default() },
            CTRL_C | CTRL_U => *self = Self::default(),
            BACKSPACE => self.print('\x7f'),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: char) {
        if let ('~', Some(&[marker @ (200 | 201)])) = (action, params.iter().next()) {
            self.in_paste = marker == 200;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draft_lasts_until_it_is_submitted_or_cleared() {
        let cases: [(&[&str], bool); 12] = [
            (&["half a li"], true),
            (&["a line\r"], false),
            (&["oops", "\x15"], false),
            (&["ab", "\x7f"], true),
            (&["ab", "\x7f\x7f"], false),
            (&["\x1b[200~pasted\r\x1b[201~"], true),
            (&["one", "\x1b\r"], true),
            (&["one\\", "\r"], true),
            (&["\x1b", "x"], true),
            (&["\x1b_", "x"], true),
            (&["oops\x1bPq", "\x15"], false),
            (&["\x1b[I", "\x1b[24;1R", "\x1b]11;rgb:0/0/0\x07", "\x1b[<0;3;4M"], false),
        ];
        for (keys, has_draft) in cases {
            let mut tracker = InputTracker::default();
            keys.iter().for_each(|keys| _ = tracker.parse_input(keys.as_bytes()));
            assert_eq!(tracker.has_draft(), has_draft, "{keys:?}");
        }
    }

    #[test]
    fn output_tracker_reports_paste_mode_and_tail() {
        let (mut parser, mut output) = (vte::Parser::new(), OutputTracker::default());
        parser.advance(&mut output, b"\x1b[?1049;20");
        parser.advance(&mut output, b"04h\x1b[31mone\x1b[0m\r\n\r\ntw\x7fo\r\n");
        assert!(output.bracketed_paste);
        assert_eq!(output.get_tail(), "one\ntwo");
        parser.advance(&mut output, b"\x1b[?2004l");
        assert!(!output.bracketed_paste);
    }
}
