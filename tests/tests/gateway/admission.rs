//! Admission rules in `enforce` mode.

use doorkeep_tests::{Cli, Json, Peer, ServiceId, Stack, TestMessage, json, wait_until};
use doorkeep_threadline::{BASE64, Body, Identity};

use crate::support::{
    find_profile, flush_inbound, get_column, get_verdict, send_and_explain, send_plaintext, send_sealed,
};

fn request_kinded_acks(message: TestMessage) -> TestMessage {
    TestMessage { body: Body { accepts_status_acks: true, ..message.body }, ..message }
}

#[test]
fn unknown_peer_is_refused_without_side_effects() {
    let stack = Stack::start_new("");
    let unknown_peer = stack.create_unknown_peer();
    assert_eq!(
        send_plaintext(&stack, &unknown_peer, request_kinded_acks(TestMessage::new("let me in"))),
        "insufficient_trust"
    );
    assert_eq!(send_sealed(&stack, &unknown_peer, TestMessage::new("let me in")), "unknown_key");
    assert_eq!(send_plaintext(&stack, &unknown_peer, TestMessage::with_type("ping", "")), "untrusted_probe");
    assert_eq!(send_plaintext(&stack, &unknown_peer, TestMessage::with_type("ack", "")), "consume");

    for command in [&["inbox"][..], &["trust", "list"], &["session", "list"], &["outbox"]] {
        assert_eq!(stack.run_json(command), json!([]), "{command:?}");
    }
    assert_eq!(["evaluated", "allowed", "refused"].map(|name| stack.get_counter(name)), [4, 1, 3]);
    flush_inbound(&stack);
    assert!(stack.relay().get_messages_for(&unknown_peer).is_empty());
    assert!(stack.read_log().contains(&unknown_peer.fingerprint) && !stack.read_log().contains("let me in"));
}

#[test]
fn granted_peer_is_acknowledged_and_delivered_at_its_level() {
    let stack = Stack::start_new("");
    let alice = stack.create_granted_peer("trusted");
    stack.relay().send_envelope(alice.encode_sealed(&TestMessage::new("hello").with_thread("a thread")));
    let ack = stack.relay().wait_for_messages(&alice, 1).remove(0);
    assert!(ack.is_ack() && !ack.is_sealed && ack.thread == "a thread");
    assert!(stack.agent_log.wait_for_prompt("hello")["text"].expect_str().contains("level trusted, sealed"));
    assert_eq!(find_profile(&stack, &alice.fingerprint).unwrap()["messages"], 1);
}

#[test]
fn level_table_and_profile_determine_allowed_operations() {
    let stack = Stack::start_new("trust.levels.verified.adds = ['message', 'review']");
    let alice = stack.create_granted_peer("verified");
    let send_operation =
        |operation| send_plaintext(&stack, &alice, TestMessage::with_type(operation, "please"));
    assert_eq!(
        ["review", "query", "spawn"].map(send_operation),
        ["admit", "insufficient_trust", "insufficient_trust"]
    );

    stack.run_expecting_success(&[
        "trust",
        "set",
        &alice.fingerprint,
        "--allow",
        "spawn,review",
        "--block",
        "review,chat",
    ]);
    assert_eq!(
        ["spawn", "review", "chat"].map(send_operation),
        ["admit", "operation_blocked", "operation_blocked"]
    );
    stack.run_expecting_success(&["trust", "grant", &alice.fingerprint, "--level", "trusted"]);
    assert_eq!(
        ["spawn", "review", "task-request"].map(send_operation),
        ["insufficient_trust", "operation_blocked", "admit"]
    );
}

#[test]
fn invalid_envelope_is_refused_for_granted_peer_in_off_mode() {
    let stack = Stack::start_new("");
    stack.run_expecting_success(&["mode", "off"]);
    let alice = stack.create_granted_peer("autonomous");
    let send_altered = |encode: fn(&Peer, &TestMessage) -> String, field: &str, value: String| {
        let message = TestMessage::new("hello");
        let mut envelope: Json = serde_json::from_str(&encode(&alice, &message)).unwrap();
        envelope[field] = json!(value);
        get_verdict(send_and_explain(&stack, &message, envelope.to_string()))
    };
    let encode_payload = |body: String| BASE64.encode_to_string(body);
    assert_eq!(
        send_altered(Peer::encode_plaintext, "to", Identity::generate().fingerprint().to_string()),
        "wrong_recipient"
    );
    assert_eq!(send_altered(Peer::encode_plaintext, "threadId", "t".repeat(1025)), "thread_id_too_long");
    assert_eq!(send_altered(Peer::encode_plaintext, "payload", "not base64".into()), "malformed");
    assert_eq!(send_altered(Peer::encode_plaintext, "payload", encode_payload("{}".into())), "malformed");
    assert_eq!(
        send_altered(
            Peer::encode_plaintext,
            "payload",
            encode_payload(json!({"text": "x".repeat(65_536)}).to_string())
        ),
        "body_too_large"
    );
    assert_eq!(send_altered(Peer::encode_sealed, "threadId", "another".into()), "bad_seal");
    for days in [-15, 2] {
        let sent_at = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * days);
        assert_eq!(
            send_sealed(&stack, &alice, TestMessage { sent_at, ..TestMessage::new("hello") }),
            "stale"
        );
    }
    stack.relay().send_envelope(
        alice.encode_plaintext(&TestMessage { id: "a\nb".into(), ..TestMessage::new("hello") }),
    );
    stack.relay().send_envelope("[1, 2]".into());
    wait_until("10 refusals", || stack.get_counter("refused") == 10);
    assert_eq!(stack.run_json(&["inbox"]), json!([]));
}

