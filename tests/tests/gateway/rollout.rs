//! The pending list and the rollout from `dry-run` to `enforce`.

use std::{
    io::{Read, Write},
    process::Stdio,
};

use doorkeep_tests::{Cli, Json, Peer, ServiceId, Stack, TestMessage, json, wait_until};

use crate::support::{find_profile, get_column, send_plaintext, send_sealed};

#[test]
fn rollout_of_500_peers_takes_three_commands() {
    let stack = Stack::start_new("development_agent = true");
    stack.run_expecting_success(&["pause"]);
    let peers: Vec<_> = (0..500).map(|_| stack.create_unknown_peer()).collect();
    peers
        .iter()
        .for_each(|peer| stack.relay().send_envelope(peer.encode_plaintext(&TestMessage::new("hello"))));
    wait_until("500 would_refuse verdicts", || stack.get_counter("would_refuse") == 500);

    assert_eq!(stack.run_json(&["trust", "rollout"])["cut_off"].expect_array().len(), 500);
    assert_eq!(
        stack.run_json(&["trust", "grant", "--pending", "--level", "verified", "--yes"])["granted"],
        500
    );
    assert_eq!(stack.run_json(&["mode", "enforce"])["cut_off"], json!([]));
    assert_eq!(send_plaintext(&stack, &peers[499], TestMessage::new("still here")), "admit");
    assert_eq!(stack.run_json(&["trust", "pending"]), json!([]));
}

#[test]
fn enforce_lists_affected_peers_and_rollout_gives_remedy() {
    let stack = Stack::start_new("development_agent = true");
    let task_sender = stack.create_unknown_peer();
    send_plaintext(&stack, &task_sender, TestMessage::with_type("task-request", "please"));
    let remedy = stack.run_json(&["trust", "rollout"])["cut_off"][0]["remedy"].take();
    assert_eq!(remedy, format!("doorkeep trust grant {} --level trusted", task_sender.fingerprint));
    let output = stack.run_expecting_success(&["mode", "enforce"]);
    assert!(output.contains("refuses 1 peer") && output.contains(&task_sender.fingerprint), "{output}");
}

#[test]
fn pending_list_is_filterable_persistent_and_stores_no_text() {
    let mut stack = Stack::start_new("");
    let (frequent, contacted, blocked) =
        (stack.create_unknown_peer(), stack.create_unknown_peer(), stack.create_unknown_peer());
    stack.run_expecting_success(&["send", &contacted.fingerprint, "are you there?"]);
    for (peer, operation) in
        [(&frequent, "chat"), (&frequent, "query"), (&contacted, "spawn"), (&blocked, "chat")]
    {
        send_plaintext(&stack, peer, TestMessage::with_type(operation, "private words"));
    }
    stack.run_expecting_success(&["trust", "block", &blocked.fingerprint]);
    assert_eq!(send_plaintext(&stack, &blocked, TestMessage::new("again")), "operation_blocked");
    stack.stop_service(ServiceId::TRUST);
    stack.start_all();

    let list_pending = |filter: &[&str]| {
        get_column(&stack.run_json_list(&[&["trust", "pending"], filter].concat()), "fingerprint")
    };
    assert_eq!(list_pending(&[]), [&*frequent.fingerprint, &contacted.fingerprint]);
    assert_eq!(list_pending(&["--min-count", "2"]), [&*frequent.fingerprint]);
    assert_eq!(list_pending(&["--contacted"]), [&*contacted.fingerprint]);
    assert_eq!(list_pending(&["--operation", "query", "--within", "1h"]), [&*frequent.fingerprint]);
    let first = stack.run_json_list(&["trust", "pending"]).remove(0);
    assert_eq!([&first["count"], &first["operations"]], [&json!(2), &json!(["message", "query"])]);
    assert!(!first.to_string().contains("private"));

    stack.run_expecting_success(&["trust", "dismiss", &frequent.fingerprint]);
    assert_eq!(list_pending(&[]), [&*contacted.fingerprint]);
}

