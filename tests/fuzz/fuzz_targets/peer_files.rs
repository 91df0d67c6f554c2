//! The input as a file of peers, and as a label and a note that are exported and read back.

#![no_main]

use doorkeep::peer_file::{format_peer_file, parse_peer_file};
use doorkeep_fuzz::assert_no_control_chars;
use doorkeep_proto::trust::v1::{Level, Profile};
use doorkeep_text::escape_text;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_parsing(bytes);
    if let Some((label, note)) = str::from_utf8(bytes).ok().and_then(|text| text.split_once('\n')) {
        // The trust service trims both, and refuses a label with a control character.
        check_export(label.replace(char::is_control, "").trim(), note.trim());
    }
});

/// Each row comes from a peer in the file, and each message about the file is safe to print.
fn check_parsing(bytes: &[u8]) {
    let file = match parse_peer_file(bytes, &[]) {
        Ok(file) => file,
        Err(error) => return assert_no_control_chars(&error.to_string(), &[]),
    };
    file.skipped_titles.iter().for_each(|title| assert_no_control_chars(&title.to_string(), &[]));
    assert!(!file.rows.is_empty() && file.rows.is_sorted_by(|one, next| one.line < next.line));

    let text = encoding_rs::UTF_8.decode(bytes).0.to_lowercase().replace("\r\n", "\n").replace('"', "");
    let lines: Vec<_> = text.split(['\n', '\r']).collect();
    for row in &file.rows {
        assert!(matches!(row.peer.len(), 32 | 64) && row.peer.bytes().all(|it| it.is_ascii_hexdigit()));
        let remaining_text = lines[row.line as usize - 1..].join("\n");
        assert!(remaining_text.contains(&row.peer), "{row:?}");
        assert!(row.level() == Level::Unspecified || remaining_text.contains(<&str>::from(row.level())));
    }
}

fn check_export(label: &str, note: &str) {
    let profile = |digit: &str, level: Level| Profile {
        fingerprint: digit.repeat(32),
        level: level.into(),
        label: label.into(),
        note: note.into(),
        blocked_operations: vec!["query".into()],
        ..Profile::default()
    };
    let profiles = [profile("a", Level::Verified), profile("b", Level::Trusted)];
    let exported = format_peer_file(&profiles).unwrap();

    for cell in csv::Reader::from_reader(&*exported)
        .records()
        .flat_map(|row| row.unwrap().deserialize::<Vec<String>>(None).unwrap())
    {
        assert!(!cell.starts_with(['=', '+', '-', '@']), "a spreadsheet would evaluate {cell:?}");
        assert_no_control_chars(&cell, &['\n', '\t']);
    }
    let rows = parse_peer_file(&exported, &[]).unwrap().rows;
    assert_eq!(rows.len(), profiles.len());
    for (row, profile) in rows.into_iter().zip(profiles) {
        assert_eq!((row.peer, row.level), (profile.fingerprint, profile.level));
        assert_eq!((row.allow, row.block), (profile.allowed_operations, profile.blocked_operations));
        assert_eq!(row.label.unwrap_or_default(), escape_text(label));
        assert_eq!(row.note.unwrap_or_default(), escape_text(note));
    }
}
