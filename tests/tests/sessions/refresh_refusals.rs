//! The seven refusal codes of a refresh, on every interface. Where possible, each is triggered while the
//! lower-priority conditions also hold, which verifies their precedence.

use std::{fs, os::unix::fs::symlink, sync::Barrier, thread};

use doorkeep_proto::session::v1::RefreshRequest;
use doorkeep_tests::{
    Cli, HttpResponse, Json, OPERATOR_SESSION, ServiceId, SessionTestExt, Stack, assert_contains, json,
};
use tonic::Code;
use tonic_types::StatusExt;

/// Asserts the refusal `code` over gRPC, the command line and HTTP, and returns the HTTP response.
#[track_caller]
fn assert_refused(stack: &Stack, name: &str, code: &str, http_status: u16, grpc_code: Code) -> HttpResponse {
    let force = code != "session-busy";
    for (check, force) in [(false, false), (true, false), (false, force)] {
        let request = RefreshRequest { tmux_session: name.into(), check, force, ..Default::default() };
        let status = stack.refresh_over_grpc(request).unwrap_err();
        assert_eq!((status.code(), &*status.get_details_error_info().unwrap().reason), (grpc_code, code));
    }
    assert_contains(&stack.run_expecting_failure(&["session", "refresh", name, "--check"]), code);
    let output = stack.run_command(&["session", "refresh", name, "--json"]);
    let printed: Json = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), printed["code"].expect_str()), (Some(1), code));

    let response = stack.post_session_api("/sessions/refresh", &json!({"sessionName": name, "force": force}));
    assert_eq!((response.status, response.body["code"].expect_str()), (http_status, code));
    assert_eq!(response.headers.contains_key("retry-after"), http_status == 429);
    response
}

#[test]
fn missing_binding_takes_precedence_over_other_refusals() {
    let stack = Stack::start_new("");
    stack.run_expecting_success(&["session", "start", "Loose", "--profile", "fake_agent"]);
    stack.start_busy_turn("echo-loose");
    for name in ["echo-loose", "echo-nobody"] {
        let response = assert_refused(&stack, name, "not_telegram_bound", 409, Code::FailedPrecondition);
        assert!(!response.body["error"].expect_str().contains("display name"));
    }
}

#[test]
fn display_name_gets_hint_and_is_not_resolved() {
    let stack = Stack::start_new("");
    stack.start_operator_session();
    let response = assert_refused(&stack, "Jev", "not_telegram_bound", 409, Code::FailedPrecondition);
    assert_contains(response.body["error"].expect_str(), "\"echo-jev\"");
    assert_contains(&stack.run_expecting_failure(&["session", "refresh", "Jev"]), "\"echo-jev\"");
    stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--check"]);

    stack.run_expecting_success(&["session", "stop", OPERATOR_SESSION]);
    assert!(!stack.run_expecting_failure(&["session", "refresh", "Jev"]).contains(OPERATOR_SESSION));
    stack.start_topic_session(OPERATOR_SESSION, "43");
    let response =
        assert_refused(&stack, OPERATOR_SESSION, "session_not_found", 409, Code::FailedPrecondition);
    assert_contains(response.body["error"].expect_str(), "\"echo-echo-jev\"");
    assert_eq!(stack.agent_log.get_events("start").len(), 2);
}

#[test]
fn missing_slack_respawner_takes_precedence_over_stopped_session() {
    let stack = Stack::start_new("");
    stack.run_expecting_success(&[
        "session",
        "start",
        "Jev",
        "--profile",
        "fake_agent",
        "--slack-channel",
        "C1",
    ]);
    assert_refused(&stack, OPERATOR_SESSION, "slack_respawner_unwired", 409, Code::FailedPrecondition);
    stack.run_expecting_success(&["session", "stop", OPERATOR_SESSION]);
    assert_refused(&stack, OPERATOR_SESSION, "slack_respawner_unwired", 409, Code::FailedPrecondition);
}

