//! Session and turn limits. A message over a limit is deferred with a visible cause and delivered later.

use doorkeep_tests::{
    Cli, ServiceId, SessionTestExt, Stack, assert_contains, is_process_alive, json, wait_until,
};

#[test]
fn delivery_is_deferred_at_session_limit_until_idle_session_is_evicted() {
    let stack = Stack::start_new("session.max_sessions = 1");
    let operator_agent = stack.start_operator_session();
    let (_, session) = stack.start_peer_session();
    stack.start_busy_turn(&session);
    let message = stack.send_message(&stack.create_granted_peer("trusted"), "t", "my turn");
    stack.wait_for_deferral(&message, "session-limit", "max_sessions = 1");
    assert_eq!(stack.agent_log.get_events("start").len(), 2);

    stack.create_file("done");
    stack.agent_log.wait_for_prompt("my turn");
    let evicted = stack.wait_for_session_status(&session, "stopped");
    assert_contains(evicted["detail"].expect_str(), "was evicted");
    assert_eq!(evicted["detail_code"], "evicted");
    assert!(is_process_alive(&operator_agent["pid"]));
}

#[test]
fn idle_session_is_stopped_and_resumed_by_next_message() {
    let stack = Stack::start_new("session.idle_after = '1s'");
    let (operator_agent, alice) = (stack.start_operator_session(), stack.create_granted_peer("trusted"));
    let busy_agent =
        stack.deliver_message(&alice, "long", &format!("work until {}", stack.get_path("done").display()));
    let session = stack.deliver_message(&alice, "short", "hello")["session"].clone();
    let stopped = stack.wait_for_session_status(session.expect_str(), "stopped");
    assert!(is_process_alive(&busy_agent["pid"]) && is_process_alive(&operator_agent["pid"]));

    assert_eq!(stack.deliver_message(&alice, "short", "wake up")["session"], session);
    assert_eq!(
        stack.agent_log.get_events("start").pop().unwrap()["args"],
        json!(["--resume", stopped["resume_id"]])
    );
}

#[test]
fn thread_turn_limit_defers_messages_across_restart() {
    let mut stack = Stack::start_new("session.turns_per_thread_per_hour = 2");
    let alice = stack.create_granted_peer("trusted");
    let ids = [1, 2, 3, 4].map(|turn| stack.send_message(&alice, "t", &format!("turn {turn}")));
    stack.wait_for_deferral(&ids[2], "thread-turn-limit", "turns_per_thread_per_hour");
    stack.deliver_message(&alice, "other", "another thread");

    stack.stop_service(ServiceId::SESSION);
    stack.write_settings("session.turns_per_thread_per_hour = 3");
    stack.start_all();
    stack.wait_for_deferral(&ids[3], "thread-turn-limit", "turns_per_thread_per_hour");
    stack.agent_log.wait_for_prompt("turn 3");
    assert_eq!(
        [1, 2, 3, 4].map(|turn| stack.agent_log.find_prompts(&format!("turn {turn}")).len()),
        [1, 1, 1, 0]
    );
}

#[test]
fn concurrent_threads_do_not_exceed_hourly_turn_limit() {
    let stack = Stack::start_new("session.turns_per_hour = 5");
    let peers = [(); 4].map(|()| stack.start_peer_session().0);
    stack.run_expecting_success(&["pause"]);
    for peer in &peers {
        stack.wait_for_message_state(&stack.send_message(peer, "t", "the last turn"), "waiting");
    }
    stack.run_expecting_success(&["resume"]);

    let count_entries = |key: &str, part: &str| {
        stack.run_json_list(&["inbox"]).iter().filter(|entry| entry[key].expect_str().contains(part)).count()
    };
    wait_until("a delivery attempt for every message", || {
        count_entries("state", "delivered") + count_entries("detail", "turns_per_hour") == 8
    });
    assert_eq!(count_entries("state", "delivered"), 5);
}

#[test]
fn one_peer_cannot_consume_all_turns() {
    let stack = Stack::start_new("session.turns_per_hour = 4");
    let peer = stack.create_granted_peer("trusted");
    let ids = [(); 4].map(|()| stack.send_message(&peer, "t", "more"));
    stack.wait_for_deferral(&ids[3], "sender-turn-limit", "its share");
    stack.start_peer_session();
}
