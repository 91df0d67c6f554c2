//! `backup` and `restore`.

use std::{fs, os::unix::fs::PermissionsExt};

use doorkeep_tests::{Cli, ServiceId, Stack, TestMessage, wait_until};

use crate::support::{RAISED_LIMITS, send_and_wait_for_ack, wait_for_inbox_count};

/// Removes the home and its sessions, restores `archive` and starts the stack.
fn restore_home(stack: &mut Stack, archive: &str) {
    stack.kill_service(ServiceId::INGRESS);
    stack.run_tmux(&["kill-server"]);
    fs::rename(stack.home_directory(), stack.get_path("lost")).unwrap();
    stack.run_expecting_success(&["restore", archive]);
    stack.start_all();
}

#[test]
fn backup_under_traffic_restores_acknowledged_messages_without_duplicates() {
    let mut stack = Stack::start_new(RAISED_LIMITS);
    let (alice, archive) = (stack.create_granted_peer("trusted"), stack.get_path("backup.tar"));
    let (archive, messages) = (
        archive.to_str().unwrap(),
        Vec::from_iter((0..8).map(|n| TestMessage::new(&format!("number {n}.")))),
    );
    messages.iter().for_each(|message| stack.relay().send_envelope(alice.encode_plaintext(message)));
    stack.agent_log.wait_for_prompt("number 1.");
    stack.relay().wait_for_messages(&alice, messages.len());
    let (id, token, prompt_count_before) =
        (stack.run_json(&["id"]), stack.get_operator_token(), stack.agent_log.get_events("submit").len());
    stack.run_expecting_success(&["backup", archive]);
    assert_eq!(fs::metadata(archive).unwrap().permissions().mode() & 0o077, 0);
    assert!(stack.run_expecting_failure(&["backup", archive]).contains("already exists"));
    stack.agent_log.wait_for_prompt("number 7.");
    wait_for_inbox_count(&stack, "waiting", 0);

    restore_home(&mut stack, archive);
    stack.run_expecting_success(&["resume"]);
    assert!(stack.run_json(&["id"]) == id && stack.get_operator_token() != token);
    send_and_wait_for_ack(&stack, &alice, &messages[0]);
    send_and_wait_for_ack(&stack, &alice, &TestMessage::new("after"));
    stack.agent_log.wait_for_prompt("after");
    let inbox = stack.run_json_list(&["inbox"]);
    assert!(messages.iter().zip(&inbox).all(|(message, row)| row["message_id"] == *message.id));
    assert_eq!(inbox.len(), messages.len() + 1);
    // Only messages delivered after the backup are redelivered, in order and in the same conversation.
    let prompts = stack.agent_log.get_events("submit");
    let redelivered = Vec::from_iter(
        prompts[messages.len()..].iter().map(|item| item["text"].expect_str().lines().nth(1).unwrap()),
    );
    let first_redelivered = inbox.len() - redelivered.len();
    assert_eq!(
        redelivered,
        Vec::from_iter(inbox[first_redelivered..].iter().map(|row| row["text"].expect_str()))
    );
    assert!(
        first_redelivered >= prompt_count_before
            || prompts[messages.len()]["text"].expect_str().contains("possible repeat")
    );
    assert_eq!(stack.agent_log.get_events("start").pop().unwrap()["args"][0], "--resume");
}

