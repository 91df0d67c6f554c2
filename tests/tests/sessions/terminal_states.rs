//! Program, user and tmux states in which an unguarded paste would be lost, duplicated or misinterpreted.

use doorkeep_tests::{
    Cli, ServiceId, SessionTestExt, Stack, assert_contains, format_pane_target, is_process_alive,
    signal_process, wait_until,
};
use rustix::process::Signal;

#[test]
fn delivery_is_deferred_while_program_is_busy_or_shows_dialog() {
    let stack = Stack::start_new(r"session.profiles.fake_agent.dialog = '^Proceed\?'");
    let (alice, session) = stack.start_peer_session();
    for (directive, screen, reason, cause) in
        [("work", "WORKING", "session-busy", "busy"), ("ask", "Proceed?", "dialog-open", "dialog")]
    {
        stack.type_line(&session, &format!("{directive} until {}", stack.get_path(directive).display()));
        stack.wait_for_screen_text(&session, screen);
        let message = stack.send_message(&alice, "t", &format!("after the {cause}"));
        stack.wait_for_deferral(&message, reason, cause);
        stack.create_file(directive);
        stack.wait_for_message_state(&message, "delivered");
        let prompt = stack.agent_log.wait_for_prompt(&format!("after the {cause}"));
        assert!(!prompt["text"].expect_str().contains("possible repeat"));
    }
}

#[test]
fn program_counts_as_busy_during_settle_period() {
    let stack = Stack::start_new("session.profiles.fake_agent.settle = '1h'");
    let (alice, session) = stack.start_peer_session();
    stack.wait_for_deferral(&stack.send_message(&alice, "t", "immediately after"), "session-busy", "busy");
    assert_contains(&stack.run_expecting_failure(&["session", "refresh", &session]), "has a turn in flight");
    assert_eq!(stack.agent_log.get_events("submit").len(), 1);
}

#[test]
fn delivery_is_deferred_while_user_input_is_unsubmitted() {
    let stack = Stack::start_new("");
    let (alice, session) = stack.start_peer_session();
    stack.run_tmux_expecting_success(&["send-keys", "-t", &format_pane_target(&session), "-l", "half"]);
    stack.agent_log.wait_for_event("key", 4);
    stack.wait_for_deferral(&stack.send_message(&alice, "t", "excuse me"), "input-pending", "partly typed");
    stack.type_line(&session, " and whole");
    assert!(stack.agent_log.wait_for_prompt("excuse me")["text"].expect_str().starts_with("[doorkeep]"));
    assert_eq!(stack.agent_log.get_events("submit")[1]["text"], "half and whole");
}

#[test]
fn dialog_keypress_does_not_count_as_unsubmitted_input() {
    let stack = Stack::start_new(r"session.profiles.fake_agent.dialog = '^Proceed\?'");
    let (alice, session) = stack.start_peer_session();
    stack.type_line(&session, "run shell echo 'Proceed?' > /dev/tty; head -c 1");
    stack.wait_for_screen_text(&session, "Proceed?");
    stack.run_tmux_expecting_success(&["send-keys", "-t", &format_pane_target(&session), "y"]);
    assert_eq!(stack.agent_log.wait_for_event("command_finished", 1)["stdout"], "y");
    stack.deliver_message(&alice, "t", "after the answer");

    stack.run_tmux_expecting_success(&["send-keys", "-t", &format_pane_target(&session), "y"]);
    stack
        .agent_log
        .wait_for_event("key", stack.agent_log.get_events("submit")[1]["text"].expect_str().len() + 1);
    stack.wait_for_deferral(&stack.send_message(&alice, "t", "excuse me"), "input-pending", "partly typed");
}

