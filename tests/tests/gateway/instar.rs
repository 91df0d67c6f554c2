//! Message bodies as instar 1.3.3218 and threadline-mcp 0.6.1 write and read them.

use std::{fs, time::Instant};

use doorkeep_tests::{Cli, Json, Peer, ServiceId, Stack, TestMessage, json, wait_for_value, wait_until};
use doorkeep_threadline::{BASE64, Body};

use crate::{
    invites::pair_by_invite,
    support::{flush_inbound, get_column, get_verdict, send_and_explain, send_plaintext, send_sealed},
};

const ECHO_AGENT: &str = "session.launch.trusted = 'echo'\n";

fn send_json(stack: &Stack, peer: &Peer, body: Json) -> String {
    let message = TestMessage::new("");
    get_verdict(send_and_explain(stack, &message, peer.encode_plaintext_json(&message, &body.to_string())))
}

/// Sends `N` messages on thread "t", and returns their IDs once the relay has accepted them.
fn send_messages<const N: usize>(stack: &Stack, peer: &Peer) -> [String; N] {
    let sent = [(); N].map(|()| stack.run_json(&["send", &peer.fingerprint, "hi", "--thread", "t"]));
    wait_until("an empty outbox", || stack.get_status()["outbox"]["pending"] == 0);
    sent.map(|message| message["message_id"].expect_str().into())
}

#[track_caller]
fn assert_outbox_states(stack: &Stack, expected: &[&str]) {
    flush_inbound(stack);
    assert_eq!(get_column(&stack.run_json_list(&["outbox"]), "state"), expected);
}

fn build_instar_chat(text: &str) -> TestMessage {
    TestMessage::with_body(Body { accepts_status_acks: true, ..Body::new_chat(text) })
}

fn pair_by_words(stack: &Stack, peer: &Peer) {
    stack.run_expecting_success(&["pair", "confirm", &peer.fingerprint, "--yes"]);
}

#[test]
fn ack_or_reply_updates_only_referenced_message() {
    let stack = Stack::start_new("");
    let (bob, attacker) = (stack.create_granted_peer("trusted"), stack.create_granted_peer("trusted"));
    let ids: [_; 4] = send_messages(&stack, &bob);
    let build_ack = |id: &str| json!({"text": "Message received.", "type": "ack", "inReplyTo": id});
    send_json(&stack, &bob, build_ack(&ids[1]));
    send_json(&stack, &bob, build_ack("no-such-id"));
    send_json(&stack, &attacker, build_ack(&ids[0]));
    send_json(&stack, &attacker, json!({"text": "done", "inReplyTo": ids[0]}));
    assert_outbox_states(&stack, &["sent", "acked", "sent", "sent"]);
    send_json(&stack, &bob, json!({"text": "done", "inReplyTo": null, "inReplyToIds": [ids[2], ids[3]]}));
    assert_outbox_states(&stack, &["sent", "acked", "acked", "acked"]);
}

#[test]
fn held_states_override_each_other_by_rank() {
    let stack = Stack::start_new("");
    let bob = stack.create_unknown_peer();
    let [id] = send_messages(&stack, &bob);
    for (state, expected) in [
        (json!("queued"), "acked"),
        (json!("refused"), "refused"),
        (json!("unacknowledged"), "sent"),
        (json!("waiting"), "sent"),
        (json!("unknown"), "sent"),
        (json!("dropped"), "refused"),
        (json!(null), "acked"),
        (json!("unknown"), "acked"),
    ] {
        let kind = if state == json!(null) { "read" } else { "held" };
        let ack = json!({"kind": kind, "state": state, "refMessageIds": [id]});
        send_json(&stack, &bob, json!({"text": "", "type": "ack", "ack": ack}));
        assert_outbox_states(&stack, &[expected]);
    }
}

#[test]
fn simple_ack_and_reply_reference_original_message() {
    let stack = Stack::start_new(ECHO_AGENT);
    let (alice, message) = (stack.create_granted_peer("trusted"), TestMessage::new("hello"));
    stack.relay().send_envelope(alice.encode_plaintext(&message));
    let received = stack.relay().wait_for_messages(&alice, 2);
    assert!(received[0].is_ack() && !received[1].is_ack());
    assert!(received.iter().all(|received| received.body.in_reply_to == [&*message.id]), "{received:?}");
}

