//! Suspended services, an unresponsive relay and a displaced login.

use std::{thread, time::Duration};

use doorkeep_config::Home;
use doorkeep_tests::{Cli, RUNTIME, ServiceId, Stack, TestMessage, wait_until, wait_with_timeout};
use doorkeep_threadline::client::{self, Client, LoginMetadata};
use rustix::process::Signal;

use crate::support::{send_and_wait_for_ack, wait_for_inbox_count};

#[test]
#[ignore = "a trial"]
fn calls_time_out_and_delivery_waits_while_trust_and_session_are_suspended() {
    let mut stack = Stack::new("");
    stack.start_separately();
    let (alice, bob) = (stack.create_granted_peer("trusted"), stack.create_granted_peer("trusted"));
    send_and_wait_for_ack(&stack, &alice, &TestMessage::new("first"));
    stack.agent_log.wait_for_prompt("first");
    stack.signal_service(ServiceId::SESSION, Signal::STOP);
    send_and_wait_for_ack(&stack, &alice, &TestMessage::new("second"));
    wait_until("the inbox to report the timeout", || {
        stack.run_expecting_success(&["inbox"]).contains("the session service does not answer")
    });

    stack.signal_service(ServiceId::TRUST, Signal::STOP);
    stack.relay().send_envelope(alice.encode_sealed(&TestMessage::new("third")));
    stack.relay().send_envelope(bob.encode_plaintext(&TestMessage::new("from bob")));
    let backup = stack.get_path("backup.tar");
    let commands = [
        &["status"][..],
        &["trust", "list"],
        &["watch"],
        &["session", "list"],
        &["send", &bob.fingerprint, "hello"],
        &["backup", backup.to_str().unwrap()],
    ];
    let stack = &stack;
    thread::scope(|scope| {
        let calls = commands.map(|args| scope.spawn(move || stack.run_expecting_failure(args)));
        calls.into_iter().for_each(|call| assert!(call.join().unwrap().contains("does not answer")));
    });
    wait_for_inbox_count(stack, "held", 2);
    assert_eq!(
        (stack.relay().get_messages_for(&alice).len(), stack.relay().get_messages_for(&bob).len()),
        (2, 0)
    );
    assert!(!backup.exists());

    stack.signal_service(ServiceId::SESSION, Signal::CONT);
    stack.signal_service(ServiceId::TRUST, Signal::CONT);
    for text in ["second", "third", "from bob"] {
        stack.agent_log.wait_for_prompt(text);
    }
    assert_eq!(stack.agent_log.get_events("submit").len(), 4);
}

#[test]
#[ignore = "a trial"]
fn half_open_relay_connection_is_detected_and_messages_are_resent() {
    let mut stack = Stack::with_embedded_relay("");
    stack.start_separately();
    stack.signal_service(ServiceId::RELAY, Signal::STOP);
    stack.run_expecting_success(&["send", &stack.create_unknown_peer().fingerprint, "into the void"]);
    wait_with_timeout(Duration::from_mins(1), "the relay timeout", || {
        stack.get_status()["relay"]["state"] == "reconnecting"
    });
    assert!(stack.read_log().contains("read timeout: the relay did not answer a ping"));
    stack.kill_service(ServiceId::RELAY);
    stack.start_service(ServiceId::RELAY);
    wait_until("the message to be resent", || stack.run_json_list(&["outbox"])[0]["state"] == "queued");
}

#[test]
#[ignore = "a trial"]
fn displaced_gateway_reports_state_and_does_not_reconnect() {
    let mut stack = Stack::with_embedded_relay("");
    stack.start_all();
    let identity = Home::new(&stack.home_directory()).unwrap().load_identity().unwrap();
    let url = format!("ws://{}/v1/connect", stack.get_address(ServiceId::RELAY));
    let mut other = Client(
        RUNTIME
            .block_on(client::log_in(&url, &identity, LoginMetadata::new_unlisted("other"), None))
            .unwrap(),
    );
    wait_until("the displaced state", || stack.get_status()["relay"]["state"] == "displaced");
    assert!(stack.run_expecting_success(&["status"]).contains("from somewhere else"));

    // A gateway that reconnected would displace the other client well within this timeout.
    let next = RUNTIME
        .block_on(async { tokio::time::timeout(Duration::from_secs(3), other.receive_envelope()).await });
    assert!(next.is_err(), "{next:?}");
}