#[test]
fn budget_survives_sigkill_and_duplicate_is_not_charged() {
    let mut stack = Stack::start_new("trust.levels.verified.messages_per_hour = 2");
    let (alice, first) = (stack.create_granted_peer("verified"), TestMessage::new("first"));
    assert_eq!(send_plaintext(&stack, &alice, first.clone()), "admit");
    stack.kill_service(ServiceId::TRUST);
    stack.start_all();

    stack.relay().send_envelope(alice.encode_plaintext(&first));
    assert_eq!(send_plaintext(&stack, &alice, TestMessage::new("second")), "admit");
    let third = request_kinded_acks(TestMessage::new("third"));
    assert_eq!(send_plaintext(&stack, &alice, third.clone()), "rate_limited_hourly");
    flush_inbound(&stack);
    let notice = stack.relay().get_messages_for(&alice).pop().unwrap().body.ack.unwrap();
    assert_eq!((notice.state.unwrap(), notice.reason.unwrap()), ("refused".into(), "quota".into()));
    assert_eq!(notice.ref_message_ids, [third.id]);
}

#[test]
fn duplicate_is_delivered_once_and_acknowledged_five_more_times() {
    let mut stack = Stack::start_new("");
    let (alice, message) = (stack.create_granted_peer("verified"), TestMessage::new("only once"));
    let envelope = alice.encode_sealed(&message);
    stack.relay().send_envelope(envelope.clone());
    stack.agent_log.wait_for_prompt("only once");
    stack.stop_service(ServiceId::INGRESS);
    stack.start_all();

    (0..9).for_each(|_| stack.relay().send_envelope(envelope.clone()));
    stack.relay().send_envelope(alice.encode_sealed(&TestMessage::new("the next")));
    stack.agent_log.wait_for_prompt("the next");
    assert_eq!(stack.agent_log.find_prompts("only once").len(), 1);
    assert_eq!(get_column(&stack.run_json_list(&["inbox"]), "text"), ["only once", "the next"]);
    flush_inbound(&stack);
    assert_eq!(stack.relay().get_messages_for(&alice).len(), 1 + 5 + 1);
}

#[test]
fn deduplication_ignores_refused_ids_and_is_per_sender() {
    let stack = Stack::start_new("");
    let (alice, bob, message) =
        (stack.create_unknown_peer(), stack.create_granted_peer("verified"), TestMessage::new("hello"));
    assert_eq!(send_plaintext(&stack, &alice, message.clone()), "insufficient_trust");
    stack.run_expecting_success(&["trust", "grant", &alice.fingerprint, "--level", "verified"]);
    for peer in [&alice, &bob] {
        stack.relay().send_envelope(peer.encode_plaintext(&message));
    }
    wait_until("both prompts", || stack.agent_log.find_prompts("hello").len() == 2);
}

#[test]
fn probes_are_acknowledged_without_delivery_within_budget() {
    let stack = Stack::start_new("");
    let pinned = stack.create_granted_peer("untrusted");
    let verdicts: Vec<_> =
        (0..6).map(|_| send_sealed(&stack, &pinned, TestMessage::with_type("ping", ""))).collect();
    assert_eq!(verdicts, ["consume", "consume", "consume", "consume", "consume", "probe_rate_limited"]);
    flush_inbound(&stack);
    assert_eq!(stack.relay().get_messages_for(&pinned).len(), 5);
    assert_eq!((stack.run_json(&["inbox"]), stack.run_json(&["session", "list"])), (json!([]), json!([])));
}

#[test]
fn message_of_type_text_is_not_acknowledged() {
    let stack = Stack::start_new("");
    let alice = stack.create_granted_peer("verified");
    assert_eq!(send_plaintext(&stack, &alice, TestMessage::with_type("text", "hello")), "admit");
    flush_inbound(&stack);
    assert!(stack.relay().get_messages_for(&alice).is_empty());
}

#[test]
fn plaintext_after_sealed_message_is_refused_until_allowed() {
    let stack = Stack::start_new("");
    let alice = stack.create_granted_peer("trusted");
    assert_eq!(send_plaintext(&stack, &alice, TestMessage::new("before")), "admit");
    assert_eq!(send_sealed(&stack, &alice, TestMessage::new("sealed")), "admit");
    assert_eq!(send_plaintext(&stack, &alice, TestMessage::new("forged?")), "downgrade");
    assert_eq!(stack.run_json(&["send", &alice.fingerprint, "hi"])["route"], "sealed");

    stack.run_expecting_success(&["trust", "set", &alice.fingerprint, "--plaintext"]);
    assert_eq!(send_plaintext(&stack, &alice, TestMessage::new("after")), "admit");
    assert_eq!(stack.run_json(&["send", &alice.fingerprint, "hi"])["route"], "plaintext");
}

#[test]
fn remedy_from_why_makes_message_admissible() {
    let stack = Stack::start_new("");
    let alice = stack.create_unknown_peer();
    for operation in ["task-request", "review"] {
        let message = TestMessage::with_type(operation, "please");
        let explanation = send_and_explain(&stack, &message, alice.encode_plaintext(&message));
        stack.run_expecting_success(
            &explanation["remedy"].expect_str().split(' ').skip(1).collect::<Vec<_>>(),
        );
        assert_eq!(send_plaintext(&stack, &alice, TestMessage::with_type(operation, "please")), "admit");
    }
    let injection = TestMessage::with_type("x; reboot", "please");
    assert_eq!(send_and_explain(&stack, &injection, alice.encode_plaintext(&injection))["remedy"], "");
}