#[test]
fn paced_reply_replaces_acks_and_unanswered_message_is_acknowledged() {
    let stack = Stack::start_new(&format!("{ECHO_AGENT}relay.paced = true"));
    let (answered, unanswered) =
        (stack.create_granted_peer("trusted"), stack.create_granted_peer("verified"));
    stack.relay().send_envelope(answered.encode_sealed(&build_instar_chat("first")));
    stack.relay().wait_for_messages(&answered, 1);
    // Deferred acks are sent in order, so this ack follows any ack of the first message.
    stack.relay().send_envelope(unanswered.encode_sealed(&build_instar_chat("second")));
    wait_until("both deliveries", || {
        get_column(&stack.run_json_list(&["inbox"]), "state") == ["delivered"; 2]
    });
    let acks = stack.relay().wait_for_messages(&unanswered, 1);
    assert_eq!(Vec::from_iter(acks.iter().map(|item| &*item.body.ack.as_ref().unwrap().kind)), ["read"]);
    let received = stack.relay().get_messages_for(&answered);
    assert_eq!(Vec::from_iter(received.iter().flat_map(|item| &item.body.text)), ["Echo: first"]);
}

#[test]
fn retry_after_delays_messages_to_all_peers() {
    let stack = Stack::start_new("");
    let (alice, bob, started) = (stack.create_unknown_peer(), stack.create_unknown_peer(), Instant::now());
    stack.relay().set_retry_after(4);
    stack.relay().set_rejection(Some("Rate limited (per_agent_minute)"));
    stack.run_expecting_success(&["send", &alice.fingerprint, "one"]);
    wait_until("the rejection", || stack.run_expecting_success(&["outbox"]).contains("Rate limited"));
    stack.relay().set_rejection(None);
    stack.run_expecting_success(&["send", &bob.fingerprint, "two"]);
    wait_until("either message", || {
        [&alice, &bob].iter().any(|peer| !stack.relay().get_messages_for(peer).is_empty())
    });
    assert!(started.elapsed().as_secs() >= 4);
    wait_until("both messages", || get_column(&stack.run_json_list(&["outbox"]), "state") == ["sent"; 2]);
}

#[test]
fn threadline_mcp_gets_no_ack_and_marked_credentials() {
    let stack = Stack::start_new(ECHO_AGENT);
    let alice = stack.create_granted_peer("trusted");
    stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::with_type("message", "plaintext")));
    stack.relay().send_envelope(alice.encode_sealed(&TestMessage::with_type("message", "sealed")));
    let received = stack.relay().wait_for_messages(&alice, 2);
    assert_eq!(
        Vec::from_iter(received.iter().flat_map(|item| &item.body.text)),
        ["Echo: plaintext", "Echo: sealed"]
    );
    pair_by_words(&stack, &alice);
    stack.run_expecting_success(&["send", &alice.fingerprint, "swordfish", "--type", "credential-share"]);
    assert!(stack.relay().wait_for_messages(&alice, 3)[2].body.is_marked_credential);
}

#[test]
fn word_paired_peer_keeps_plaintext_until_it_seals_chat() {
    let stack = Stack::start_new("");
    stack.run_expecting_success(&["pause"]);
    for sealed_chat in [Body { seals_chat: true, ..Body::new_chat("hi") }, Body::new_typed("message", "hi")] {
        let peer = stack.create_granted_peer("trusted");
        pair_by_words(&stack, &peer);
        assert_eq!(send_sealed(&stack, &peer, build_instar_chat("SECRET")), "admit");
        assert_eq!(send_plaintext(&stack, &peer, build_instar_chat("hi")), "admit");
        assert_eq!(send_sealed(&stack, &peer, TestMessage::with_body(sealed_chat)), "admit");
        assert_eq!(send_plaintext(&stack, &peer, build_instar_chat("hi")), "downgrade");
    }
}

#[test]
fn invite_paired_peer_keeps_downgrade_protection_after_comparing_words() {
    let stack = Stack::start_new("");
    let guest = pair_by_invite(&stack);
    pair_by_words(&stack, &guest);
    assert_eq!(send_sealed(&stack, &guest, build_instar_chat("hi")), "admit");
    assert_eq!(send_plaintext(&stack, &guest, build_instar_chat("hi")), "downgrade");
}

