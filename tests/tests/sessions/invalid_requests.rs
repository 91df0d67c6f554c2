//! Requests that are rejected before any process starts.

use std::{fs, os::unix::fs::PermissionsExt};

use doorkeep_config::{Home, token::TokenRole};
use doorkeep_proto::session::v1::{RefreshRequest, RestartAllRequest};
use doorkeep_tests::{
    Cli, OPERATOR_SESSION, RUNTIME, ServiceId, SessionTestExt, Stack, assert_contains, json,
    run_without_dac_override,
};
use tonic::Code;

#[test]
fn invalid_http_request_names_invalid_field() {
    let stack = Stack::start_new("");
    stack.start_operator_session();
    for (path, body, field) in [
        ("refresh", json!({}), "sessionName"),
        ("refresh", json!({"sessionName": 7}), "sessionName"),
        ("refresh", json!({"sessionName": "=echo-jev:"}), "sessionName"),
        ("refresh", json!({"sessionName": "a".repeat(201)}), "sessionName"),
        ("refresh", json!({"sessionName": OPERATOR_SESSION, "fresh": "yes"}), "fresh"),
        ("refresh", json!({"sessionName": OPERATOR_SESSION, "force": 1}), "force"),
        ("refresh", json!({"sessionName": OPERATOR_SESSION, "reason": "é".repeat(1001)}), "reason"),
        (
            "refresh",
            json!({"sessionName": OPERATOR_SESSION, "followUpPrompt": "x".repeat(500_001)}),
            "followUpPrompt",
        ),
        ("refresh", json!([OPERATOR_SESSION]), "body"),
        ("restart-all", json!({"excludeSession": "a b"}), "excludeSession"),
        ("restart-all", json!({"excludeSession": "echo-unknown"}), "excludeSession"),
        ("restart-all", json!({"followUpPrompt": "x".repeat(500_001)}), "followUpPrompt"),
        ("restart-all", json!({"reason": []}), "reason"),
    ] {
        let response = stack.post_session_api(&format!("/sessions/{path}"), &body);
        assert_eq!(
            (response.status, response.body["error"].expect_str().split(':').next()),
            (400, Some(field))
        );
    }
    assert_eq!(
        stack
            .send_http_request(ServiceId::SESSION, "POST /sessions/refresh", &stack.get_operator_token(), "{")
            .status,
        400
    );
    let response = stack.get_session_api("/sessions/refreshes/x?wait=soon");
    assert_eq!(response.status, 400);
    assert_contains(response.body["error"].expect_str(), "wait");
    let response = stack.get_session_api("/sessions?status=zz");
    assert_eq!(response.status, 400);
    assert_contains(response.body["error"].expect_str(), "killed");

    let body = json!({"sessionName": OPERATOR_SESSION}).to_string();
    for request in ["POST /sessions/refresh", "POST /sessions/restart-all", "GET /sessions"] {
        for token in ["", "dko_0123456789abcdef", "dks_0123456789abcdef"] {
            assert_eq!(stack.send_http_request(ServiceId::SESSION, request, token, &body).status, 401);
        }
    }
    for path in ["/", "/sessions/nothing", "/sessions/refreshes/unknown"] {
        assert_eq!(stack.get_session_api(path).status, 404, "{path}");
    }
    stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--check"]);
}

#[test]
fn grpc_refresh_requires_session_name() {
    let status = Stack::start_new("").refresh_over_grpc(RefreshRequest::default()).unwrap_err();
    assert_eq!(status.code(), Code::InvalidArgument);
}

#[test]
fn grpc_errors_name_the_proto_field() {
    let stack = Stack::start_new("");
    let clients = stack.create_clients(TokenRole::Operator);
    for (request, field) in [
        (
            RestartAllRequest { exclude_session: "echo-unknown".into(), ..Default::default() },
            "exclude_session",
        ),
        (
            RestartAllRequest { follow_up_prompt: "x".repeat(500_001), ..Default::default() },
            "follow_up_prompt",
        ),
    ] {
        let status = RUNTIME
            .block_on(async { clients.create_session_client().unwrap().restart_all(request).await })
            .unwrap_err();
        assert_eq!((status.code(), status.message().split(':').next()), (Code::InvalidArgument, Some(field)));
    }
}

#[test]
fn io_error_names_root_cause() {
    run_without_dac_override(|| {
        let stack = Stack::start_new(
            "[session.profiles]
             plain = { command = ['../file'], sandbox = 'none' }
             closed = { command = ['../closed/agent'], sandbox = 'none' }
             login = { command = [FAKE_AGENT], login = ['../closed/key'], sandbox = 'none' }",
        );
        stack.create_file("file");
        fs::create_dir(stack.get_path("closed")).unwrap();
        fs::set_permissions(stack.get_path("closed"), PermissionsExt::from_mode(0o600)).unwrap();
        for (profile, workspace, expected) in [
            ("plain", "", "is not an executable file"),
            ("closed", "", "closed/agent: Permission denied"),
            ("login", "", "closed/key: Permission denied"),
            ("fake_agent", "file", "Not a directory"),
            ("fake_agent", "closed", "Permission denied"),
            ("fake_agent", &"x".repeat(300), "File name too long"),
        ] {
            let workspace = stack.get_path(workspace).display().to_string();
            assert_contains(
                &stack.run_expecting_failure(&[
                    "session",
                    "start",
                    "Jev",
                    "--profile",
                    profile,
                    "--workspace",
                    &workspace,
                ]),
                expected,
            );
        }
    });
}

