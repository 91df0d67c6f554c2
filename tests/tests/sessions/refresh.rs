//! An accepted refresh either succeeds or records the cause of its failure.

use std::{fs, thread};

use doorkeep_tests::{
    Cli, Json, OPERATOR_SESSION, ServiceId, SessionTestExt, Stack, assert_contains, is_process_alive, json,
};

#[test]
fn refresh_resumes_conversation_and_fresh_starts_new_one() {
    let stack = Stack::start_new("");
    let first = stack.start_operator_session();
    let refresh =
        stack.run_json(&["session", "refresh", OPERATOR_SESSION, "--wait", "--reason", "new tools"]);
    assert_eq!((refresh["state"].expect_str(), refresh["reason"].expect_str()), ("succeeded", "new tools"));
    assert_eq!(stack.agent_log.get_events("start")[1]["args"], json!(["--resume", first["args"][1]]));
    assert!(!is_process_alive(&first["pid"]));

    let response =
        stack.post_session_api("/sessions/refresh", &json!({"sessionName": OPERATOR_SESSION, "fresh": true}));
    let id = response.body["refreshId"].expect_str();
    let expected = json!({"ok": true, "message": "Refresh scheduled", "sessionName": OPERATOR_SESSION, "fresh": true, "refreshId": id});
    assert_eq!((response.status, &response.body), (202, &expected));
    assert_eq!(
        stack.get_session_api(&format!("/sessions/refreshes/{id}?wait=true")).body["state"],
        "succeeded"
    );
    let args = &stack.agent_log.get_events("start")[2]["args"];
    assert_eq!(*args, json!(["--session", stack.get_session(OPERATOR_SESSION)["resume_id"]]));
    assert_ne!(args[1], first["args"][1]);
}

#[test]
fn delivery_is_deferred_during_refresh_and_follow_up_is_sent_first_and_once() {
    let stack = Stack::start_new("");
    let (alice, session) = stack.start_peer_session();
    stack.create_file("fake_agent.block");
    stack.schedule_refresh(&[&session, "--follow-up-prompt", "carry on"]);
    let first = stack.send_message(&alice, "t", "meanwhile 1");
    stack.send_message(&alice, "t", "meanwhile 2");
    stack.agent_log.wait_for_event("blocked", 1);
    stack.wait_for_deferral(&first, "session-refreshing", "being refreshed");

    stack.remove_file("fake_agent.block");
    stack.agent_log.wait_for_prompt("meanwhile 2");
    let (prompts, restarted) =
        (stack.agent_log.get_events("submit"), stack.agent_log.wait_for_event("start", 2));
    assert_eq!(prompts.len(), 4);
    for (prompt, expected) in prompts[1..].iter().zip(["carry on", "meanwhile 1", "meanwhile 2"]) {
        assert_contains(prompt["text"].expect_str(), expected);
        assert_eq!(prompt["pid"], restarted["pid"]);
    }
}

#[test]
fn largest_follow_up_is_delivered_complete() {
    let stack = Stack::start_new("");
    stack.start_operator_session();
    let prompt = "x".repeat(500_000);
    let response = stack.post_session_api(
        "/sessions/refresh",
        &json!({"sessionName": OPERATOR_SESSION, "followUpPrompt": prompt}),
    );
    assert_eq!(stack.wait_for_refresh(response.body["refreshId"].expect_str())["state"], "succeeded");
    stack.agent_log.wait_for_prompt(&prompt);
}

#[test]
fn asynchronous_failure_records_cause_and_survives_restart() {
    let mut stack = Stack::start_new("");
    stack.start_operator_session();
    stack.create_file("fake_agent.fail");
    let output = stack.run_command(&["session", "refresh", OPERATOR_SESSION, "--wait", "--json"]);
    assert_eq!(output.status.code(), Some(1));
    let refresh: Json = serde_json::from_slice(&output.stdout).unwrap();

    stack.stop_service(ServiceId::SESSION);
    stack.start_all();
    let stderr = stack.run_expecting_failure(&["session", "outcome", refresh["refresh_id"].expect_str()]);
    assert_contains(&stderr, "failed: the program exited with status 7");
    assert_contains(&stderr, "cannot load the model");
    assert_eq!(stack.get_session(OPERATOR_SESSION)["status"], "failed");
}