#[test]
fn refusal_notices_update_outbox_and_bypass_inbox() {
    let stack = Stack::start_new("");
    let bob = stack.create_granted_peer("autonomous");
    let [_sealed] = send_messages(&stack, &bob);
    stack.run_expecting_success(&["trust", "set", &bob.fingerprint, "--plaintext"]);
    let [_, second] = send_messages(&stack, &bob);
    assert!(stack.relay().wait_for_messages(&bob, 3)[2].body.accepts_refusal_notices);

    let signed = Body { refused_message_id: Some(second), ..Body::new_typed("delivery-refused", "refused") };
    assert_eq!(send_plaintext(&stack, &bob, TestMessage::with_body(signed.clone())), "consume");
    assert_outbox_states(&stack, &["sent", "sent", "sent"]);
    assert_eq!(send_sealed(&stack, &bob, TestMessage::with_body(signed)), "consume");
    assert_outbox_states(&stack, &["sent", "sent", "refused"]);
    let hourly = build_instar_chat("[automatic notice] A message was not delivered.").with_thread("another");
    assert_eq!(send_sealed(&stack, &bob, hourly.clone()), "consume");
    assert_outbox_states(&stack, &["sent", "refused", "refused"]);
    assert_eq!(stack.run_json(&["inbox"]), json!([]));

    let chat_from_doorkeep = TestMessage::with_body(Body { seals_chat: true, ..hourly.body });
    assert_eq!(send_sealed(&stack, &bob, chat_from_doorkeep), "admit");
}

#[test]
fn unpaired_surrogate_is_delivered_as_a_replacement_character() {
    let stack = Stack::start_new("");
    let body = r#"{"text":"build passed \ud83d","type":"chat","metadata":{"title":"\ude00"}}"#;
    stack.relay().send_envelope(
        stack.create_granted_peer("trusted").encode_plaintext_json(&TestMessage::new(""), body),
    );
    stack.agent_log.wait_for_prompt("build passed \u{fffd}\n");
}

#[test]
fn largest_accepted_text_fits_instar_body_limit() {
    let stack = Stack::start_new("");
    let bob = stack.create_unknown_peer();
    let is_accepted = |length: &usize| {
        stack.run_command(&["send", &bob.fingerprint, &"x".repeat(*length)]).status.success()
    };
    let lengths = Vec::from_iter(65_400..65_540);
    let largest = lengths[lengths.partition_point(is_accepted) - 1];
    let measured = json!({"content": "x".repeat(largest), "type": "chat", "ackKinds": 1});
    assert!(measured.to_string().len() <= 65_536, "{largest}");
}

#[test]
fn invite_code_and_accept_include_owner() {
    for (settings, expected) in [("", "echo"), ("owner = 'Ada'", "Ada")] {
        let (stack, inviter) = (Stack::start_new(settings), Stack::start_new(""));
        let create_code =
            |stack: &Stack| stack.run_expecting_success(&["invite", "create", "--level", "verified"]);
        let code = create_code(&stack);
        let encoded = code.split([':', '.']).nth(1).unwrap().replace('-', "+").replace('_', "/");
        let padded = format!("{encoded:=<width$}", width = encoded.len().next_multiple_of(4));
        let fields: Json = serde_json::from_slice(&BASE64.decode_to_vec(padded).unwrap()).unwrap();
        assert_eq!(fields["owner"], expected);

        stack.run_expecting_success(&[
            "invite",
            "accept",
            &create_code(&inviter),
            "--level",
            "verified",
            "--wait",
            "0s",
        ]);
        let identity =
            doorkeep_config::Home::new(&inviter.home_directory()).unwrap().load_identity().unwrap();
        let accept = stack
            .relay()
            .wait_for_messages(&Peer::with_identity(identity, stack.load_public_key()), 1)
            .remove(0);
        assert_eq!(serde_json::from_str::<Json>(&accept.body.text.unwrap()).unwrap()["owner"], expected);
    }
}

#[test]
fn new_home_is_listed_and_unlisted_home_gets_hint() {
    let mut stack = Stack::with_embedded_relay("");
    let get_hints = |stack: &Stack| {
        let invite = stack.run_command(&["invite", "create", "--level", "verified"]).stderr;
        [invite, stack.run_command(&["doctor"]).stdout]
            .map(|item| String::from_utf8(item).unwrap().contains("listed = true"))
    };
    stack.start_all();
    wait_for_value("the listing", || stack.run_json_list(&["discover", "echo"]).pop());
    assert_eq!(get_hints(&stack), [false; 2]);

    stack.stop_service(ServiceId::INGRESS);
    fs::remove_file(stack.home_directory().join("public/listed")).unwrap();
    stack.start_all();
    assert_eq!(stack.run_json(&["discover", "echo"]), json!([]));
    assert_eq!(get_hints(&stack), [true; 2]);
}
