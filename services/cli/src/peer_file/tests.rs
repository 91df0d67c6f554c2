use doorkeep_proto::trust::v1::{GrantRow, Level, Profile};

use super::{
    expiry::parse_expiry,
    formula::{escape_formulas, unescape_formulas},
    read::parse_peer_file,
    write::format_peer_file,
};

const ONE: &str = "2e1ff169a0abc4e967f049bd5d2248d0";
const TWO: &str = "4d4a196ad0bc4a7bdcc1a4b961001a53";

fn parse_rows(text: &str, ignored_columns: &[&str]) -> Result<Vec<GrantRow>, String> {
    let text = text.replace("ONE", ONE).replace("TWO", TWO).replace("UPPER", &TWO.to_uppercase());
    let ignored_columns: Vec<_> = ignored_columns.iter().map(|name| name.to_string()).collect();
    parse_peer_file(text.as_bytes(), &ignored_columns)
        .map(|file| file.rows)
        .map_err(|error| error.to_string())
}

fn round_trip_profile(profile: Profile) -> GrantRow {
    let exported = format_peer_file(&[Profile { fingerprint: ONE.into(), ..profile }]).unwrap();
    let [row] = parse_peer_file(&exported, &[]).unwrap().rows.try_into().unwrap();
    row
}

#[test]
fn layout_variants_parse_to_the_same_rows() {
    for text in [
        "ONE trusted\nTWO",
        "\u{feff}  ONE,Trusted \r\n\r\nUPPER,\r\n,\r\n",
        "\"ONE\";\"trusted\"\r'TWO\r",
        "# our peers\nONE\ttrusted # Alice\n# gone: ffffffffffffffffffffffffffffffff\nTWO",
        "Team list, May\n\nONE trusted\nTWO",
        "Peers, as of May;;\n;;\nName;Fingerprint;Trust Level\nAlice, A.;ONE;TRUSTED\n;;\nBob;TWO;",
        "label\tpeer\tlevel\t\n\"#1\"\tONE\ttrusted\t\n# a comment\n\t\"TWO\"",
        "peer, \"note\", level\nONE, \"a, \"\"b\"\"\" , trusted\n# it is,\"unclosed\n#ONE,,untrusted\nTWO, 5\" disk",
        "sep=;\nfingerprint;level\nONE;trusted\nfingerprint;level\nTWO;",
    ] {
        let rows = parse_rows(text, &[]).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        let actual: Vec<_> = rows.iter().map(|row| (&*row.peer, row.level())).collect();
        assert_eq!(actual, [(ONE, Level::Trusted), (TWO, Level::Unspecified)], "{text:?}");
    }
}

#[test]
fn utf16_with_a_byte_order_mark_is_decoded() {
    let text = format!("\u{feff}peer\tlabel\r\n{ONE}\tZoë\r\n");
    let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(parse_peer_file(&bytes, &[]).unwrap().rows[0].label(), "Zoë");
    assert!(
        parse_peer_file(b"peer,label\nx,Zo\xeb", &[])
            .unwrap_err()
            .to_string()
            .starts_with("line 2: it is not UTF-8")
    );
}

#[test]
fn an_error_names_its_line() {
    for (text, expected) in [
        ("ONE\r\n\r\n\r\nnonsense\r\nTWO", "line 4: \"nonsense\" is neither"),
        ("2e1ff169a0abc4e967f049bd5d2248d\nTWO", "line 1: \"2e1f"),
        ("1.23457E+31\nTWO", "line 1: \"1.23457E+31\""),
        ("ONE,untrustd", "line 1: \"untrustd\" is not a level"),
        ("ONE Alice", "line 1: \"Alice\" is not a level"),
        ("ONE,TWO", "line 1: \"4d4a"),
        ("ONE,verified,2030-02-01", "line 1: unexpected \"2030-02-01\""),
        ("Who,Agent\nAlice,ONE", "line 2: \"Alice\" is neither"),
        ("ONE\npeer,level\nTWO", "line 2: \"peer\" is neither"),
        ("Title\n\npeer,status\nONE,revoked", "line 3: unknown column \"status\""),
        ("peer,block,Blocked\nONE,query,", "line 1: column \"Blocked\" repeats column \"block\""),
        ("key,public_key\nONE,ONE", "line 1: column \"public_key\" repeats column \"key\""),
        ("peer,block\nONE,WAHR", "line 2: column \"block\": \"wahr\" is not an operation"),
        ("id,old_level,level\nONE,autonomous,", "line 1: this header has no peer column"),
        ("peer,blocked\nONE,\nTWO,ja", "line 3: column \"blocked\": \"ja\" is not an operation"),
        ("peer,level\n\n# x\nONE,friend", "line 4: column \"level\": \"friend\" is not a level"),
        ("peer,note\nONE,\"a\nb\"\n\nnonsense", "line 5: column \"peer\": \"nonsense\" is neither"),
        ("peer,plaintext\nONE,maybe", "line 2: column \"plaintext\": \"maybe\" is neither"),
        ("fingerprint,key\nONE,TWOTWO", "line 2: column \"key\": the row names two different"),
        ("peer,label\n,Alice", "line 2: the row has no fingerprint"),
        ("peer,label\nONE,Alice,revoked", "line 2: \"revoked\" is in column 3"),
        ("peer,\nONE,revoked", "line 2: column \"\": \"revoked\" has no heading"),
        ("label,peer\n#1,ONE", "line 2: a leading `#`"),
        ("peer,note\n\nONE,\"Alice\nTWO,Bob", "line 3: a cell starts with a quote"),
        ("peer,note\nONE,\"Alice\nTWO,\"Bob", "line 2: a cell starts with a quote"),
        (&"title\n".repeat(21), "line 21: expected a peer"),
        ("Our peers\n", "it names no peer"),
    ] {
        let error = parse_rows(text, &[]).unwrap_err();
        assert!(error.starts_with(expected), "{text:?}: {error}");
    }
}

