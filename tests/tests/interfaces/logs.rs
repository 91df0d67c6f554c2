//! Log output of the services.

use std::fs::File;

use doorkeep_tests::{Cli, Json, ServiceId, Stack, TestMessage, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::send_plaintext;

fn start_with_json_logs() -> Stack {
    let mut stack = Stack::new("");
    stack.set_env("DOORKEEP_LOG_FORMAT", "json");
    stack.start_separately();
    stack
}

fn parse_log_lines(stack: &Stack) -> Vec<Json> {
    stack.read_log().lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn log_lines_are_json_and_refusal_includes_trace_id() {
    let mut stack = start_with_json_logs();
    send_plaintext(&stack, &stack.create_granted_peer("trusted"), &TestMessage::new("hello"));
    stack.agent_log.wait_for_prompt("hello");
    let message = TestMessage::new("hi");
    let trace_id = send_plaintext(&stack, &stack.create_unknown_peer(), &message);
    [ServiceId::TRUST, ServiceId::SESSION, ServiceId::INGRESS]
        .into_iter()
        .for_each(|service| stack.stop_service(service));

    let refusals: Vec<_> =
        parse_log_lines(&stack).into_iter().filter(|line| line["message"] == "refused").collect();
    assert_eq!(refusals.len(), 1);
    assert_eq!(
        ["message_id", "reason", "trace_id"].map(|key| refusals[0][key].expect_str()),
        [&message.id, "insufficient_trust", &trace_id]
    );
}

#[test]
fn log_rate_limit_summarizes_unknown_peers_and_exempts_granted_peers() {
    let mut stack = start_with_json_logs();
    let (unknown_peer, alice) = (stack.create_unknown_peer(), stack.create_granted_peer("verified"));
    (0..1000)
        .for_each(|_| stack.relay().send_envelope(unknown_peer.encode_plaintext(&TestMessage::new("spam"))));
    stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::with_type("spawn", "too much to ask")));
    wait_until("all verdicts", || stack.get_counter("refused") == 1001);
    [ServiceId::INGRESS, ServiceId::TRUST].into_iter().for_each(|service| stack.stop_service(service));

    let lines = parse_log_lines(&stack);
    let count_lines = |sender: &str| {
        lines.iter().filter(|line| line.get("sender").is_some_and(|value| value == sender)).count() as u64
    };
    let suppressed_count: u64 = lines.iter().filter_map(|line| line.get("count")?.as_u64()).sum();
    assert!(count_lines(&unknown_peer.fingerprint) <= 400);
    assert_eq!(count_lines(&unknown_peer.fingerprint) + suppressed_count, 1000);
    assert_eq!(count_lines(&alice.fingerprint), 1);
}

#[test]
fn up_banner_is_not_written_to_log() {
    let mut stack = Stack::with_embedded_relay("");
    stack.set_env("DOORKEEP_LOG_FORMAT", "json");
    let [banner, log] = ["banner", "log"].map(|name| File::create(stack.get_path(name)).unwrap());
    let mut up = stack.create_command("doorkeep").arg("up").stdout(banner).stderr(log).spawn().unwrap();
    wait_until("the login", || {
        stack.read_log().contains("connected to the relay") || up.try_wait().unwrap().is_some()
    });
    kill_process(Pid::from_child(&up), Signal::TERM).unwrap();
    assert!(up.wait().unwrap().success());
    assert!(parse_log_lines(&stack).iter().any(|line| line["message"] == "connected to the relay"));
}

#[test]
fn unknown_log_format_fails_startup() {
    let mut stack = Stack::new("");
    stack.set_env("DOORKEEP_LOG_FORMAT", "xml");
    assert!(stack.start_all_expecting_failure().contains("DOORKEEP_LOG_FORMAT is `text` or `json`"));
}
