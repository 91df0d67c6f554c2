//! A peer's session is reconciled with changes to the peer's trust level.

use std::process::Stdio;

use doorkeep_tests::{
    Cli, Json, ServiceId, SessionTestExt, Stack, TestMessage, is_process_alive, json, signal_process,
    wait_until,
};
use rustix::process::Signal;

const TWO_PROFILES: &str = "
[session.launch]
verified = 'restricted'

[session.profiles.restricted]
command = [FAKE_AGENT, '--restricted', '{resume_id}']
ready = 'READY'
sandbox = 'none'
";

#[track_caller]
fn wait_for_agent_exit(stack: &Stack, agent: &Json) {
    stack.wait_for_session_status(agent["session"].expect_str(), "stopped");
    wait_until("the agent to exit", || !is_process_alive(&agent["pid"]));
}

#[test]
fn level_change_restarts_session_only_if_profile_changes_and_revoke_stops_it() {
    let stack = Stack::start_new(TWO_PROFILES);
    let (alice, session) = stack.start_peer_session();
    stack.start_peer_session();
    let [first, other_agent] = [1, 2].map(|count| stack.agent_log.wait_for_event("start", count));

    stack.run_expecting_success(&["trust", "grant", &alice.fingerprint, "--level", "autonomous"]);
    wait_until("the new level", || stack.get_session(&session)["level"] == "autonomous");
    assert!(is_process_alive(&first["pid"]));

    stack.run_expecting_success(&["trust", "grant", &alice.fingerprint, "--level", "verified"]);
    let restricted_agent = stack.agent_log.wait_for_event("start", 3);
    assert_eq!(restricted_agent["args"], json!(["--restricted", first["args"][1]]));
    assert!(restricted_agent["session"] == session && !is_process_alive(&first["pid"]));

    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    wait_for_agent_exit(&stack, &restricted_agent);
    assert!(is_process_alive(&other_agent["pid"]));
}

#[test]
fn revoke_withholds_message_deferred_for_busy_session() {
    let stack = Stack::start_new("");
    let (alice, session) = stack.start_peer_session();
    stack.start_busy_turn(&session);
    let message = stack.send_message(&alice, "t", "too late");
    stack.wait_for_deferral(&message, "session-busy", "busy");
    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    assert_eq!(stack.wait_for_message_state(&message, "withheld")["withhold_reason"], "trust-changed");
    assert_eq!(stack.wait_for_session_status(&session, "stopped")["detail_code"], "peer-not-admitted");
    assert!(stack.agent_log.find_prompts("too late").is_empty());
}

/// Suspends a process until it is dropped.
struct SuspendedProcess(Json);

impl Drop for SuspendedProcess {
    fn drop(&mut self) {
        signal_process(&self.0, Signal::CONT);
    }
}

#[test]
fn own_refresh_checks_do_not_queue_ahead_of_a_revoke() {
    let stack = Stack::start_new("");
    let (alice, session) = stack.start_peer_session();
    let agent = stack.agent_log.wait_for_event("start", 1);
    // A check that reached the session's actor would wait there for the screen.
    let tmux =
        SuspendedProcess(stack.run_tmux_expecting_success(&["display", "-p", "#{pid}"]).parse().unwrap());
    signal_process(&tmux.0, Signal::STOP);
    let spawn_check = |_| {
        let mut command = stack.create_agent_command(&agent);
        command.args(["session", "refresh", &session, "--check"]).stdout(Stdio::null()).spawn().unwrap()
    };
    let mut checks = Vec::from_iter((0..20).map(spawn_check));
    wait_until("every check to succeed", || {
        checks.iter_mut().all(|check| check.try_wait().unwrap().is_some_and(|status| status.success()))
    });
    drop(tmux);
    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    wait_for_agent_exit(&stack, &agent);
}

#[test]
fn grant_expiry_stops_session() {
    let stack = Stack::start_new("");
    let (alice, _) = stack.start_peer_session();
    stack.run_expecting_success(&["trust", "grant", &alice.fingerprint, "--level", "trusted", "--for", "1s"]);
    wait_for_agent_exit(&stack, &stack.agent_log.wait_for_event("start", 1));
}

#[test]
fn enforce_stops_sessions_admitted_only_by_mode() {
    let stack = Stack::start_new(TWO_PROFILES);
    stack.start_peer_session();
    stack.run_expecting_success(&["mode", "dry-run"]);
    stack.relay().send_envelope(stack.create_unknown_peer().encode_plaintext(&TestMessage::new("let me in")));
    stack.agent_log.wait_for_prompt("let me in");
    let [granted_agent, unknown_peer_agent] =
        [1, 2].map(|count| stack.agent_log.wait_for_event("start", count));
    assert_eq!(unknown_peer_agent["args"][0], "--restricted");

    stack.run_expecting_success(&["mode", "enforce"]);
    wait_for_agent_exit(&stack, &unknown_peer_agent);
    assert!(is_process_alive(&granted_agent["pid"]));
}

#[test]
fn revoke_during_ingress_outage_is_reconciled_on_restart() {
    let mut stack = Stack::new("");
    stack.start_separately();
    let (alice, _) = stack.start_peer_session();
    stack.kill_service(ServiceId::INGRESS);
    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    stack.start_service(ServiceId::INGRESS);
    wait_for_agent_exit(&stack, &stack.agent_log.wait_for_event("start", 1));
}
