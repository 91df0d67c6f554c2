//! The HTTP routes that instar's hooks depend on.

use std::{fs, process::Command};

use doorkeep_tests::{Cli, OPERATOR_SESSION, ServiceId, SessionTestExt, Stack, find_binary, json};

#[test]
fn health_needs_no_token() {
    let response = Stack::start_new("").send_http_request(ServiceId::SESSION, "GET /health", "", "");
    assert_eq!((response.status, response.body), (200, json!({"status": "ok"})));
}

#[test]
fn session_list_includes_conversation_id_from_startup() {
    let stack = Stack::start_new("session.profiles.fake_agent.hooks = 'turns'");
    let agent = stack.start_operator_session();
    let assert_id = |expected: &str| {
        let row = stack.get_session_api("/sessions").body[0].take();
        assert_eq!([row["claudeSessionId"].expect_str(), row["resumeUuid"].expect_str()], [expected; 2]);
    };
    assert_id(agent["args"][1].expect_str());
    for (event, id) in [("start", "chosen-by-agent"), ("prompt", "chosen-by-agent"), ("start", "after-clear")]
    {
        fs::write(stack.get_path("hook.json"), json!({"session_id": id}).to_string()).unwrap();
        let payload = fs::File::open(stack.get_path("hook.json")).unwrap();
        assert!(
            stack
                .create_agent_command(&agent)
                .args(["hook", event])
                .stdin(payload)
                .status()
                .unwrap()
                .success()
        );
        assert_id(id);
    }
}

#[test]
fn session_not_found_error_includes_working_restart_command() {
    let stack = Stack::start_new("");
    let (alice, peer_session) = stack.start_peer_session();
    stack.start_topic_session("Jev $", "42");
    for (index, session) in [&*peer_session, OPERATOR_SESSION].into_iter().enumerate() {
        let before = stack.run_json(&["session", "stop", session]);
        let response = stack.post_session_api("/sessions/refresh", &json!({"sessionName": session}));
        assert_eq!((response.status, response.body["code"].expect_str()), (409, "session_not_found"));
        let command = response.body["error"].expect_str().split('`').nth(1).unwrap();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).env("PATH", find_binary("doorkeep").parent().unwrap());
        assert!(
            shell.env("DOORKEEP_HOME", stack.home_directory()).output().unwrap().status.success(),
            "{command}"
        );

        let after = stack.wait_for_session_status(session, "running");
        for field in ["name", "platform_id", "profile", "level", "workspace"] {
            assert_eq!(after[field], before[field]);
        }
        assert_eq!(
            stack.agent_log.wait_for_event("start", index + 3)["args"],
            json!(["--resume", before["resume_id"]])
        );
        stack.run_expecting_failure(&["session", "start", session]);
    }
    assert_eq!(
        stack.deliver_message(&alice, "t", "again")["pid"],
        stack.agent_log.wait_for_event("start", 3)["pid"]
    );
}
