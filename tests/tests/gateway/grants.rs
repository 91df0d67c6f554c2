//! Grants: labels, expiry, peer files and the audit log.

use doorkeep_domain::PeerId;
use doorkeep_tests::{Cli, Json, ServiceId, Stack, TestMessage, json, wait_until};

use crate::support::{find_profile, get_column, send_plaintext, write_peer_file};

#[test]
fn label_resolves_to_exactly_one_peer() {
    let stack = Stack::start_new("");
    let (alice, namesake) = (stack.create_unknown_peer(), stack.create_unknown_peer());
    stack.run_expecting_success(&[
        "trust",
        "grant",
        &alice.fingerprint,
        "--level",
        "trusted",
        "--label",
        "Alice",
        "--for",
        "1d",
    ]);
    assert_eq!(stack.run_json(&["send", "alice", "hi"])["to"], alice.fingerprint);
    stack.run_expecting_success(&["trust", "set", "Alice", "--note", "met in May"]);
    assert!(find_profile(&stack, &alice.fingerprint).unwrap()["expires_at"].is_string());

    stack.run_expecting_success(&[
        "trust",
        "grant",
        &namesake.fingerprint,
        "--level",
        "verified",
        "--label",
        "alice",
    ]);
    assert!(stack.run_expecting_failure(&["trust", "revoke", "alice"]).contains("use a fingerprint"));
    assert!(stack.run_expecting_failure(&["trust", "revoke", "bob"]).contains("no profile has this label"));
    assert!(
        stack
            .run_expecting_failure(&["trust", "set", &namesake.fingerprint, "--label", &alice.fingerprint])
            .contains("look like")
    );
}

#[test]
fn expired_grant_confers_no_rights_and_stops_session() {
    let stack = Stack::start_new("");
    let alice = stack.create_granted_peer("trusted");
    stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("in time")));
    stack.agent_log.wait_for_prompt("in time");
    stack.run_expecting_success(&["trust", "set", &alice.fingerprint, "--for", "100ms", "--allow", "spawn"]);
    wait_until("the session to stop", || {
        get_column(&stack.run_json_list(&["session", "list"]), "status") == ["stopped"]
    });
    assert_eq!(send_plaintext(&stack, &alice, TestMessage::new("too late")), "insufficient_trust");

    assert!(
        stack
            .run_expecting_failure(&["pair", "confirm", &alice.fingerprint, "--yes"])
            .contains("grant it a level first")
    );
    stack.run_expecting_success(&["trust", "grant", "--pending", "--level", "trusted", "--yes"]);
    assert_eq!(
        send_plaintext(&stack, &alice, TestMessage::with_type("spawn", "as before?")),
        "insufficient_trust"
    );
}

#[test]
fn invalid_row_reports_line_number_and_grants_nothing() {
    let stack = Stack::start_new("");
    let (pinned, valid_peer) =
        (stack.create_granted_peer("verified"), stack.create_unknown_peer().fingerprint);
    let colliding_key = (0..).map(|tail: u128| format!("{}{tail:032x}", pinned.fingerprint));
    let colliding_key =
        colliding_key.into_iter().find(|key| key.parse::<doorkeep_threadline::PublicKey>().is_ok()).unwrap();
    let before = stack.run_json(&["trust", "list"]);
    for (row, expected) in [
        ("nonsense".to_owned(), "is neither a fingerprint"),
        (format!("01{}", "00".repeat(31)), "small order"),
        (colliding_key, "another key is pinned"),
        (
            format!("{} autonomous", stack.create_unknown_peer().fingerprint),
            "its level is autonomous, but trusted",
        ),
    ] {
        let file = write_peer_file(&stack, &format!("Our peers\r\n\r\n{valid_peer}\r\n{row}\r\n"));
        let output = stack.run_expecting_failure(&["trust", "grant", "--file", &file, "--level", "trusted"]);
        assert!(output.contains("line 4: ") && output.contains(expected), "{output}");
    }
    let dry_run = stack.run_json(&[
        "trust",
        "grant",
        &valid_peer,
        &pinned.fingerprint,
        "--level",
        "trusted",
        "--dry-run",
    ]);
    assert_eq!([&dry_run["added"], &dry_run["raised"]], [1, 1]);
    assert_eq!(stack.run_json(&["trust", "list"]), before);
    assert_eq!(stack.run_json_list(&["trust", "audit"]).len(), 1);
}

#[test]
fn export_round_trips_escapes_formulas_and_omits_first_contacts() {
    let (source, target) = (Stack::start_new("development_agent = true"), Stack::start_new(""));
    let (alice, blocked) = (source.create_unknown_peer(), source.create_unknown_peer());
    let options = [
        "--label",
        "=HYPERLINK(\"x\")",
        "--note",
        "two\nlines; +1",
        "--allow",
        "spawn",
        "--block",
        "query",
        "--for",
        "7d",
        "--plaintext",
    ];
    source.run_expecting_success(
        &[&["trust", "grant", &alice.public_key, "--level", "trusted"], &options[..]].concat(),
    );
    source.run_expecting_success(&["trust", "block", &blocked.fingerprint]);
    let list_grants = |stack: &Stack| -> Vec<Json> {
        let mut profiles = stack.run_json_list(&["trust", "list"]);
        profiles.iter_mut().for_each(|profile| profile["granted_at"] = json!(null));
        profiles
    };
    let expected = list_grants(&source);
    send_plaintext(&source, &source.create_unknown_peer(), TestMessage::new("leaves a mark"));

    let export = source.run_expecting_success(&["trust", "export"]);
    assert!(export.contains("\"'=HYPERLINK"), "{export}");
    target.run_expecting_success(&["trust", "grant", "--file", &write_peer_file(&target, &export)]);
    assert_eq!(list_grants(&target), expected);
}

