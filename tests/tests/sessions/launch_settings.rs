//! A session whose launch settings changed is restarted, with its conversation, before its next delivery.

use std::{fs, time::Duration};

use doorkeep_tests::{
    Cli, OPERATOR_SESSION, ServiceId, SessionTestExt, Stack, assert_contains, is_process_alive, json,
    wait_with_timeout,
};

const CHANGED_PROFILE: &str = "session.profiles.fake_agent.env.MODE = 'new'";

fn restart_with(stack: &mut Stack, change: impl FnOnce(&mut Stack)) {
    stack.stop_service(ServiceId::SESSION);
    change(stack);
    stack.start_all();
}

#[test]
fn each_launch_setting_change_stops_idle_session_and_keeps_conversation() {
    let mut stack = Stack::new("session.profiles.fake_agent.workspace = '../project'");
    fs::create_dir(stack.get_path("project")).unwrap();
    stack.start_all();
    let (alice, session) = stack.start_peer_session();
    let conversation = stack.agent_log.wait_for_event("start", 1)["args"][1].take();
    let changes: [fn(&mut Stack); 4] = [
        |stack| stack.write_settings(""),
        |stack| stack.env.push(("SOME_API_KEY".into(), "rotated-secret".into())),
        |stack| {
            stack.write_settings(&format!(
                "ingress.listen = '{}:7411'",
                stack.get_address(ServiceId::INGRESS).ip()
            ))
        },
        // The state of a version 0.1.0 session after migration.
        |stack| {
            let db = rusqlite::Connection::open(
                stack.home_directory().join(ServiceId::SESSION.get_database_path()),
            )
            .unwrap();
            db.execute("UPDATE sessions SET launch_digest = NULL", []).unwrap();
        },
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let old_run = stack.agent_log.wait_for_event("start", index + 1);
        restart_with(&mut stack, change);
        assert_contains(
            stack.wait_for_session_status(&session, "stopped")["detail"].expect_str(),
            "launch settings changed",
        );
        assert!(!is_process_alive(&old_run["pid"]));
        let prompt = stack.deliver_message(&alice, "t", &format!("after change {index}"));
        let new_run = stack.agent_log.wait_for_event("start", index + 2);
        assert_eq!((&prompt["pid"], &new_run["args"]), (&new_run["pid"], &json!(["--resume", conversation])));
    }
}

#[test]
fn service_restart_with_same_settings_keeps_sessions_running() {
    let mut stack = Stack::start_new("");
    let (alice, _) = stack.start_peer_session();
    stack.start_operator_session();
    restart_with(&mut stack, |stack| {
        stack.write_settings("session.max_sessions = 9\nsession.profiles.unused.command = ['true']");
        stack
            .env
            .extend(["INVOCATION_ID", "SHLVL", "OLDPWD", "SSH_TTY"].map(|name| (name.into(), "7".into())));
    });
    assert_eq!(
        stack.deliver_message(&alice, "t", "again")["pid"],
        stack.agent_log.wait_for_event("start", 1)["pid"]
    );
    assert!(stack.run_json_list(&["session", "list"]).iter().all(|session| session["is_stale"] == false));
    assert_eq!(stack.agent_log.get_events("start").len(), 2);
}

#[test]
fn api_key_rotation_restarts_session_but_token_renewal_does_not() {
    let stack = Stack::start_new(
        "[session.profiles.fake_agent]\nlogin = ['../auth.json']\nlinks.auth = '../auth.json'",
    );
    let write_login = |key: &str, token: &str| {
        let login = json!({"OPENAI_API_KEY": key, "tokens": {"refresh_token": token}});
        fs::write(stack.get_path("auth.json"), login.to_string()).unwrap();
    };
    write_login("key-1", "token-1");
    let (alice, _) = stack.start_peer_session();
    let first_pid = stack.agent_log.wait_for_event("start", 1)["pid"].take();
    write_login("key-1", "token-2");
    assert_eq!(stack.deliver_message(&alice, "t", "renewed")["pid"], first_pid);
    write_login("key-2", "token-2");
    assert_ne!(stack.deliver_message(&alice, "t", "rotated")["pid"], first_pid);
    assert_eq!(stack.agent_log.wait_for_event("start", 2)["args"][0], "--resume");
}

#[test]
fn stale_session_finishes_turn_before_restart() {
    let mut stack = Stack::start_new("");
    let (alice, session) = stack.start_peer_session();
    stack.start_busy_turn(&session);
    restart_with(&mut stack, |stack| stack.write_settings(CHANGED_PROFILE));
    let message = stack.send_message(&alice, "t", "next");
    stack.wait_for_deferral(&message, "session-stale", "restarts after its turn");
    assert_eq!(stack.get_session(&session)["is_stale"], true);
    stack.create_file("done");
    assert_eq!(
        stack.agent_log.wait_for_prompt("next")["pid"],
        stack.agent_log.wait_for_event("start", 2)["pid"]
    );
}

#[test]
#[ignore = "waits for the grace period of one minute"]
fn stale_busy_session_is_stopped_after_grace_period() {
    let mut stack = Stack::start_new("");
    let (_, session) = stack.start_peer_session();
    stack.start_busy_turn(&session);
    restart_with(&mut stack, |stack| stack.write_settings(CHANGED_PROFILE));
    let pid = stack.agent_log.wait_for_event("start", 1)["pid"].take();
    wait_with_timeout(Duration::from_secs(90), "the stale run to end", || !is_process_alive(&pid));
}

#[test]
fn stale_operator_session_keeps_running_and_is_reported_until_refresh() {
    let mut stack = Stack::start_new("");
    let first_run = stack.start_operator_session();
    restart_with(&mut stack, |stack| stack.write_settings(CHANGED_PROFILE));
    for command in [&["status"][..], &["session", "list"]] {
        assert_contains(
            &stack.run_expecting_success(command),
            "stale: its launch settings changed; restart it with `doorkeep session refresh echo-jev`",
        );
    }
    assert!(is_process_alive(&first_run["pid"]));
    stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--wait"]);
    assert_eq!(
        (&stack.get_session(OPERATOR_SESSION)["is_stale"], &stack.get_status()["problems"]),
        (&json!(false), &json!([]))
    );
}
