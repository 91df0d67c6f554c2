//! A graceful shutdown loses no message and sends all pending acks.

use std::{
    collections::HashSet,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
};

use doorkeep_tests::{Cli, Peer, ServiceId, Stack, TestMessage, find_binary, wait_for_value, wait_until};
use pty_process::blocking;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::get_column;

const UNLIMITED: &str = "trust.levels.trusted = { messages_per_hour = 9999999, messages_per_day = 9999999 }";

fn get_acked_ids(stack: &Stack, peer: &Peer) -> HashSet<String> {
    stack.relay().get_messages_for(peer).into_iter().flat_map(|ack| ack.body.in_reply_to).collect()
}

fn count_rows(stack: &Stack, table: &str) -> usize {
    let db = rusqlite::Connection::open(stack.home_directory().join(ServiceId::INGRESS.get_database_path()))
        .unwrap();
    db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, u32>(0)).unwrap() as usize
}

/// Calls `stop` while a peer keeps sending, and restarts the stack.
fn assert_stop_under_traffic_is_clean(stack: &mut Stack, stop: impl FnOnce(&mut Stack)) {
    stack.run_expecting_success(&["pause"]);
    let (alice, sender, is_done) =
        (stack.create_granted_peer("trusted"), stack.relay().get_sender(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in (0..20_000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                sender(alice.encode_plaintext(&TestMessage::new("hello")));
            }
        });
        wait_until("traffic", || stack.get_status()["inbox"]["admitted"].as_u64() > Some(100));
        stop(stack);
        is_done.store(true, Ordering::Relaxed);
    });
    let stored_count = count_rows(stack, "inbox");
    wait_until("an ack for each stored message", || get_acked_ids(stack, &alice).len() == stored_count);

    let written_count = stack.relay().get_written_count();
    stack.start_all();
    wait_until("each written message to be acknowledged", || {
        get_acked_ids(stack, &alice).len() == written_count
    });
    assert_eq!(get_column(&stack.run_json_list(&["inbox"]), "message_id").len(), written_count);
}

#[test]
fn sigterm_under_traffic_acknowledges_all_stored_messages() {
    assert_stop_under_traffic_is_clean(&mut Stack::start_new(UNLIMITED), |stack| {
        stack.stop_service(ServiceId::INGRESS)
    });
}

#[test]
fn terminal_hangup_shuts_down_gracefully() {
    let mut stack = Stack::new(UNLIMITED);
    let (terminal, device) = blocking::open().unwrap();
    let command =
        blocking::Command::new("env").arg("--default-signal=HUP").arg(find_binary("doorkeep")).arg("up");
    // At `debug` level the process logs during shutdown, after its terminal has closed.
    let mut up =
        command.env("DOORKEEP_HOME", stack.home_directory()).env("RUST_LOG", "debug").spawn(device).unwrap();
    stack.wait_until_connected();
    assert_stop_under_traffic_is_clean(&mut stack, |_| {
        drop(terminal);
        assert!(wait_for_value("the exit", || up.try_wait().unwrap()).success());
    });
}

#[test]
fn sighup_stays_ignored_under_nohup() {
    let mut stack = Stack::new("");
    let mut command = Command::new("nohup");
    command.arg(find_binary("doorkeep")).arg("up").env("DOORKEEP_HOME", stack.home_directory());
    let mut up = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    stack.wait_until_connected();
    let ignored_mask = procfs::process::Process::new(up.id() as i32).unwrap().status().unwrap().sigign;
    kill_process(Pid::from_child(&up), Signal::TERM).unwrap();
    assert!(up.wait().unwrap().success());
    assert_eq!(ignored_mask & 1, 1);
}

#[test]
fn stop_sends_deferred_acks() {
    let mut stack = Stack::start_new("relay.paced = true");
    let (alice, message) = (stack.create_granted_peer("trusted"), TestMessage::new("hello"));
    stack.relay().send_envelope(alice.encode_plaintext(&message));
    stack.agent_log.wait_for_prompt("hello");
    stack.stop_service(ServiceId::INGRESS);
    wait_until("the ack", || get_acked_ids(&stack, &alice).contains(&message.id));
}