#[test]
fn refresh_limit_is_five_and_excludes_refusals_and_checks() {
    let mut stack = Stack::start_new("");
    stack.start_operator_session();
    stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--check"]);
    stack.start_busy_turn(OPERATOR_SESSION);
    let busy = assert_refused(&stack, OPERATOR_SESSION, "session-busy", 409, Code::FailedPrecondition);
    assert_eq!(busy.body["turnInFlight"], true);
    for _ in 0..4 {
        stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--force", "--check"]);
        stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--force", "--wait"]);
    }

    stack.create_file("fake_agent.block");
    let fifth = stack.schedule_refresh(&[OPERATOR_SESSION]);
    assert_refused(&stack, OPERATOR_SESSION, "refresh_in_progress", 409, Code::Aborted);
    stack.remove_file("fake_agent.block");
    assert_eq!(stack.wait_for_refresh(&fifth)["state"], "succeeded");

    stack.start_busy_turn(OPERATOR_SESSION);
    stack.kill_service(ServiceId::SESSION);
    stack.start_all();
    let limited = assert_refused(&stack, OPERATOR_SESSION, "rate_limited", 429, Code::ResourceExhausted);
    let retry_after = limited.headers["retry-after"].to_str();
    assert!((400..=600).contains(&retry_after.unwrap().parse().unwrap()));
    assert_eq!(stack.agent_log.get_events("start").len(), 6);

    stack.start_topic_session("Other", "43");
    stack.run_expecting_success(&["session", "refresh", "echo-other", "--check"]);
    stack.run_expecting_success(&["session", "stop", OPERATOR_SESSION]);
    assert_refused(&stack, OPERATOR_SESSION, "session_not_found", 409, Code::FailedPrecondition);
}

#[test]
fn refresh_that_cannot_start_is_refused_with_cause() {
    let mut stack = Stack::new(
        r#"session.respawners.telegram = ['./bridge']
           session.profiles.mine = { command = ['./agent', FAKE_AGENT], workspace = 'project', sandbox = 'none' }"#,
    );
    let required_paths = [("agent", "/usr/bin/env"), ("bridge", "/usr/bin/env"), ("project", "..")];
    for (name, target) in required_paths {
        symlink(target, stack.home_directory().join(name)).unwrap();
    }
    stack.start_all();
    stack.run_expecting_success(&["session", "start", "Jev", "--profile", "mine", "--telegram-topic", "42"]);
    let assert_cannot_start = |stack: &Stack, cause: &str| {
        let response = assert_refused(stack, OPERATOR_SESSION, "cannot_start", 409, Code::FailedPrecondition);
        assert_contains(response.body["error"].expect_str(), cause);
    };
    for (name, target) in required_paths {
        fs::remove_file(stack.home_directory().join(name)).unwrap();
        assert_cannot_start(&stack, &format!("/{name}"));
        symlink(target, stack.home_directory().join(name)).unwrap();
        stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--force", "--check"]);
    }

    stack.stop_service(ServiceId::SESSION);
    stack.write_settings("");
    stack.start_all();
    assert_cannot_start(&stack, "there is no profile \"mine\"");
    assert_eq!(stack.run_json_list(&["session", "restart-all", "--force"])[0]["code"], "cannot_start");
    assert_eq!(
        (
            stack.get_session(OPERATOR_SESSION)["status"].expect_str(),
            stack.agent_log.get_events("start").len()
        ),
        ("running", 1)
    );
}

#[test]
fn unknown_activity_counts_as_busy() {
    let stack =
        Stack::start_new("session.profiles.no_patterns = { command = [FAKE_AGENT], sandbox = 'none' }");
    stack.run_expecting_success(&[
        "session",
        "start",
        "Jev",
        "--profile",
        "no_patterns",
        "--telegram-topic",
        "42",
    ]);
    let response = assert_refused(&stack, OPERATOR_SESSION, "session-busy", 409, Code::FailedPrecondition);
    assert_eq!(response.body["turnInFlight"], false);
    stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--force", "--wait"]);
}

#[test]
fn exactly_one_of_eight_concurrent_refreshes_is_accepted() {
    let stack = Stack::start_new("");
    stack.start_operator_session();
    stack.create_file("fake_agent.block");
    let (token, barrier) = (stack.get_operator_token(), Barrier::new(8));
    let request_refresh = |caller: usize| {
        let body = json!({"sessionName": OPERATOR_SESSION, "followUpPrompt": format!("caller {caller}")});
        barrier.wait();
        (
            caller,
            stack.send_http_request(ServiceId::SESSION, "POST /sessions/refresh", &token, &body.to_string()),
        )
    };
    let responses = thread::scope(|scope| {
        [0, 1, 2, 3, 4, 5, 6, 7]
            .map(|caller| scope.spawn(move || request_refresh(caller)))
            .map(|item| item.join().unwrap())
    });
    let (accepted, refused): (Vec<_>, Vec<_>) =
        responses.iter().partition(|(_, response)| response.status == 202);
    assert!(refused.iter().all(|(_, response)| response.body["code"] == "refresh_in_progress"));
    let [(accepted_caller, response)] = accepted[..] else { panic!("{} were accepted", accepted.len()) };

    stack.remove_file("fake_agent.block");
    assert_eq!(stack.wait_for_refresh(response.body["refreshId"].expect_str())["state"], "succeeded");
    stack.agent_log.wait_for_prompt(&format!("caller {accepted_caller}"));
    assert_eq!(
        (stack.agent_log.get_events("start").len(), stack.agent_log.get_events("submit").len()),
        (2, 1)
    );
}
