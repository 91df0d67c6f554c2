//! Failures carry a stable code beside their message.

use doorkeep_tests::{Cli, Json, ServiceId, Stack};

#[track_caller]
fn get_failure_code(stack: &Stack, command: &str) -> Json {
    let args = Vec::from_iter(["--json"].into_iter().chain(command.split(' ')));
    let stderr = stack.run_expecting_failure(&args);
    let mut failure: Json = stderr.lines().last().unwrap().parse().unwrap();
    assert!(!failure["message"].expect_str().is_empty());
    failure["code"].take()
}

#[test]
fn json_failure_has_the_code_of_the_service_or_of_the_command() {
    let mut stack = Stack::new("");
    assert_eq!(get_failure_code(&stack, "inbox"), "service_not_running");
    stack.start_all();
    for (command, expected) in [
        ("why nothing", "message_not_found"),
        ("trust revoke Nobody", "label_not_found"),
        ("pair words a11ce000000000000000000000000000", "key_not_pinned"),
        ("session stop nobody", "unknown_session"),
        ("session outcome nothing", "refresh_not_found"),
        ("session refresh nobody", "not_telegram_bound"),
        ("trust grant --level verified --file /nonexistent", "invalid_peer_file"),
        ("token operator --revoke", "token_not_revocable"),
    ] {
        assert_eq!(get_failure_code(&stack, command), expected, "{command}");
    }
}

#[test]
fn usage_error_is_json_only_when_requested() {
    let stack = Stack::new("");
    let output = stack.run_command(&["inbox", "--limit", "x", "--json"]);
    let failure: Json = serde_json::from_slice(&output.stderr).unwrap();
    assert_eq!((output.status.code(), failure["code"].expect_str()), (Some(2), "invalid_usage"));
    assert!(stack.run_command(&["inbox", "--limit", "x"]).stderr.starts_with(b"error: "));
    assert!(stack.run_expecting_success(&["--json", "--help"]).contains("Usage:"));
}

#[test]
fn http_error_has_a_code() {
    let response = Stack::start_new("").send_http_request(ServiceId::SESSION, "GET /sessions", "", "");
    assert_eq!((response.status, response.body["code"].expect_str()), (401, "token_required"));
}