#[test]
fn grant_pending_affects_only_displayed_undecided_peers() {
    let stack = Stack::start_new("");
    let (displayed, late_peer, revoked, granted) = (
        stack.create_unknown_peer(),
        stack.create_unknown_peer(),
        stack.create_granted_peer("untrusted"),
        stack.create_granted_peer("trusted"),
    );
    send_plaintext(&stack, &displayed, TestMessage::new("hello"));
    send_sealed(&stack, &revoked, TestMessage::new("hello"));
    send_plaintext(&stack, &granted, TestMessage::with_type("spawn", "hello"));
    assert!(
        stack
            .run_expecting_failure(&["trust", "grant", "--pending", "--level", "verified"])
            .contains("--yes")
    );

    let mut command = stack.create_command("doorkeep");
    command.args(["trust", "grant", "--pending", "--level", "verified"]).stdin(Stdio::piped());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut prompt_bytes = [0; "Grant verified to 1 peer?".len()];
    child.stderr.as_mut().unwrap().read_exact(&mut prompt_bytes).unwrap();
    assert_eq!(&prompt_bytes, b"Grant verified to 1 peer?");
    send_plaintext(&stack, &late_peer, TestMessage::new("me too"));
    child.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert!(child.wait().unwrap().success());

    let get_level =
        |peer: &Peer| find_profile(&stack, &peer.fingerprint).map(|mut profile| profile["level"].take());
    assert_eq!(
        [&displayed, &late_peer, &revoked, &granted].map(get_level),
        [Some(json!("verified")), None, Some(json!("untrusted")), Some(json!("trusted"))]
    );
}

#[test]
fn rollout_reports_peer_whose_grant_does_not_cover_its_traffic() {
    let stack = Stack::start_new("development_agent = true\ntrust.levels.verified.messages_per_hour = 2");
    let [within_level, extra_operation, over_budget] = [(); 3].map(|()| stack.create_unknown_peer());
    for (peer, operation) in [
        (&within_level, "chat"),
        (&extra_operation, "review"),
        (&over_budget, "chat"),
        (&over_budget, "chat"),
        (&over_budget, "chat"),
    ] {
        send_plaintext(&stack, peer, TestMessage::with_type(operation, "hello"));
    }
    stack.run_expecting_success(&["trust", "grant", "--pending", "--let-in", "--level", "verified", "--yes"]);
    let remedies = get_column(stack.run_json(&["trust", "rollout"])["cut_off"].expect_array(), "remedy");
    let expected = [(&over_budget, "trusted"), (&extra_operation, "verified --allow review")];
    assert_eq!(
        remedies,
        expected
            .map(|(peer, options)| format!("doorkeep trust grant {} --level {options}", peer.fingerprint))
    );
    for remedy in remedies {
        stack.run_expecting_success(&remedy.split(' ').skip(1).collect::<Vec<_>>());
    }
    assert_eq!(stack.run_json(&["mode", "enforce"])["cut_off"], json!([]));
}

#[test]
fn agent_reply_does_not_mark_unknown_peer_as_contacted() {
    let stack = Stack::start_new("development_agent = true\nsession.launch.verified = 'echo'");
    let unknown_peer = stack.create_unknown_peer();
    stack.relay().send_envelope(unknown_peer.encode_plaintext(&TestMessage::new("hello")));
    stack.relay().wait_for_messages(&unknown_peer, 2);
    assert_eq!(get_column(&stack.run_json_list(&["trust", "pending"]), "contacted"), ["false"]);
}

#[test]
fn grant_by_fingerprint_warns_about_missing_key_of_sealing_peer() {
    let stack = Stack::start_new("");
    let (sealing, other) = (stack.create_unknown_peer(), stack.create_unknown_peer());
    assert_eq!(send_sealed(&stack, &sealing, TestMessage::new("hello")), "unknown_key");
    send_plaintext(&stack, &other, TestMessage::new("hello"));
    let grant_pending = ["trust", "grant", "--pending", "--level", "verified"];
    let expected =
        format!("The key is missing for 1 peer that sent sealed messages: {}", sealing.fingerprint);

    let prompt = stack.run_expecting_failure(&grant_pending);
    let (notice, _) = prompt.split_once("Grant verified to 2 peers?").unwrap();
    assert!(
        notice.contains(&expected) && notice.contains("PUBLIC_KEY") && notice.contains("invite"),
        "{notice}"
    );
    for option in ["--dry-run", "--yes"] {
        let output = stack.run_command(&[&grant_pending[..], &[option, "--json"]].concat());
        let response: Json = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(response["missing_key"], 1);
        assert_eq!(response["missing_key_peers"], json!([sealing.fingerprint]));
        assert!(String::from_utf8_lossy(&output.stderr).contains(&expected), "{output:?}");
    }

    assert_eq!(send_sealed(&stack, &sealing, TestMessage::new("again")), "unknown_key");
    let count_missing_keys = |peer: &str| {
        stack.run_json(&["trust", "grant", peer, "--level", "trusted", "--dry-run"])["missing_key"].take()
    };
    assert_eq!([&*sealing.fingerprint, &sealing.public_key].map(count_missing_keys), [1, 0]);
    stack.run_expecting_success(&["trust", "grant", &sealing.public_key, "--level", "verified"]);
    assert_eq!(send_sealed(&stack, &sealing, TestMessage::new("pinned")), "admit");
}
