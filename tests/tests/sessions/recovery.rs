//! A missing conversation is replaced, and an existing one is resumed.

use std::fs;

use doorkeep_tests::{
    Cli, Json, OPERATOR_SESSION, ServiceId, SessionTestExt, Stack, assert_contains, is_process_alive, json,
    wait_until,
};

/// The program stores each conversation as a file in `directory`, and `resume` exits without it.
/// While the file `failures` has lines, each start removes one and exits.
fn start_stack(directory: &str, extra_settings: &str) -> Stack {
    let mut stack = Stack::new("");
    let build_command = |check: &str, flag: &str| {
        let failures = stack.get_path("failures").display().to_string();
        let script = format!(
            "if [ -s {failures} ]; then sed -i 1d {failures}; exit 3; fi; {check} \"$0\" && exec \"$@\""
        );
        format!(
            "['sh', '-c', '{script}', '{directory}/{{resume_id}}', FAKE_AGENT, '{flag}', '{{resume_id}}']"
        )
    };
    let (command, resume) = (build_command("touch", "--session"), build_command("test -e", "--resume"));
    stack.write_settings(&format!(
        "[session.profiles.fake_agent]\ncommand = {command}\nresume = {resume}\n{extra_settings}"
    ));
    stack.start_all();
    stack
}

fn restore_backup(stack: &mut Stack) {
    let archive = stack.get_path("backup.tar").display().to_string();
    stack.run_expecting_success(&["backup", &archive]);
    stack.kill_service(ServiceId::SESSION);
    stack.run_tmux_expecting_success(&["kill-server"]);
    fs::rename(stack.home_directory(), stack.get_path("lost")).unwrap();
    stack.run_expecting_success(&["restore", &archive]);
    stack.start_all();
    stack.run_expecting_success(&["resume"]);
}

fn get_last_args(stack: &Stack) -> Json {
    stack.agent_log.get_events("start").pop().unwrap()["args"].take()
}

#[test]
fn first_message_after_restore_starts_new_conversation() {
    let hook_calls = "run shell doorkeep hook prompt; doorkeep hook done\n";
    for directory in ["{state}", "{workspace}"] {
        for (settings, prefix) in [("", ""), ("hooks = 'turns'", hook_calls)] {
            let mut stack = start_stack(directory, settings);
            let alice = stack.create_granted_peer("trusted");
            let session = stack.deliver_message(&alice, "t", &format!("{prefix}before"))["session"].take();
            let old_args = get_last_args(&stack);
            restore_backup(&mut stack);
            assert_eq!(
                (&stack.get_status()["running"], &stack.get_session(session.expect_str())["status"]),
                (&json!(0), &json!("stopped"))
            );

            stack.deliver_message(&alice, "t", &format!("{prefix}after"));
            let new_args = get_last_args(&stack);
            assert!(new_args[0] == "--session" && new_args[1] != old_args[1], "{new_args}");
            stack.run_expecting_success(&["session", "refresh", session.expect_str(), "--force", "--wait"]);
            assert_eq!(get_last_args(&stack), json!(["--resume", new_args[1]]));
        }
    }
}

#[test]
fn operator_start_replaces_missing_conversation() {
    let mut stack = start_stack("{workspace}", "");
    let old_id = stack.start_operator_session()["args"][1].take();
    restore_backup(&mut stack);
    let new_id = stack.run_json(&["session", "start", OPERATOR_SESSION])["resume_id"].take();
    assert_ne!(new_id, old_id);
    stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--wait"]);
    assert_eq!(get_last_args(&stack), json!(["--resume", new_id]));
}

#[test]
fn transient_start_failure_keeps_conversation() {
    let stack = start_stack("{state}", "");
    let (alice, session) = stack.start_peer_session();
    let conversation = get_last_args(&stack)[1].take();
    for failure_count in 1..=4 {
        stack.run_expecting_success(&["session", "stop", &session]);
        fs::write(stack.get_path("failures"), "\n".repeat(failure_count)).unwrap();
        let content = format!("after {failure_count} failures");
        let message = stack.send_message(&alice, "t", &content);
        // A resume and a probe fail in each attempt, and a stop ends the backoff.
        for attempt in 1..=failure_count / 2 {
            wait_until("the attempt to fail", || {
                fs::read(stack.get_path("failures")).unwrap().len() == failure_count - 2 * attempt
                    && stack.get_session(&session)["status"] == "failed"
            });
            assert_eq!(stack.get_session(&session)["resume_id"], conversation);
            stack.run_expecting_success(&["session", "stop", &session]);
        }
        stack.wait_for_message_state(&message, "delivered");
        assert_eq!(get_last_args(&stack), json!(["--resume", conversation]));
    }
}

#[test]
fn crash_after_readiness_keeps_conversation() {
    let mut stack = Stack::start_new("");
    let (alice, session) = stack.start_peer_session();
    let conversation = get_last_args(&stack)[1].take();
    stack.stop_service(ServiceId::SESSION);
    let command = "['sh', '-c', 'echo READY; read -r line; exit 3']";
    stack.write_settings(&format!("[session.profiles.fake_agent]\ncommand = {command}\nresume = {command}"));
    stack.start_all();
    stack.wait_for_deferral(&stack.send_message(&alice, "t", "hello"), "restart-backoff", "restart backoff");
    assert_eq!(stack.get_session(&session)["resume_id"], conversation);
}

#[test]
fn restore_cancels_refresh_in_progress() {
    let mut stack = Stack::start_new("");
    stack.start_operator_session();
    stack.create_file("fake_agent.block");
    let refresh_id = stack.schedule_refresh(&[OPERATOR_SESSION]);
    stack.agent_log.wait_for_event("blocked", 1);
    restore_backup(&mut stack);
    assert_eq!(stack.wait_for_refresh(&refresh_id)["state"], "cancelled");
    assert_eq!(stack.get_status()["running"], 0);
}

#[test]
fn older_database_does_not_recover_newer_run() {
    let mut stack = Stack::start_new("");
    stack.start_operator_session();
    let (database, copy) =
        (stack.home_directory().join(ServiceId::SESSION.get_database_path()), stack.get_path("copy.db"));
    rusqlite::Connection::open(&database).unwrap().execute("VACUUM INTO ?", [copy.to_str()]).unwrap();
    stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--wait"]);
    stack.start_topic_session("Sam", "43");
    stack.stop_service(ServiceId::SESSION);
    fs::rename(copy, database).unwrap();
    stack.start_all();
    assert_contains(stack.get_session(OPERATOR_SESSION)["detail"].expect_str(), "a backup was restored");
    assert!(!stack.agent_log.get_events("start").iter().any(|run| is_process_alive(&run["pid"])));
}
