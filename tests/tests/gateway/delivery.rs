//! Delivery: an acknowledged message is durable and reaches its session in order.

use std::{collections::HashSet, time::Duration};

use doorkeep_tests::{Cli, ServiceId, Stack, TestMessage, json, wait_until, wait_with_timeout};
use rustix::process::Signal;

use crate::support::{flush_inbound, get_column, send_plaintext};

const RAISED_LIMITS: &str =
    "trust.levels.trusted = { messages_per_hour = 100000, messages_per_day = 100000 }";

fn get_delivered_texts(stack: &Stack) -> Vec<String> {
    let prompts = get_column(&stack.agent_log.get_events("submit"), "text");
    prompts.iter().map(|prompt| prompt.lines().nth(1).unwrap().into()).collect()
}

#[test]
fn acknowledged_messages_survive_sigkill() {
    let mut stack = Stack::start_new(RAISED_LIMITS);
    stack.run_expecting_success(&["pause"]);
    let alice = stack.create_granted_peer("trusted");
    (0..3000).for_each(|number| {
        stack.relay().send_envelope(
            alice.encode_plaintext(&TestMessage::new("hello").with_thread(&number.to_string())),
        )
    });
    stack.relay().wait_for_messages(&alice, 1);
    stack.kill_service(ServiceId::INGRESS);
    stack.start_all();

    let stored = get_column(&stack.run_json_list(&["inbox"]), "thread_id");
    let missing: Vec<_> = stack
        .relay()
        .get_messages_for(&alice)
        .into_iter()
        .filter(|ack| !stored.contains(&ack.thread))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn no_ack_is_sent_until_commit_succeeds() {
    let stack = Stack::start_new("");
    let alice = stack.create_granted_peer("trusted");
    let lock_holder = rusqlite::Connection::open(stack.home_directory().join("ingress/ingress.db")).unwrap();
    lock_holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("hello")));
    wait_until("the commit to fail", || stack.read_log().contains("the database failed"));
    assert!(stack.relay().get_messages_for(&alice).is_empty());
    drop(lock_holder);
    stack.relay().wait_for_messages(&alice, 1);
    stack.agent_log.wait_for_prompt("hello");
}

#[test]
fn pause_survives_restart_and_revoke_withholds_queued_messages() {
    let mut stack = Stack::start_new("");
    let (alice, bob) = (stack.create_granted_peer("trusted"), stack.create_granted_peer("trusted"));
    stack.run_expecting_success(&["pause"]);
    stack.relay().send_envelope(bob.encode_plaintext(&TestMessage::new("from bob")));
    let texts: Vec<_> = (0..8).map(|number| format!("number {number}")).collect();
    texts
        .iter()
        .for_each(|text| stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new(text))));
    stack.relay().wait_for_messages(&alice, 8);
    stack.stop_service(ServiceId::INGRESS);
    stack.start_all();
    flush_inbound(&stack);
    assert_eq!(stack.run_json(&["status"])["inbox"]["waiting"], 9);
    assert_eq!(stack.run_json(&["session", "list"]), json!([]));

    stack.run_expecting_success(&["trust", "revoke", &bob.fingerprint]);
    stack.run_expecting_success(&["resume"]);
    wait_until("the inbox to empty", || stack.run_json(&["status"])["inbox"]["waiting"] == 0);
    stack.agent_log.wait_for_prompt("number 7");
    assert_eq!(get_delivered_texts(&stack), texts);
    assert_eq!(get_column(&stack.run_json_list(&["inbox"]), "state")[..2], ["withheld", "delivered"]);
    assert_eq!(get_column(&stack.run_json_list(&["inbox", "--limit", "1"]), "text"), ["number 7"]);
}

#[test]
fn envelopes_are_held_without_ack_during_trust_outage_and_evaluated_later() {
    let mut stack = Stack::new("");
    stack.start_separately();
    let (alice, unknown_peer) = (stack.create_granted_peer("trusted"), stack.create_unknown_peer());
    stack.stop_service(ServiceId::TRUST);
    stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("one")));
    stack.relay().send_envelope(unknown_peer.encode_plaintext(&TestMessage::new("me too")));
    stack.relay().send_envelope(alice.encode_sealed(&TestMessage::new("two")));
    let get_inbox_counts = |stack: &Stack| stack.get_status()["inbox"].take();
    wait_until("all three to be held", || get_inbox_counts(&stack)["held"] == 3);
    assert_eq!(get_inbox_counts(&stack)["admitted"], 0);
    assert!(stack.relay().get_messages_for(&alice).is_empty());

    stack.kill_service(ServiceId::INGRESS);
    stack.start_service(ServiceId::INGRESS);
    stack.start_service(ServiceId::TRUST);
    stack.agent_log.wait_for_prompt("\ntwo\n");
    assert_eq!(get_delivered_texts(&stack), ["one", "two"]);
    assert_eq!((stack.get_counter("refused"), get_inbox_counts(&stack)["held"].take()), (1, json!(0)));
}

