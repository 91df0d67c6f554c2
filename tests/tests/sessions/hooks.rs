//! Agent hooks. The tests invoke the hooks on behalf of the fake agent, to control their timing.

use std::fs::{self, File};

use doorkeep_tests::{
    Cli, Json, OPERATOR_SESSION, ServiceId, SessionTestExt, Stack, TestMessage, assert_contains, json,
};

/// The empty `busy` pattern always matches, so the screen contents cannot override the hook state.
const TURN_HOOKS: &str = "[session.profiles.fake_agent]\nhooks = 'turns'\nbusy = ''\n";

fn run_hook(stack: &Stack, agent: &Json, event: &str, conversation: &str) {
    fs::write(stack.get_path("hook.json"), json!({"session_id": conversation}).to_string()).unwrap();
    let payload = File::open(stack.get_path("hook.json")).unwrap();
    let output = stack.create_agent_command(agent).args(["hook", event]).stdin(payload).output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
}

#[test]
fn notice_is_delivered_and_read_ack_sent_only_after_fetch() {
    let stack = Stack::start_new(&format!("{TURN_HOOKS}delivery = 'notice'"));
    let (alice, mut message) = (stack.create_granted_peer("trusted"), TestMessage::new("the plan"));
    message.body.accepts_status_acks = true;
    stack.relay().send_envelope(alice.encode_sealed(&message));
    stack.agent_log.wait_for_prompt("doorkeep read");
    let agent = stack.agent_log.wait_for_event("start", 1);
    stack.wait_for_deferral(&message.id, "prompt-unconfirmed", "has not confirmed");
    run_hook(&stack, &agent, "prompt", "c1");
    stack.wait_for_deferral(&message.id, "prompt-unconfirmed", "has not confirmed");
    assert_eq!(stack.relay().get_messages_for(&alice).len(), 1);

    assert_contains(&String::from_utf8_lossy(&stack.run_as_agent(&agent, &["read"]).stdout), "| the plan");
    stack.wait_for_message_state(&message.id, "delivered");
    let read = stack.relay().wait_for_messages(&alice, 2).remove(1);
    let detail = read.body.ack.unwrap();
    assert_eq!((read.is_sealed, &*detail.kind, detail.ref_message_ids), (true, "read", vec![message.id]));
    assert_eq!(stack.agent_log.find_prompts("[doorkeep]").len(), 1);
}

#[test]
fn unfetched_message_is_reported_and_deferred_to_next_run() {
    for final_event in ["failed", "done"] {
        let stack = Stack::start_new(&format!("{TURN_HOOKS}delivery = 'notice'"));
        let id = stack.send_message(&stack.create_granted_peer("trusted"), "t", "hello");
        let session = stack.agent_log.wait_for_prompt("doorkeep read")["session"].take();
        let agent = stack.agent_log.wait_for_event("start", 1);
        run_hook(&stack, &agent, "prompt", "c1");
        // Simulates a lost response: ingress returns the text, but the fetch is not recorded.
        assert!(
            stack
                .create_agent_command(&agent)
                .env_remove("DOORKEEP_REPORT")
                .arg("read")
                .output()
                .unwrap()
                .status
                .success()
        );
        run_hook(&stack, &agent, final_event, "c1");
        stack.wait_for_deferral(&id, "restart-backoff", "logged out");
        assert_contains(&stack.run_expecting_success(&["status"]), "logged out");

        stack.run_expecting_success(&["session", "stop", session.expect_str()]);
        stack.agent_log.wait_for_prompt("possible repeat");
        let read = stack.run_as_agent(&stack.agent_log.wait_for_event("start", 2), &["read"]);
        assert_contains(&String::from_utf8_lossy(&read.stdout), "| hello");
    }
}

#[test]
fn hook_state_survives_service_restart_and_refresh_resumes_reported_id() {
    let mut stack = Stack::start_new(TURN_HOOKS);
    let agent = stack.start_operator_session();
    stack.stop_service(ServiceId::SESSION);
    run_hook(&stack, &agent, "prompt", "moved-on");
    stack.start_all();
    for event in ["prompt", "dialog"] {
        run_hook(&stack, &agent, event, "moved-on");
        assert_contains(
            &stack.run_expecting_failure(&["session", "refresh", OPERATOR_SESSION, "--check"]),
            "session-busy",
        );
    }
    run_hook(&stack, &agent, "done", "moved-on");
    stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--wait"]);
    assert_eq!(stack.agent_log.wait_for_event("start", 2)["args"], json!(["--resume", "moved-on"]));
}

#[test]
fn reported_conversation_id_cannot_inject_option() {
    let stack = Stack::start_new(TURN_HOOKS);
    let agent = stack.start_operator_session();
    ["prompt", "done"].into_iter().for_each(|event| run_hook(&stack, &agent, event, "--dangerously-allow"));
    stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--wait"]);
    assert_eq!(stack.agent_log.wait_for_event("start", 2)["args"], json!(["--resume", agent["args"][1]]));
}

#[test]
fn refresh_fails_if_resume_starts_new_conversation() {
    let stack = Stack::start_new("session.profiles.fake_agent.hooks = 'all'");
    std::thread::scope(|scope| {
        scope.spawn(|| stack.start_operator_session());
        run_hook(&stack, &stack.agent_log.wait_for_event("start", 1), "start", "c1");
    });
    let agent = stack.agent_log.wait_for_event("start", 1);
    ["prompt", "done"].into_iter().for_each(|event| run_hook(&stack, &agent, event, "c1"));

    let refresh = stack.schedule_refresh(&[OPERATOR_SESSION]);
    run_hook(&stack, &stack.agent_log.wait_for_event("start", 2), "start", "another");
    let outcome = stack.wait_for_refresh(&refresh);
    assert_eq!(outcome["state"], "failed");
    assert_contains(outcome["cause"].expect_str(), "without its conversation");
}

#[test]
fn message_answered_after_its_first_page_is_withheld_and_not_retried() {
    let stack = Stack::start_new(&format!("{TURN_HOOKS}delivery = 'notice'"));
    let id =
        stack.send_message(&stack.create_granted_peer("trusted"), "t", &"read no further\n".repeat(3000));
    stack.agent_log.wait_for_prompt("doorkeep read");
    let agent = stack.agent_log.wait_for_event("start", 1);
    run_hook(&stack, &agent, "prompt", "c1");
    assert_contains(
        &String::from_utf8_lossy(&stack.run_as_agent(&agent, &["read"]).stdout),
        "[There is more",
    );
    assert!(stack.run_as_agent(&agent, &["reply", "ok"]).status.success());
    run_hook(&stack, &agent, "done", "c1");
    assert_contains(
        stack.wait_for_message_state(&id, "withheld")["detail"].expect_str(),
        "before the last page",
    );
}
