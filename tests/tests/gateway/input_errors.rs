//! Errors name the command-line option and the root cause, and oversized input is rejected at the limit.

use std::fs::File;

use doorkeep_config::token::TokenRole;
use doorkeep_proto::ingress::v1::{SubmitRequest, submit_request::Input};
use doorkeep_tests::{Cli, Peer, RUNTIME, ServiceId, Stack, TestMessage, wait_until};
use tonic::{Code, Status};

#[test]
fn unbounded_input_is_rejected_at_size_limit() {
    let stack = Stack::start_new("");
    let peer = stack.create_unknown_peer();
    for arguments in [
        &["send", &peer.fingerprint, "-"][..],
        &["reply", "-"],
        &["peer", "send", "-"],
        &["invite", "accept", "-", "--level", "verified"],
        &["init", "--identity", "/dev/stdin"],
    ] {
        let output =
            stack.create_command("doorkeep").args(arguments).stdin(File::open("/dev/zero").unwrap()).output();
        let error = String::from_utf8(output.unwrap().stderr).unwrap();
        assert!(error.contains("exceeds the limit of 64 KiB"), "{arguments:?}: {error}");
    }
}

#[test]
fn errors_name_the_option_and_not_the_rpc_field() {
    let stack = Stack::start_new("");
    let (peer, oversized) = (stack.create_unknown_peer().fingerprint, "x".repeat(2000));
    for (arguments, expected) in [
        (&["send", &peer, "hi", "--thread", &oversized][..], "--thread"),
        (&["send", &peer, "hi", "--type", &oversized], "--type"),
        (&["invite", "create", "--level", "verified", "--for", "2d"], "--for"),
        (&["invite", "accept", "nonsense", "--level", "verified"], "CODE"),
        (&["trust", "grant", &peer, "--level", "verified", "--for", "200years"], "--for"),
        (&["trust", "grant", &peer, "--level", "verified", "--allow", "two words"], "--allow"),
        (&["mode", "off", "--reason", &oversized], "--reason"),
        (&["discover", "--capability", &oversized], "--capability"),
    ] {
        let error = stack.run_expecting_failure(arguments);
        assert!(error.starts_with(&format!("doorkeep: {expected}: ")), "{error}");
    }
}

#[test]
fn restore_names_the_cause_of_a_read_error() {
    let stack = Stack::new("");
    let error = stack.run_expecting_failure(&["restore", stack.get_path("").to_str().unwrap()]);
    assert!(error.contains("Is a directory"), "{error}");
}

fn get_submit_error(stack: &Stack, peer: &Peer) -> Option<Status> {
    let request =
        SubmitRequest { input: Some(Input::EnvelopeJson(peer.encode_plaintext(&TestMessage::new("hello")))) };
    RUNTIME.block_on(async {
        stack.create_clients(TokenRole::Operator).create_ingress_client().unwrap().submit(request).await.err()
    })
}

#[test]
fn submit_distinguishes_held_from_dropped() {
    let mut stack = Stack::new("ingress.max_waiting = 1");
    stack.start_separately();
    stack.run_expecting_success(&["pause"]);
    let alice = stack.create_granted_peer("trusted");
    let assert_dropped = |status: Status| {
        assert_eq!(status.code(), Code::ResourceExhausted);
        assert!(status.message().contains("dropped") && !status.message().contains("held"), "{status}");
    };
    assert!(get_submit_error(&stack, &alice).is_none());
    assert_dropped(get_submit_error(&stack, &alice).unwrap());

    stack.stop_service(ServiceId::TRUST);
    let held = get_submit_error(&stack, &alice).unwrap();
    assert!(held.code() == Code::Unavailable && held.message().contains("held"), "{held}");
    (1..10_000).for_each(|_| stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("hello"))));
    wait_until("10,000 held envelopes", || stack.get_status()["inbox"]["held"] == 10_000);
    assert_dropped(get_submit_error(&stack, &alice).unwrap());
}