#[test]
fn message_reevaluated_after_trust_timeout_is_charged_once() {
    let mut stack = Stack::new("trust.levels.verified.messages_per_hour = 2");
    stack.start_separately();
    let (alice, message) = (stack.create_granted_peer("verified"), TestMessage::new("frozen"));
    stack.signal_service(ServiceId::TRUST, Signal::STOP);
    stack.relay().send_envelope(alice.encode_plaintext(&message));
    wait_until("the envelope to be held", || stack.read_log().contains("envelopes are held"));
    stack.signal_service(ServiceId::TRUST, Signal::CONT);
    stack.agent_log.wait_for_prompt("frozen");
    assert_eq!(stack.get_counter("evaluated"), 1);
    assert_eq!(send_plaintext(&stack, &alice, TestMessage::new("second")), "admit");
    assert_eq!(send_plaintext(&stack, &alice, TestMessage::new("third")), "rate_limited_hourly");
}

#[test]
fn inbox_reports_session_service_outage_and_delivery_resumes() {
    let mut stack = Stack::new("");
    stack.start_separately();
    let alice = stack.create_granted_peer("trusted");
    stack.stop_service(ServiceId::SESSION);
    stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("deferred")));
    wait_until("the cause to be reported", || {
        stack.run_expecting_success(&["inbox"]).contains("the session service is not running")
    });
    stack.start_service(ServiceId::SESSION);
    stack.agent_log.wait_for_prompt("deferred");
}

#[test]
fn full_inbox_drops_message_without_ack() {
    let stack = Stack::start_new("ingress.max_waiting = 1");
    stack.run_expecting_success(&["pause"]);
    let alice = stack.create_granted_peer("trusted");
    for text in ["kept", "dropped"] {
        stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new(text)));
    }
    flush_inbound(&stack);
    assert_eq!(
        (
            stack.relay().get_messages_for(&alice).len(),
            stack.run_json(&["status"])["inbox"]["dropped"].take()
        ),
        (1, json!(1))
    );
}

#[test]
fn thread_backlog_above_session_limit_is_delivered_by_reusing_capacity() {
    const THREAD_COUNT: usize = 2000;
    const MAX_SESSIONS: usize = 4;
    // Each delivery starts a session, so delivering on all threads would take minutes. This count exceeds both
    // `MAX_SESSIONS` and the 16 threads per peer that ingress attempts concurrently.
    const DELIVERED_COUNT: usize = 40;
    const TIMEOUT: Duration = Duration::from_mins(2);
    let stack = Stack::start_new(&format!("{RAISED_LIMITS}\nsession.max_sessions = {MAX_SESSIONS}"));
    let alice = stack.create_granted_peer("trusted");
    let texts = Vec::from_iter((0..THREAD_COUNT).map(|index| format!("thread {index}")));
    for text in &texts {
        stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new(text).with_thread(text)));
    }
    wait_until("all messages to be stored", || stack.get_status()["inbox"]["admitted"] == THREAD_COUNT);
    wait_with_timeout(TIMEOUT, "a delivery on each of the oldest threads", || {
        let sessions = stack.run_json_list(&["session", "list"]);
        assert!(sessions.iter().filter(|session| session["status"] == "running").count() <= MAX_SESSIONS);
        let delivered = get_delivered_texts(&stack);
        texts[..DELIVERED_COUNT].iter().all(|text| delivered.contains(text))
    });

    // After a revoke, an attempt withholds its message without starting a session. The inbox therefore drains
    // only if every remaining thread is scheduled.
    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    wait_with_timeout(TIMEOUT, "the inbox to drain", || stack.get_status()["inbox"]["waiting"] == 0);
    let states = get_column(&stack.run_json_list(&["inbox"]), "state");
    assert_eq!(states.len(), THREAD_COUNT);
    assert!(states.iter().all(|state| state == "delivered" || state == "withheld"), "{states:?}");
    let delivered = get_delivered_texts(&stack);
    assert_eq!(HashSet::<_>::from_iter(&delivered).len(), delivered.len(), "duplicate prompt: {delivered:?}");
}