#[test]
fn program_keeps_running_if_workspace_is_removed_after_refresh_is_accepted() {
    let stack = Stack::start_new("");
    let directory = stack.get_path("project");
    fs::create_dir(&directory).unwrap();
    let start =
        ["session", "start", "Jev", "--profile", "fake_agent", "--telegram-topic", "42", "--workspace"];
    // The refresh is queued behind the start, which is blocked until the directory is removed.
    stack.create_file("fake_agent.block");
    let id = thread::scope(|scope| {
        scope.spawn(|| stack.run_expecting_success(&[&start[..], &[directory.to_str().unwrap()]].concat()));
        stack.agent_log.wait_for_event("blocked", 1);
        let id = stack.schedule_refresh(&[OPERATOR_SESSION, "--force"]);
        fs::remove_dir(&directory).unwrap();
        stack.remove_file("fake_agent.block");
        id
    });
    assert_contains(
        &stack.run_expecting_failure(&["session", "outcome", &id, "--wait"]),
        "there is no directory",
    );
    assert!(is_process_alive(&stack.agent_log.get_events("start")[0]["pid"]));
}

#[test]
fn session_can_refresh_itself_during_its_turn_and_gets_response() {
    let stack = Stack::start_new("");
    let first = stack.start_operator_session();
    stack.type_line(
        OPERATOR_SESSION,
        "run shell doorkeep session refresh $DOORKEEP_SESSION --follow-up-prompt back",
    );
    let command_event = stack.agent_log.wait_for_event("command_finished", 1);
    assert_contains(command_event["stdout"].expect_str(), "Refresh scheduled");
    assert_eq!(command_event["pid"], first["pid"]);
    assert_ne!(stack.agent_log.wait_for_prompt("refreshed.\nback")["pid"], first["pid"]);
}

#[test]
fn session_token_refreshes_only_own_session_and_expires_with_run() {
    let stack = Stack::start_new("");
    let operator_agent = stack.start_operator_session();
    stack.start_topic_session("Other", "43");
    let token = operator_agent["env"]["DOORKEEP_SESSION_TOKEN"].expect_str();
    let send_request = |request: &str, name: &str| {
        stack.send_http_request(ServiceId::SESSION, request, token, &json!({"sessionName": name}).to_string())
    };
    assert_eq!(send_request("POST /sessions/refresh", "echo-other").status, 403);
    assert_eq!(send_request("POST /sessions/refresh", "echo-nobody").status, 403);
    assert_eq!(send_request("POST /sessions/restart-all", OPERATOR_SESSION).status, 403);
    assert_eq!(send_request("GET /sessions", OPERATOR_SESSION).status, 403);
    let other_refresh_id = stack.schedule_refresh(&["echo-other"]);
    assert_eq!(
        send_request(&format!("GET /sessions/refreshes/{other_refresh_id}"), OPERATOR_SESSION).status,
        403
    );

    stack.start_busy_turn(OPERATOR_SESSION);
    let own_response = send_request("POST /sessions/refresh", OPERATOR_SESSION);
    assert_eq!(stack.wait_for_refresh(own_response.body["refreshId"].expect_str())["state"], "succeeded");
    let stale = send_request("POST /sessions/refresh", OPERATOR_SESSION);
    assert_eq!(stale.status, 401);
    assert_contains(stale.body["error"].expect_str(), "session has ended");
    let stderr = String::from_utf8(stack.run_as_agent(&operator_agent, &["read"]).stderr).unwrap();
    assert!(stderr.contains("session has ended") && !stderr.contains("operator"), "{stderr}");
}

#[test]
fn refresh_completes_after_service_sigkill_before_or_during_restart() {
    let mut stack = Stack::start_new("");
    stack.start_operator_session();
    let token = stack.get_operator_token();
    let body = json!({"sessionName": OPERATOR_SESSION, "followUpPrompt": "after the first kill"}).to_string();
    let response = stack.send_http_request(ServiceId::SESSION, "POST /sessions/refresh", &token, &body);
    stack.kill_service(ServiceId::SESSION);
    stack.start_all();
    assert_eq!(stack.wait_for_refresh(response.body["refreshId"].expect_str())["state"], "succeeded");

    stack.create_file("fake_agent.block");
    let id =
        stack.schedule_refresh(&[OPERATOR_SESSION, "--force", "--follow-up-prompt", "after the second kill"]);
    stack.agent_log.wait_for_event("blocked", 1);
    stack.kill_service(ServiceId::SESSION);
    stack.start_all();
    stack.remove_file("fake_agent.block");
    assert_eq!(stack.wait_for_refresh(&id)["state"], "succeeded");
    stack.agent_log.wait_for_prompt("after the second kill");
    assert_eq!(
        (stack.agent_log.get_events("start").len(), stack.agent_log.get_events("submit").len()),
        (3, 2)
    );
}

