//! The relay connection and the outbox.

use doorkeep_config::token::TokenRole;
use doorkeep_proto::ingress::v1::{FailureReason, GetAnswersRequest};
use doorkeep_tests::{Cli, Peer, RUNTIME, ServiceId, Stack, TestMessage, json, wait_until};
use doorkeep_threadline::{AckDetail, Body};
use tokio_tungstenite::tungstenite::Message;

use crate::support::{flush_inbound, get_column, send_plaintext};

fn get_outbox_states(stack: &Stack) -> Vec<String> {
    get_column(&stack.run_json_list(&["outbox"]), "state")
}

#[test]
fn invalid_frames_are_counted_and_pings_are_answered() {
    let stack = Stack::start_new("");
    let deeply_nested = "[".repeat(10_000);
    let invalid_frames = [
        "",
        "null",
        "secret words",
        "{}",
        r#"{"type":"message"}"#,
        r#"{"type":"ack","status":"secret words"}"#,
        &deeply_nested,
    ];
    for frame in invalid_frames {
        stack.relay().send_frame(Message::text(frame));
    }
    stack.relay().send_frame(Message::binary(vec![0xff, 0xfe]));
    stack.relay().send_frame(Message::text(r#"{"type":"news"}"#));
    stack.relay().send_frame(Message::text(r#"{"type":"ping"}"#));
    wait_until("the pong", || stack.relay().get_control_frames().iter().any(|frame| frame["type"] == "pong"));
    assert_eq!(stack.run_json(&["status"])["relay"]["bad_frames"], 8);
    assert_eq!(stack.relay().get_login_count(), 1);
    assert!(!stack.read_log().contains("secret words"));
}

#[test]
fn gateway_reconnects_after_disconnect_but_not_after_displacement() {
    let stack = Stack::start_new("");
    stack.relay().close_connection();
    wait_until("a second login", || stack.relay().get_login_count() == 2);
    flush_inbound(&stack);
    stack.relay().send_frame(Message::text(json!({"type": "displaced", "reason": "elsewhere"}).to_string()));
    wait_until("the displaced state", || stack.run_json(&["status"])["relay"]["state"] == "displaced");
    assert_eq!(stack.run_json(&["status"])["relay"]["failure_reason"], "displaced");
    assert!(stack.run_expecting_failure(&["health", "ingress"]).contains("not ready"));
    assert_eq!(stack.relay().get_login_count(), 2);
}

#[test]
fn status_reports_ban_until_relay_stops_sending_it() {
    let stack = Stack::start_new("");
    let ban = json!({"type": "error", "code": "banned", "message": "Banned until noon\u{1b}[2J"});
    stack.relay().send_frame(Message::text(ban.to_string()));
    wait_until("the status to report the ban", || {
        stack.run_expecting_success(&["status"]).contains("Banned until noon")
    });
    assert!(!stack.run_expecting_success(&["status"]).contains('\u{1b}'));
    assert_eq!(stack.run_json(&["status"])["relay"]["failure_reason"], "banned");
    stack.relay().send_frame(Message::text(r#"{"type":"ping"}"#));
    wait_until("the ban to end", || !stack.run_expecting_success(&["status"]).contains("Banned"));
}

#[test]
fn outbox_survives_rate_limit_and_sigkill_in_order() {
    let mut stack = Stack::start_new("");
    let bob = stack.create_unknown_peer();
    stack.relay().set_rejection(Some("Rate limited: slow down"));
    for text in ["one", "two", "three"] {
        stack.run_expecting_success(&["send", &bob.fingerprint, text]);
    }
    wait_until("the rejection in the outbox", || {
        stack.run_expecting_success(&["outbox"]).contains("slow down")
    });
    assert_eq!(stack.run_json(&["outbox"])[0]["failure_reason"], "rate-limited");
    stack.kill_service(ServiceId::INGRESS);
    stack.relay().set_rejection(None);
    stack.start_all();
    let texts: Vec<_> = stack
        .relay()
        .wait_for_messages(&bob, 3)
        .into_iter()
        .flat_map(|received| received.body.text)
        .collect();
    assert_eq!(texts, ["one", "two", "three"]);
    assert_eq!(stack.run_json(&["trust", "list"]), json!([]));

    wait_until("the relay's acks", || get_outbox_states(&stack) == ["sent"; 3]);
    stack.relay().set_rejection(Some("Envelope too large"));
    stack.run_expecting_success(&["send", &bob.fingerprint, "four"]);
    wait_until("the failed state", || get_outbox_states(&stack)[3] == "failed");
    assert_eq!(stack.run_json(&["outbox"])[3]["failure_reason"], "rejected");
    assert!(stack.run_expecting_failure(&["send", &bob.fingerprint, &"x".repeat(65_536)]).contains("64 KiB"));
}

#[test]
fn expiry_at_the_relay_ends_the_wait_for_an_answer() {
    let stack = Stack::start_new("");
    let bob = stack.create_unknown_peer();
    stack.relay().set_rejection(Some("Offline queue full"));
    let id = stack.run_json(&["send", &bob.fingerprint, "hi"])["message_id"].take();
    wait_until("the rejection", || stack.run_json(&["outbox"])[0]["failure_reason"] == "queue-full");
    let ack = json!({"type": "ack", "messageId": id, "status": "queued"});
    stack.relay().send_frame(Message::text(ack.to_string()));
    stack.relay().set_rejection(None);
    wait_until("the queued state", || get_outbox_states(&stack) == ["queued"]);
    let wait = Some(prost_types::Duration { seconds: 600, nanos: 0 });
    let request = GetAnswersRequest { message_id: id.expect_str().into(), wait };
    let clients = stack.create_clients(TokenRole::Operator);
    let call =
        RUNTIME.spawn(async move { clients.create_ingress_client().unwrap().get_answers(request).await });
    flush_inbound(&stack);

    let expiry =
        json!({"type": "delivery_expired", "messageId": id, "recipientId": bob.fingerprint, "queuedAt": ""});
    stack.relay().send_frame(Message::text(expiry.to_string()));
    let message = RUNTIME.block_on(call).unwrap().unwrap().into_inner().message.unwrap();
    assert_eq!(message.failure_reason(), FailureReason::Expired);
}

#[test]
fn ack_applies_only_to_messages_sent_to_its_sender() {
    let stack = Stack::start_new("");
    let (bob, attacker) = (stack.create_unknown_peer(), stack.create_unknown_peer());
    let ids = [(); 3]
        .map(|()| stack.run_json(&["send", &bob.fingerprint, "hi", "--thread", "t"])["message_id"].take());
    wait_until("three sent messages", || get_outbox_states(&stack) == ["sent"; 3]);
    let send_kinded_ack = |peer: &Peer, state: &str| {
        let ref_message_ids = vec![ids[2].expect_str().into()];
        let ack =
            Some(AckDetail { kind: "held".into(), state: Some(state.into()), reason: None, ref_message_ids });
        send_plaintext(
            &stack,
            peer,
            TestMessage { body: Body { ack, ..Body::new_typed("ack", "") }, ..TestMessage::new("") },
        )
    };
    send_kinded_ack(&attacker, "queued");
    send_plaintext(&stack, &attacker, TestMessage::with_type("ack", ""));
    let auto_ack = bob.encode_plaintext(&TestMessage::new("Message received. Composing response..."));
    (0..2).for_each(|_| stack.relay().send_envelope(auto_ack.clone()));
    flush_inbound(&stack);
    assert_eq!(get_outbox_states(&stack), ["acked", "sent", "sent"]);

    send_kinded_ack(&bob, "refused");
    wait_until("the refused state", || get_outbox_states(&stack) == ["acked", "sent", "refused"]);
}

#[test]
fn paced_gateway_drops_acks_before_delaying_messages() {
    let stack = Stack::start_new("relay.paced = true");
    stack.run_expecting_success(&["pause"]);
    let (alice, bob) = (stack.create_granted_peer("autonomous"), stack.create_unknown_peer());
    (0..100).for_each(|_| stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("hello"))));
    wait_until("the acks to be counted", || stack.run_json(&["status"])["relay"]["acks_dropped"] == 97);
    stack.run_expecting_success(&["send", &bob.fingerprint, "still goes"]);
    stack.relay().wait_for_messages(&bob, 1);
    assert_eq!(stack.relay().get_messages_for(&alice).len(), 3);
}

#[test]
fn pending_reply_is_not_sent_after_revoke() {
    let stack = Stack::start_new("session.launch.trusted = 'echo'");
    let alice = stack.create_granted_peer("trusted");
    stack.relay().set_rejection(Some("Rate limited"));
    stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("hello")));
    wait_until("the reply to be rate limited", || {
        stack.run_expecting_success(&["outbox"]).contains("Rate limited")
    });
    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    wait_until("the reply to fail", || get_outbox_states(&stack) == ["failed"]);

    // A reconnect makes every pending message due, and each peer's messages are sent in order. If the reply were
    // still pending, it would arrive before the operator's message.
    stack.relay().set_rejection(None);
    stack.relay().close_connection();
    wait_until("a second login", || stack.relay().get_login_count() == 2);
    stack.run_expecting_success(&["send", &alice.fingerprint, "from the operator"]);
    wait_until("the operator's message to be sent", || get_outbox_states(&stack) == ["failed", "sent"]);
    let received = stack.relay().get_messages_for(&alice).into_iter().filter(|message| !message.is_ack());
    assert_eq!(Vec::from_iter(received.flat_map(|message| message.body.text)), ["from the operator"]);
}