#[test]
fn restart_all_rejects_unknown_excluded_session() {
    let stack = Stack::start_new("");
    stack.start_operator_session();
    let response = stack.post_session_api("/sessions/restart-all", &json!({"excludeSession": "echo-jef"}));
    assert_eq!(response.status, 400);
    assert_contains(response.body["error"].expect_str(), "no session has the tmux name \"echo-jef\"");
    assert_contains(
        &stack.run_expecting_failure(&["session", "restart-all", "--exclude", "Jev"]),
        "tmux name is \"echo-jev\"",
    );
    assert_contains(
        &stack.run_expecting_failure(&["session", "restart-all", "--exclude", "Jev"]),
        "doorkeep: --exclude: ",
    );
    stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--check"]);
    assert_eq!(stack.agent_log.get_events("start").len(), 1);

    stack.start_topic_session("Sam", "43");
    stack.run_expecting_success(&["session", "stop", "Sam"]);
    let response = stack.post_session_api("/sessions/restart-all", &json!({"excludeSession": "echo-sam"}));
    assert_eq!(response.body["scheduled"], json!([OPERATOR_SESSION]));
}

#[test]
fn invalid_start_is_rejected_without_side_effects() {
    let stack = Stack::start_new(
        "[session.profiles]
         missing = { command = ['no-such-agent'], sandbox = 'none' }
         missing_workspace = { command = [FAKE_AGENT], workspace = 'no-such-directory', sandbox = 'none' }",
    );
    stack.start_operator_session();
    for (args, cause) in [
        (&["New", "--profile", "nonesuch"][..], "there is no profile \"nonesuch\""),
        (&["New", "--profile", "missing"], "cannot find the program \"no-such-agent\""),
        (&["New", "--profile", "missing_workspace"], "there is no directory"),
        (
            &["New", "--profile", "fake_agent", "--workspace", "no-such-directory"],
            "workspace: there is no directory",
        ),
        (&["New", "--profile", "fake_agent", "--telegram-topic", "42"], "is bound to echo-jev"),
        (&["New", "--profile", "fake_agent", "--slack-channel", "a b"], "an id is 1 to 128"),
        (&["New"], "profile: a new session needs one"),
        (&["JEV", "--profile", "fake_agent"], "the name is taken"),
        (&["...", "--profile", "fake_agent"], "a letter or a digit"),
        (&["a\x1b[2J", "--profile", "fake_agent"], "no control characters"),
    ] {
        assert_contains(&stack.run_expecting_failure(&[&["session", "start"], args].concat()), cause);
    }
    assert_eq!(
        (stack.run_json_list(&["session", "list"]).len(), stack.agent_log.get_events("start").len()),
        (1, 1)
    );
    assert_contains(&stack.run_expecting_failure(&["session", "stop", "echo-j"]), "there is no session");
    assert_contains(&stack.run_expecting_failure(&["session", "attach", "echo-j"]), "there is no session");
    assert_contains(
        &stack.run_expecting_failure(&["session", "attach", OPERATOR_SESSION]),
        "needs a terminal",
    );
}

#[test]
fn attach_without_operator_token_resolves_only_tmux_names() {
    let stack = Stack::start_new("");
    stack.start_operator_session();
    std::fs::remove_dir_all(Home::new(&stack.home_directory()).unwrap().operator_directory()).unwrap();
    assert_contains(
        &stack.run_expecting_failure(&["session", "attach", "echo-j"]),
        "there is no tmux session \"echo-j\"",
    );
    assert_contains(
        &stack.run_expecting_failure(&["session", "attach", OPERATOR_SESSION]),
        "needs a terminal",
    );
}

#[test]
fn delivery_is_deferred_when_sandbox_is_unavailable() {
    let mut stack = Stack::new("session.profiles.fake_agent.sandbox = 'bubblewrap'");
    // Simulates a container that forbids user namespaces.
    let bwrap = stack.get_path("bwrap");
    std::fs::write(&bwrap, "#!/bin/sh\nexit 1").unwrap();
    std::fs::set_permissions(&bwrap, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    stack.env.push((
        "PATH".into(),
        format!("{}:{}", stack.get_path("").display(), std::env::var("PATH").unwrap()),
    ));
    stack.start_all();
    stack.wait_for_deferral(
        &stack.send_message(&stack.create_granted_peer("trusted"), "t", "hello"),
        "invalid-profile",
        "sandbox = \"none\"",
    );
    assert!(stack.agent_log.get_events("start").is_empty());
}
