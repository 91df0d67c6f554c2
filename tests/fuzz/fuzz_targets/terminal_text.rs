//! The input as a peer's text on its way to a terminal, and as the output of a program or the input of a user.

#![no_main]

use doorkeep_domain::{PeerId, ThreadKey};
use doorkeep_fuzz::assert_no_control_chars;
use doorkeep_policy::Level;
use doorkeep_session::{Prompt, ThreadContext, settings::Delivery};
use doorkeep_supervisor::parsers::{InputTracker, OutputTracker};
use doorkeep_text::{escape_json, escape_line, escape_text, truncate_text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_parsers(bytes);
    let text = String::from_utf8_lossy(bytes);
    check_escaping(&text);
    check_prompt(&text, true);
    check_prompt(&text, false);
});

fn check_escaping(text: &str) {
    assert_no_control_chars(&escape_text(text), &['\n', '\t']);
    assert_no_control_chars(&escape_line(text), &[]);
    assert_eq!(escape_text(&escape_text(text)), escape_text(text));

    let json = escape_json(&serde_json::to_string(text).unwrap()).into_owned();
    assert_no_control_chars(&json, &[]);
    assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);

    let short = truncate_text(text, 20);
    assert!(short == text || text.starts_with(short.strip_suffix('…').unwrap()));
    assert!(short.chars().count() <= 21);
}

fn check_prompt(text: &str, bracketed: bool) {
    // Under `dry-run` the peer chooses its operation too.
    let thread = ThreadContext {
        key: ThreadKey { peer: PeerId([0; 16]), thread_id: "t".into() },
        message_id: "m".into(),
        operation: text.lines().next().unwrap_or_default().into(),
        route: None,
        level: Level::Verified,
        is_stranger: true,
    };
    let prompt =
        Prompt::Message { thread: &thread, text, delivery: Delivery::Paste }.render_text(false, bracketed);
    assert_no_control_chars(&prompt, &['\n', '\t']);
    assert!(prompt.match_indices('@').all(|(at, _)| prompt[..at].ends_with('\\')), "it attaches a file");

    let lines: Vec<_> = prompt.split('\n').collect();
    let [first, quoted @ .., last] = &lines[..] else { panic!("the text is not enclosed") };
    assert!(first.starts_with("[doorkeep] From peer") && last.starts_with("[doorkeep] End of message"));
    assert_eq!(prompt.matches("[doorkeep]").count(), 2, "the peer forged the tag");
    if !bracketed {
        assert!(
            quoted.iter().all(|line| line.starts_with("# ") && line.len() < 4096 && !line.contains('\t'))
        );
    }
}

fn check_parsers(bytes: &[u8]) {
    let parse_output = |read_size| {
        let (mut parser, mut output) = (vte::Parser::new(), OutputTracker::default());
        bytes.chunks(read_size).for_each(|chunk| parser.advance(&mut output, chunk));
        output
    };
    let (whole, bytewise) = (parse_output(8192), parse_output(1));
    assert_eq!(
        whole.bracketed_paste, bytewise.bracketed_paste,
        "the paste mode depends on the read boundaries"
    );
    for tail in [whole.get_tail(), bytewise.get_tail()] {
        assert!(tail.lines().count() <= 10 && tail.chars().count() <= 2000);
        assert!(!tail.contains(|it: char| it.is_control() && it != '\n'), "{tail:?}");
    }

    // A draft defers deliveries, so Ctrl-U must clear it whatever was typed before.
    let mut input = InputTracker::default();
    input.parse_input(bytes);
    input.parse_input(b"\x15");
    assert!(!input.has_draft());
}