#[test]
fn interrupted_bulk_grant_completes_on_restart() {
    const PEER_COUNT: usize = 20_000;
    let mut stack = Stack::start_new("");
    let peers: Vec<_> = (0..PEER_COUNT).map(|_| PeerId(rand::random()).to_string()).collect();
    let file = write_peer_file(&stack, &peers.join("\n"));
    let mut command = stack.create_command("doorkeep");
    let grant = std::thread::spawn(move || {
        command.args(["trust", "grant", "--file", &file, "--level", "verified"]).output()
    });
    wait_until("the first grants", || !stack.run_json_list(&["trust", "list", "--limit", "1"]).is_empty());
    stack.kill_service(ServiceId::TRUST);
    grant.join().unwrap().unwrap();

    stack.start_all();
    assert_eq!(stack.run_json_list(&["trust", "list"]).len(), PEER_COUNT);
    assert_eq!(stack.run_json_list(&["trust", "audit"]).len(), PEER_COUNT);
}

#[test]
fn audit_log_records_actor_change_and_reason() {
    let stack = Stack::start_new("");
    let alice = stack.create_granted_peer("trusted");
    stack.run_expecting_success(&["mode", "dry-run", "--reason", "a trial"]);
    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint, "--reason", "she left"]);
    let log = stack.run_json_list(&["trust", "audit"]);
    assert_eq!(get_column(&log, "action"), ["grant", "mode", "revoke"]);
    assert_eq!(get_column(&log, "actor"), ["operator"; 3]);
    assert_eq!(get_column(&log, "before"), ["no profile", "enforce", "trusted (user-granted), key pinned"]);
    assert_eq!(get_column(&log, "after")[1..], ["dry-run", "untrusted (user-granted), key pinned"]);
    assert_eq!(
        get_column(&stack.run_json_list(&["trust", "audit", &alice.fingerprint, "--limit", "1"]), "reason"),
        ["she left"]
    );
}

#[test]
fn ineffective_block_or_allow_is_rejected() {
    let stack = Stack::start_new("");
    let alice = stack.create_granted_peer("trusted").fingerprint;
    assert!(
        stack
            .run_expecting_failure(&["trust", "set", &alice, "--block", "task-reqeust"])
            .contains("mean task-request?")
    );
    stack.run_expecting_success(&["trust", "set", &alice, "--block", "task-request", "--block", "deploy"]);
    assert!(
        stack
            .run_expecting_failure(&["trust", "set", &alice, "--allow", "delegat"])
            .contains("mean delegate?")
    );
    let file = stack.get_path("peers.csv");
    std::fs::write(&file, format!("peer,level,block\n{alice},trusted,`task_request`")).unwrap();
    assert!(
        stack
            .run_expecting_failure(&["trust", "grant", "--file", file.to_str().unwrap()])
            .contains("line 2: no level")
    );

    stack.run_expecting_success(&["trust", "revoke", &alice]);
    assert!(
        stack
            .run_expecting_failure(&["trust", "set", &alice, "--allow", "message"])
            .contains("it is revoked")
    );
    let revoke_and_allow = ["trust", "grant", &alice, "--level", "untrusted", "--allow", "message"];
    assert!(stack.run_expecting_failure(&revoke_and_allow).contains("it is revoked"));
    assert!(stack.run_expecting_success(&["trust", "list"]).contains("revoked"));
}

#[test]
fn grant_that_enables_sealing_warns_once_about_unpaired_instar_agents() {
    let stack = Stack::start_new("");
    let count_warnings = |arguments: &[&str]| {
        let output = stack.run_command(&[&["trust"], arguments].concat());
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stderr).matches("instar agent silently drops").count()
    };
    let [first, second, plaintext, revoked] = [(); 4].map(|()| stack.create_unknown_peer().public_key);
    let grant = ["grant", &first, &second, "--level", "verified", "--dry-run"];
    assert_eq!(stack.run_json(&[&["trust"], &grant[..]].concat())["newly_sealed"], 2);
    assert_eq!([&grant[..], &grant[..5], &grant[..5]].map(count_warnings), [1, 1, 0]);
    assert_eq!(count_warnings(&["grant", &revoked, "--level", "untrusted"]), 0);
    let file = write_peer_file(&stack, &format!("peer,level,plaintext\n{plaintext},verified,yes"));
    assert_eq!(count_warnings(&["grant", "--file", &file]), 0);
    assert_eq!(count_warnings(&["set", &plaintext, "--sealed"]), 1);
}