#[test]
fn delivery_is_unaffected_by_copy_mode_split_and_synchronized_panes() {
    let stack = Stack::start_new("");
    let (alice, session) = stack.start_peer_session();
    let (target, sibling_log) = (format_pane_target(&session), stack.get_path("sibling"));
    let agent_pane = stack.run_tmux_expecting_success(&["display", "-p", "-t", &target, "#{pane_id}"]);
    stack.run_tmux_expecting_success(&["copy-mode", "-t", &target]);
    stack.run_tmux_expecting_success(&[
        "split-window",
        "-b",
        "-t",
        &target,
        "tee",
        sibling_log.to_str().unwrap(),
    ]);
    stack.run_tmux_expecting_success(&["set-option", "-w", "-t", &target, "synchronize-panes", "on"]);

    stack.deliver_message(&alice, "t", "two\nlines");
    assert_eq!((stack.agent_log.get_events("submit").len(), stack.agent_log.get_events("key").len()), (2, 0));
    assert_eq!(
        stack.run_tmux_expecting_success(&["display", "-p", "-t", agent_pane.trim(), "#{pane_in_mode}"]),
        "1\n"
    );
    stack.type_line(&session, "only this");
    let read_sibling_log = || std::fs::read_to_string(&sibling_log).unwrap_or_default();
    wait_until("the sibling's line", || read_sibling_log().contains("only this"));
    assert_eq!(read_sibling_log(), "only this\n");
}

#[test]
fn delivery_recovers_from_dead_pane_supervisor_and_tmux_server() {
    let stack = Stack::start_new("");
    let (alice, session) = stack.start_peer_session();
    let other_agent = stack.start_operator_session();
    let query_pane = |format: &str| {
        stack.run_tmux_expecting_success(&["display", "-p", "-t", &format_pane_target(&session), format])
    };
    stack.run_tmux_expecting_success(&["set-option", "-g", "remain-on-exit", "on"]);
    signal_process(&stack.agent_log.wait_for_event("start", 1)["pid"], Signal::KILL);
    wait_until("a dead pane", || query_pane("#{pane_dead}") == "1\n");
    stack.deliver_message(&alice, "t", "after the program");

    signal_process(&query_pane("#{pane_pid}").parse().unwrap(), Signal::KILL);
    stack.wait_for_session_status(&session, "stopped");
    stack.deliver_message(&alice, "t", "after the supervisor");
    assert!(is_process_alive(&other_agent["pid"]));

    stack.run_tmux_expecting_success(&["kill-server"]);
    stack.wait_for_session_status(&session, "stopped");
    stack.deliver_message(&alice, "t", "after the server");
    assert_eq!(stack.agent_log.get_events("submit").len(), 4);
}

#[test]
fn stop_removes_dead_pane() {
    let stack = Stack::start_new("");
    let (_, session) = stack.start_peer_session();
    stack.run_tmux_expecting_success(&["set-option", "-g", "remain-on-exit", "on"]);
    signal_process(&stack.agent_log.wait_for_event("start", 1)["pid"], Signal::KILL);
    stack.wait_for_session_status(&session, "failed");
    stack.run_expecting_success(&["session", "stop", &session]);
    assert_eq!(stack.run_tmux_expecting_success(&["list-sessions"]), "");
}

#[test]
fn paste_into_stalled_reader_completes_once_despite_service_sigkill() {
    let mut stack = Stack::start_new("");
    let (alice, _) = stack.start_peer_session();
    let agent = stack.agent_log.wait_for_event("start", 1);
    signal_process(&agent["pid"], Signal::STOP);
    let long_text = "word ".repeat(12_000);
    let message = stack.send_message(&alice, "t", &long_text);
    stack.wait_for_deferral(&message, "session-busy", "busy");

    stack.kill_service(ServiceId::SESSION);
    signal_process(&agent["pid"], Signal::CONT);
    stack.agent_log.wait_for_prompt(&long_text);
    stack.start_all();
    stack.wait_for_message_state(&message, "delivered");
    stack.deliver_message(&alice, "t", "the end");
    assert_eq!((stack.agent_log.get_events("submit").len(), stack.agent_log.get_events("key").len()), (3, 0));
}

#[test]
fn paste_lost_with_its_reader_is_redelivered_and_labelled() {
    let stack = Stack::start_new("");
    let (alice, _) = stack.start_peer_session();
    let agent = stack.agent_log.wait_for_event("start", 1);
    signal_process(&agent["pid"], Signal::STOP);
    stack.wait_for_deferral(&stack.send_message(&alice, "t", "did you get this?"), "session-busy", "busy");
    signal_process(&agent["pid"], Signal::KILL);
    assert_contains(
        stack.agent_log.wait_for_prompt("did you get this?")["text"].expect_str(),
        "possible repeat",
    );
}
