//! Pairing by comparing words, and the delivery and erasure of credentials.

use std::fs;

use doorkeep_tests::{Cli, ServiceId, Stack, TestMessage, wait_until};
use doorkeep_threadline::Body;

use crate::support::{find_profile, flush_inbound, get_column, send_plaintext, send_sealed};

fn is_stored_on_disk(stack: &Stack, secret: &str) -> bool {
    let files = ["ingress", "trust", "session"]
        .into_iter()
        .flat_map(|directory| fs::read_dir(stack.home_directory().join(directory)).unwrap());
    let contents = files.flatten().filter_map(|file| fs::read(file.path()).ok());
    contents
        .into_iter()
        .any(|content| content.windows(secret.len()).any(|window| window == secret.as_bytes()))
}

#[test]
fn word_verification_enables_credentials_and_erases_them_after_delivery() {
    let stack = Stack::start_new("");
    let alice = stack.create_granted_peer("verified");
    let build_credential = || TestMessage::with_type("credential-share", "hunter2-hunter2");
    assert_eq!(send_sealed(&stack, &alice, build_credential()), "credential_not_verified");
    let marked = TestMessage {
        body: Body { is_marked_credential: true, ..Body::new_chat("hunter2") },
        ..build_credential()
    };
    assert_eq!(send_sealed(&stack, &alice, marked), "credential_not_verified");
    assert!(
        stack
            .run_expecting_failure(&["send", &alice.fingerprint, "x", "--type", "credential-share"])
            .contains("mutually verified")
    );

    let words =
        doorkeep_threadline::pairing::derive_words(alice.identity.public_key(), stack.load_public_key())
            .join(" ");
    assert_eq!(stack.run_expecting_success(&["pair", "words", &alice.fingerprint]).trim(), words);
    assert!(
        stack
            .run_expecting_failure(&["pair", "confirm", &alice.fingerprint, &"zoo ".repeat(12)])
            .contains("the words differ")
    );
    stack.run_expecting_success(&["pair", "confirm", &alice.fingerprint, &words]);
    assert_eq!(find_profile(&stack, &alice.fingerprint).unwrap()["source"], "mutual-verified");

    stack.run_expecting_success(&["pause"]);
    assert_eq!(send_plaintext(&stack, &alice, build_credential()), "plaintext_credential");
    assert_eq!(send_sealed(&stack, &alice, build_credential()), "admit");
    assert!(
        !stack.run_expecting_success(&["inbox", "--json"]).contains("hunter2")
            && is_stored_on_disk(&stack, "hunter2")
    );
    stack.run_expecting_success(&["resume"]);
    stack.agent_log.wait_for_prompt("hunter2-hunter2");
    wait_until("the delivery to be recorded", || {
        get_column(&stack.run_json_list(&["inbox"]), "state") == ["delivered"]
    });
    assert!(!is_stored_on_disk(&stack, "hunter2"));

    stack.run_expecting_success(&["send", &alice.fingerprint, "swordfish", "--type", "credential-share"]);
    flush_inbound(&stack);
    wait_until("the outbound credential", || {
        stack
            .relay()
            .get_messages_for(&alice)
            .iter()
            .any(|received| received.is_sealed && received.body.text.as_deref() == Some("swordfish"))
    });
    assert!(!is_stored_on_disk(&stack, "swordfish"));
}

#[test]
fn credential_delivered_by_notice_is_readable_once() {
    let stack = Stack::start_new("session.profiles.fake_agent.delivery = 'notice'");
    let alice = stack.create_granted_peer("trusted");
    stack.run_expecting_success(&["pair", "confirm", &alice.fingerprint, "--yes"]);
    send_sealed(&stack, &alice, TestMessage::with_type("credential-share", "hunter2-hunter2"));
    stack.agent_log.wait_for_prompt("doorkeep read");
    let variables = stack.agent_log.get_events("start")[0]["env"].take();
    let read_messages = || {
        let variables = variables.as_object().unwrap().iter().map(|(name, value)| (name, value.expect_str()));
        String::from_utf8(
            stack.create_command("doorkeep").args(["read", "--all"]).envs(variables).output().unwrap().stdout,
        )
        .unwrap()
    };
    assert!(read_messages().contains("hunter2"));
    assert!(read_messages().contains("erased") && !is_stored_on_disk(&stack, "hunter2"));
}

#[test]
fn credential_is_erased_after_a_concurrent_reader() {
    let stack = Stack::start_new("");
    let alice = stack.create_granted_peer("trusted");
    stack.run_expecting_success(&["pair", "confirm", &alice.fingerprint, "--yes"]);
    stack.run_expecting_success(&["pause"]);
    send_sealed(&stack, &alice, TestMessage::with_type("credential-share", "hunter2-hunter2"));
    // The same kind of read transaction as a backup's.
    let reader =
        rusqlite::Connection::open(stack.home_directory().join(ServiceId::INGRESS.get_database_path()))
            .unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM inbox").unwrap();
    stack.run_expecting_success(&["resume"]);
    wait_until("the delivery to be recorded", || {
        get_column(&stack.run_json_list(&["inbox"]), "state") == ["delivered"]
    });
    flush_inbound(&stack);
    reader.execute_batch("COMMIT").unwrap();
    wait_until("the erasure", || !is_stored_on_disk(&stack, "hunter2"));
}