#[test]
fn restore_includes_relay_queue_and_rejects_used_home_and_truncated_archive() {
    let mut stack = Stack::with_embedded_relay("");
    stack.start_all();
    stack.run_expecting_success(&["send", &stack.create_unknown_peer().fingerprint, "for later"]);
    wait_until("the relay to queue it", || stack.run_json_list(&["outbox"])[0]["state"] == "queued");
    let (archive_bytes, archive, other) =
        (stack.run_command(&["backup", "-"]).stdout, stack.get_path("backup.tar"), stack.get_path("other"));
    let (archive, other) = (archive.to_str().unwrap(), other.to_str().unwrap());
    for length in [0, 1024, archive_bytes.len() / 2, archive_bytes.len() - 2048] {
        fs::write(archive, &archive_bytes[..length]).unwrap();
        assert!(
            stack.run_expecting_failure(&["--home", other, "restore", archive]).contains("truncated"),
            "{length}"
        );
    }
    let mut corrupt = archive_bytes.clone();
    corrupt[archive_bytes.windows(9).position(|window| window == b"for later").unwrap()] ^= 1;
    fs::write(archive, corrupt).unwrap();
    assert!(stack.run_expecting_failure(&["--home", other, "restore", archive]).contains("damaged"));
    let mut command = stack.create_command("doorkeep");
    assert!(
        !command
            .args(["backup", "-"])
            .stdout(std::io::pipe().map(|(_, end)| end).unwrap())
            .status()
            .unwrap()
            .success()
    );
    fs::write(archive, archive_bytes).unwrap();
    assert!(stack.run_expecting_failure(&["restore", archive]).contains("already running"));
    stack.run_expecting_success(&["--home", other, "init"]);
    assert!(stack.run_expecting_failure(&["--home", other, "restore", archive]).contains("another identity"));

    restore_home(&mut stack, archive);
    stack.stop_service(ServiceId::RELAY);
    assert!(stack.run_expecting_failure(&["restore", archive]).contains("already contains data"));
    let queue = rusqlite::Connection::open(stack.home_directory().join(ServiceId::RELAY.get_database_path()))
        .unwrap();
    assert_eq!(queue.query_row("SELECT count(*) FROM queue", [], |row| row.get(0)), Ok(1));
}

#[test]
fn restored_home_sends_nothing_to_revoked_peer_until_resume() {
    let mut stack = Stack::start_new("session.launch.trusted = 'echo'");
    let (alice, archive) = (stack.create_granted_peer("trusted"), stack.get_path("backup.tar"));
    let archive = archive.to_str().unwrap();
    stack.run_expecting_success(&["invite", "create", "--level", "autonomous"]);
    stack.relay().set_rejection(Some("Offline queue full"));
    stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::with_type("text", "before the backup")));
    wait_until("a pending reply", || stack.run_expecting_success(&["outbox"]).contains("queue full"));
    stack.run_expecting_success(&["backup", archive]);
    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    wait_until("the reply to fail", || stack.run_json_list(&["outbox"])[0]["state"] == "failed");
    stack.relay().set_rejection(None);

    restore_home(&mut stack, archive);
    stack.stop_service(ServiceId::INGRESS);
    stack.start_all();
    let status = stack.get_status();
    assert!(status["inbox"]["paused"] == true && status["inbox"]["restored"] == true, "{status}");
    assert_eq!(status["relay"]["listed"], true);
    assert!(stack.run_expecting_success(&["status"]).contains("doorkeep trust list"));
    assert_eq!(stack.run_json_list(&["invite", "list"])[0]["state"], "revoked");
    // The outbox sends in FIFO order, so the reply would have been sent before this message.
    let bob = stack.create_unknown_peer();
    stack.run_expecting_success(&["send", &bob.fingerprint, "hello"]);
    stack.relay().wait_for_messages(&bob, 1);
    send_and_wait_for_ack(&stack, &alice, &TestMessage::new("after the restore"));
    assert!(stack.relay().get_messages_for(&alice).iter().all(|received| received.is_ack()));

    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    stack.run_expecting_success(&["invite", "create", "--level", "verified"]);
    stack.run_expecting_success(&["resume"]);
    wait_until("the message to be withheld", || stack.run_json_list(&["inbox"])[1]["state"] == "withheld");
    wait_until("the reply to fail", || stack.run_json_list(&["outbox"])[0]["state"] == "failed");
    stack.stop_service(ServiceId::INGRESS);
    stack.start_all();
    assert_eq!(stack.get_status()["inbox"]["paused"], false);
    assert_eq!(stack.run_json_list(&["invite", "list"])[1]["state"], "open");
}