#[test]
fn ignore_column_skips_exactly_the_named_heading() {
    let text = ",peer,Owner Name,block,blocked\n0,ONE,Al,query,yes";
    assert_eq!(parse_rows(text, &["", "owner_name", "blocked"]).unwrap()[0].block, ["query"]);
    for (text, name, expected) in [
        ("peer\nONE", "owner", "matches no column"),
        ("ONE", "owner", "matches nothing"),
        ("peer\nONE", "peer", "leaves no column"),
    ] {
        assert!(parse_rows(text, &[name]).unwrap_err().contains(expected), "{text:?}");
    }
}

#[test]
fn only_an_unambiguous_date_is_accepted() {
    let parse_expiry =
        |cell| parse_expiry(cell).map(|time| time.to_string()).map_err(|error| error.to_string());
    for cell in [
        "2030-12-31",
        "2030/12/31",
        "31.12.2030",
        "12/31/2030",
        "31-Dec-2030",
        "December 31, 2030",
        "2030-12-31 00:00:00.000",
        "2030-12-31 00:00 UTC",
        "2030-12-31T05:30:00+05:30",
        "2030/12/31 01:00+0100",
        "12/31/2030 12:00 AM",
        "31/12/2030 0:00",
    ] {
        assert_eq!(parse_expiry(cell).as_deref(), Ok("2030-12-31T00:00:00Z"), "{cell}");
    }
    assert_eq!(parse_expiry("2/2/2030 6:30 PM").as_deref(), Ok("2030-02-02T18:30:00Z"));
    assert_eq!(
        parse_expiry("01/02/2030").unwrap_err(),
        "the date \"01/02/2030\" is ambiguous; write 2030-02-01 or 2030-01-02"
    );
    for cell in [
        "31/12/30",
        "47848",
        "never",
        "2030-02-30",
        "2030-12-31 18:00 CET",
        "2030-12-31T18:00[Europe/Paris]",
        "2030-12-31 18:00 +01:00",
    ] {
        assert!(parse_expiry(cell).unwrap_err().contains("is not a date"), "{cell}");
    }
}

#[test]
fn export_round_trips_any_label_note_and_operation() {
    let (label, note) = ("\"Al\"".to_owned(), format!("Its old key:\n{TWO}\n# \"x\", y"));
    let operations: Vec<_> = ["*", "Deploy", "a,b", "`c`", "-d", "query"].map(String::from).into();
    let profile = Profile {
        level: Level::Verified.into(),
        label: label.clone(),
        note: note.clone(),
        blocked_operations: operations.clone(),
        ..Profile::default()
    };
    let row = round_trip_profile(profile.clone());
    assert_eq!((row.label, row.note, row.block), (Some(label), Some(note), operations));
    assert_eq!(round_trip_profile(Profile { label: "a\u{202e}b".into(), ..profile }).label(), "a\\u{202e}b");
}

#[test]
fn allowed_operations_of_a_revoked_peer_are_not_exported() {
    let export_allowed_operations = |level: Level| {
        let allowed_operations = vec!["spawn".into()];
        round_trip_profile(Profile { level: level.into(), allowed_operations, ..Profile::default() }).allow
    };
    assert_eq!([Level::Verified, Level::Untrusted].map(export_allowed_operations), [vec!["spawn"], vec![]]);
}

#[test]
fn formula_escaping_round_trips() {
    for (cell, escaped) in
        [("=1+1", "'=1+1"), ("@x", "'@x"), ("a;-1", "a;'-1"), ("'=1", "''=1"), ("'tis", "'tis")]
    {
        assert_eq!((escape_formulas(cell), unescape_formulas(escaped)), (escaped.into(), cell.into()));
    }
}
