//! `trust grant --file`: columns, dry runs and the size limit.

use std::{io::Write, process::Stdio};

use doorkeep_tests::{Cli, Stack, json};

use crate::support::{find_profile, get_column, write_peer_file};

#[test]
fn ambiguous_column_or_cell_rejects_whole_file() {
    let stack = Stack::start_new("");
    let (valid, peer) = (stack.create_unknown_peer().fingerprint, stack.create_unknown_peer().fingerprint);
    for (headings, cells, expected) in [
        ("blocked", "yes", "line 3: column \"blocked\": \"yes\" is not an operation"),
        ("block", "TRUE", "line 3: column \"block\": \"true\" is not an operation"),
        ("block", "x", "line 3: column \"block\": \"x\" is not an operation"),
        ("block", "2030-01-01", "line 3: column \"block\": \"2030-01-01\" is not an operation"),
        ("allow", "no", "line 3: column \"allow\": \"no\" is not an operation"),
        ("block,blocked", "query,spawn", "line 1: column \"blocked\" repeats column \"block\""),
        ("status", "suspended", "line 1: unknown column \"status\""),
        ("expires", "01/02/2030", "line 3: column \"expires\": the date \"01/02/2030\" is ambiguous"),
    ] {
        let file = write_peer_file(&stack, &format!("fingerprint,{headings}\n{valid}\n{peer},{cells}\n"));
        let error = stack.run_expecting_failure(&["trust", "grant", "--file", &file, "--level", "trusted"]);
        assert!(error.contains(expected) && error.contains("nothing was granted"), "{error}");
    }
    let error =
        stack.run_expecting_failure(&["trust", "grant", &peer, "--level", "trusted", "--block", "yes"]);
    assert!(error.contains("block: \"yes\" is not an operation"), "{error}");
    assert_eq!(stack.run_json(&["trust", "list"]), json!([]));

    let file =
        write_peer_file(&stack, &format!("Our peers\nOwner;Fingerprint;Block\nAl;{peer};query `deploy`\n"));
    stack.run_expecting_success(&[
        "trust",
        "grant",
        "--file",
        &file,
        "--level",
        "trusted",
        "--ignore-column",
        "owner",
    ]);
    assert_eq!(find_profile(&stack, &peer).unwrap()["blocked_operations"], json!(["deploy", "query"]));
}

#[test]
fn dry_run_preview_matches_stored_grant() {
    let stack = Stack::start_new("");
    let (known, new) = (stack.create_granted_peer("verified").fingerprint, stack.create_unknown_peer());
    stack.run_expecting_success(&["trust", "set", &known, "--block", "query"]);
    let rows = format!("{},trusted,Al,spawn,2100/12/31\n{known},autonomous\n", new.public_key);
    let file = write_peer_file(&stack, &format!("peer,level,label,allow,expires\n{rows}"));
    let (profiles_before, dry_run) =
        (stack.run_json(&["trust", "list"]), ["trust", "grant", "--file", &file, "--dry-run"]);

    let text = stack.run_expecting_success(&dry_run);
    let lines: Vec<_> =
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        format!("2 {} trusted 2100-12-31T00:00:00Z pinned no spawn - Al -", new.fingerprint),
        format!("3 {known} autonomous - pinned no - query - -"),
        "Would grant 2 peers (1 new, 1 raised).".into(),
    ];
    assert_eq!(lines[1..], expected);
    let mut previews = stack.run_json(&dry_run)["previews"].take();
    assert_eq!(stack.run_json(&["trust", "list"]), profiles_before);

    assert_eq!(stack.run_json(&dry_run[..4])["previews"], json!([]));
    for (index, peer) in [&new.fingerprint, &known].into_iter().enumerate() {
        let stored = find_profile(&stack, peer).unwrap();
        previews[index]["profile"]["granted_at"] = stored["granted_at"].clone();
        assert_eq!(previews[index]["profile"], stored);
    }
}

#[test]
fn dry_run_preview_is_bounded_and_in_line_order() {
    let stack = Stack::start_new("");
    let peers: Vec<_> = (0..1001_u128).rev().map(|number| format!("{number:032x}")).collect();
    let file = write_peer_file(&stack, &peers.join("\n"));
    let dry_run = ["trust", "grant", "--file", &file, "--level", "verified", "--dry-run"];
    let list_lines = |options: &[&str]| {
        get_column(stack.run_json(&[&dry_run, options].concat())["previews"].expect_array(), "line")
    };
    assert_eq!(list_lines(&["--show", "2"]), ["1", "2"]);
    assert_eq!([list_lines(&[]).len(), list_lines(&["--show", "all"]).len()], [1000, 1001]);
    let notice = String::from_utf8(stack.run_command(&dry_run).stderr).unwrap();
    assert!(notice.contains("first 1000 of 1001 peers") && notice.contains("--show all"), "{notice}");
}

#[test]
fn oversized_peer_file_is_rejected_without_reading_it_all() {
    const LIMIT_MIB: usize = 128;
    let stack = Stack::new("");
    for path in ["-", "/dev/stdin"] {
        let mut command = stack.create_command("doorkeep");
        command.args(["trust", "grant", "--level", "verified", "--file", path]);
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, mebibyte) = (child.stdin.take().unwrap(), vec![b'\n'; 1 << 20]);
        let written_mib = (0..2 * LIMIT_MIB).take_while(|_| stdin.write_all(&mebibyte).is_ok()).count();
        drop(stdin);
        let error = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(written_mib <= LIMIT_MIB + 1 && error.contains("limit of 128 MiB"), "{written_mib}: {error}");
    }
}