#[test]
fn stop_and_revoke_each_cancel_refresh() {
    let stack = Stack::start_new("");
    stack.start_operator_session();
    let (alice, session) = stack.start_peer_session();
    stack.create_file("fake_agent.block");
    let cases = [
        (OPERATOR_SESSION, ["session", "stop", OPERATOR_SESSION]),
        (&session, ["trust", "revoke", &alice.fingerprint]),
    ];
    for (index, (name, command)) in cases.into_iter().enumerate() {
        let id = stack.schedule_refresh(&[name, "--follow-up-prompt", "never"]);
        let blocked = stack.agent_log.wait_for_event("blocked", index + 1);
        stack.run_expecting_success(&command);
        assert_contains(
            &stack.run_expecting_failure(&["session", "outcome", &id, "--wait"]),
            "was cancelled",
        );
        stack.wait_for_session_status(name, "stopped");
        assert!(!is_process_alive(&blocked["pid"]));
    }
    assert_eq!(stack.agent_log.get_events("start").len(), 2);
}

#[test]
fn respawner_receives_binding_and_its_failure_is_reported() {
    let stack = Stack::start_new(
        "session.respawners.slack = ['sh', '-c', 'env > ../respawned']
         session.respawners.telegram = ['sh', '-c', 'echo the bridge is down >&2; exit 3']",
    );
    stack.run_expecting_success(&[
        "session",
        "start",
        "Sam",
        "--profile",
        "fake_agent",
        "--slack-channel",
        "C1;$(id)",
    ]);
    let refresh = stack.run_json(&["session", "refresh", "echo-sam", "--wait"]);
    let environment = fs::read_to_string(stack.get_path("respawned")).unwrap();
    for (name, value) in [
        ("SESSION", "echo-sam"),
        ("SESSION_NAME", "Sam"),
        ("PLATFORM", "slack"),
        ("PLATFORM_ID", "C1;$(id)"),
        ("RESUME_ID", stack.get_session("echo-sam")["resume_id"].expect_str()),
        ("REFRESH_ID", refresh["refresh_id"].expect_str()),
        ("TMUX_SOCKET", stack.run_json(&["status"])["tmux_socket"].expect_str()),
    ] {
        assert!(environment.lines().any(|line| line == format!("DOORKEEP_{name}={value}")), "{name}");
    }

    stack.start_operator_session();
    let stderr = stack.run_expecting_failure(&[
        "session",
        "refresh",
        OPERATOR_SESSION,
        "--wait",
        "--follow-up-prompt",
        "still told",
    ]);
    assert_contains(&stderr, "the telegram respawner failed");
    assert_contains(&stderr, "the bridge is down");
    stack.agent_log.wait_for_prompt("still told");
}

#[test]
fn restart_all_reports_each_session_and_staggers_restarts() {
    let stack = Stack::start_new("");
    for (name, topic) in [("a", "1"), ("b", "2"), ("busy", "3"), ("spared", "4")] {
        stack.start_topic_session(name, topic);
    }
    stack.run_expecting_success(&["session", "start", "loose", "--profile", "fake_agent"]);
    stack.start_busy_turn("echo-busy");

    let requested_at = jiff::Timestamp::now().as_microsecond();
    let response = stack.post_session_api("/sessions/restart-all", &json!({"excludeSession": "echo-spared"}));
    assert_eq!((response.status, &response.body["scheduled"]), (202, &json!(["echo-a", "echo-b"])));
    assert_eq!((&response.body["count"], &response.body["skipped"]), (&json!(2), &json!(3)));
    let (accepted, refused) = response.body["results"].expect_array().split_at(2);
    let codes: Vec<_> = refused.iter().map(|result| result["code"].expect_str()).collect();
    assert_eq!(codes, ["session-busy", "excluded", "not_telegram_bound"]);
    for result in accepted {
        assert_eq!(stack.wait_for_refresh(result["refreshId"].expect_str())["state"], "succeeded");
    }
    let restarts = stack.agent_log.get_events("start").split_off(5);
    assert_eq!(restarts.len(), 2);
    let second = restarts.iter().find(|start| start["session"] == "echo-b").unwrap();
    assert!(second["at_micros"].as_i64().unwrap() - requested_at >= 990_000);

    let results = stack.run_json_list(&["session", "restart-all", "--force", "--exclude", "echo-a"]);
    assert_eq!(results[2]["tmux_session"], "echo-busy");
    assert_eq!(stack.wait_for_refresh(results[2]["refresh_id"].expect_str())["state"], "succeeded");
}
