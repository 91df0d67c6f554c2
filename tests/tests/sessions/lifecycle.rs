//! Starting, listing, attaching to, recovering and stopping sessions.

use std::{fs, process::Command};

use doorkeep_tests::{
    Cli, Json, OPERATOR_SESSION, ServiceId, SessionTestExt, Stack, TestMessage, assert_contains, find_binary,
    format_pane_target, is_process_alive, json, signal_process, wait_for_value, wait_until,
};
use rustix::process::Signal;

/// Spawns five descendants: a plain child, one that ignores signals, one in its own process session, an
/// orphan that does both, and a stopped one. Each appends its PID to `pids` in the workspace.
const PROCESS_TREE_PROFILE: &str = r#"
[session.profiles.process_tree]
command = ["sh", "-c", '''
    rm -f pids
    stay='echo $$ >> pids; exec sleep 300'
    sh -c "$stay" &
    sh -c "trap '' HUP TERM; $stay" &
    setsid sh -c "$stay" &
    (setsid sh -c "trap '' HUP TERM; $stay" &)
    sh -c 'echo $$ >> pids; kill -STOP $$' &
    exec "$@"''', "sh", FAKE_AGENT]
ready = "READY"
busy = "WORKING"
sandbox = "none"
"#;

fn wait_for_descendants(stack: &Stack) -> Vec<Json> {
    let file = format!("{}/pids", stack.get_session(OPERATOR_SESSION)["workspace"].expect_str());
    wait_for_value("five descendants", || {
        let pids: Vec<Json> = fs::read_to_string(&file).ok()?.lines().flat_map(str::parse).collect();
        Some(pids).filter(|pids| pids.len() == 5 && pids.iter().all(is_process_alive))
    })
}

#[test]
fn refresh_and_stop_kill_all_descendants_and_no_other_process() {
    let stack = Stack::start_new(PROCESS_TREE_PROFILE);
    let mut unrelated_process = Command::new("sleep").arg("300").spawn().unwrap();
    let other_agent = stack.start_topic_session("Jev 2", "43");
    stack.run_expecting_success(&[
        "session",
        "start",
        "Jev",
        "--profile",
        "process_tree",
        "--telegram-topic",
        "42",
    ]);
    for command in
        [&["session", "refresh", OPERATOR_SESSION, "--wait"][..], &["session", "stop", OPERATOR_SESSION]]
    {
        let descendants = wait_for_descendants(&stack);
        stack.run_expecting_success(command);
        assert_eq!(descendants.iter().find(|pid| is_process_alive(pid)), None, "after {command:?}");
    }
    let is_unrelated_alive = unrelated_process.try_wait().unwrap().is_none();
    unrelated_process.kill().and_then(|()| unrelated_process.wait()).unwrap();
    assert!(is_unrelated_alive && is_process_alive(&other_agent["pid"]));
    assert_eq!(stack.run_tmux_expecting_success(&["list-sessions", "-F", "#S"]), "echo-jev-2\n");
}

#[test]
fn message_is_not_delivered_to_descendants_of_dead_program() {
    let stack = Stack::start_new(&format!("session.launch.trusted = 'process_tree'\n{PROCESS_TREE_PROFILE}"));
    let (alice, _) = stack.start_peer_session();
    let first = stack.agent_log.wait_for_event("start", 1);
    signal_process(&first["pid"], Signal::KILL);
    wait_until("the program to exit", || !is_process_alive(&first["pid"]));
    let prompt = stack.deliver_message(&alice, "t", "anyone there?");
    assert!(!prompt["text"].expect_str().contains("possible repeat"));
}

#[test]
fn stop_keeps_binding_and_conversation_and_forget_releases_them() {
    let stack = Stack::start_new("");
    let first = stack.start_operator_session();
    stack.run_expecting_success(&[
        "session",
        "start",
        "Sam",
        "--profile",
        "fake_agent",
        "--slack-channel",
        "C1",
    ]);
    let listed = stack.get_session_api("/sessions").body;
    let expected = json!({
        "id": "1", "name": "Jev", "tmuxSession": OPERATOR_SESSION, "status": "running", "protected": false,
        "startedAt": listed[0]["startedAt"].expect_str(), "platform": "telegram", "platformId": 42,
        "claudeSessionId": first["args"][1], "resumeUuid": first["args"][1],
    });
    assert_eq!((&listed[0], &listed[1]["platformId"]), (&expected, &json!("C1")));

    stack.run_expecting_success(&["session", "stop", "Jev"]);
    let stopped = stack.get_session(OPERATOR_SESSION);
    assert_eq!(
        ["status", "platform", "platform_id"].map(|key| stopped[key].expect_str()),
        ["stopped", "telegram", "42"]
    );
    for (query, names) in
        [("", &["Sam"][..]), ("?status=killed", &["Jev"]), ("?include=all", &["Jev", "Sam"])]
    {
        let listed = stack.get_session_api(&format!("/sessions{query}")).body;
        assert_eq!(
            listed.expect_array().iter().map(|item| item["name"].expect_str()).collect::<Vec<_>>(),
            names
        );
    }

    let resumed = stack.run_json(&["session", "start", "Jev", "--profile", "fake_agent"]);
    assert_eq!(resumed["platform_id"], "42");
    assert_eq!(stack.agent_log.get_events("start")[2]["args"], json!(["--resume", first["args"][1]]));
    stack.run_expecting_success(&["session", "stop", "Jev", "--forget"]);
    stack.start_topic_session("Heir", "42");
}

#[test]
fn tmux_name_collision_does_not_take_over_stopped_session() {
    let stack = Stack::start_new("");
    let first = stack.start_topic_session("C++", "42");
    stack.run_expecting_success(&["session", "stop", "C++"]);
    let stderr = stack.run_expecting_failure(&["session", "start", "C#", "--profile", "fake_agent"]);
    assert_contains(&stderr, "the name is taken by \"C++\"");
    assert_contains(&stderr, "session stop echo-c --forget");
    assert_eq!(stack.start_topic_session("c++", "42")["args"], json!(["--resume", first["args"][1]]));

    stack.run_expecting_success(&["session", "stop", "echo-c", "--forget"]);
    assert_ne!(stack.start_topic_session("C#", "43")["args"][1], first["args"][1]);
}

#[test]
fn files_of_forgotten_session_are_neither_deleted_nor_inherited() {
    let stack = Stack::start_new("");
    let get_notes_path =
        || format!("{}/notes", stack.get_session(OPERATOR_SESSION)["workspace"].expect_str());
    stack.start_operator_session();
    let old_notes = get_notes_path();
    fs::write(&old_notes, "mine").unwrap();
    stack.run_expecting_success(&["session", "stop", OPERATOR_SESSION, "--forget"]);
    stack.start_operator_session();
    assert!(!fs::exists(get_notes_path()).unwrap());
    assert_eq!(fs::read_to_string(old_notes).unwrap(), "mine");
}

#[test]
fn restarted_service_recovers_running_sessions_and_detects_exited_ones() {
    let mut stack = Stack::start_new("");
    let (alice, session) = stack.start_peer_session();
    let operator_agent = stack.start_operator_session();
    stack.kill_service(ServiceId::SESSION);
    signal_process(&operator_agent["pid"], Signal::KILL);
    stack.start_all();

    assert_contains(
        stack.wait_for_session_status(OPERATOR_SESSION, "failed")["detail"].expect_str(),
        "killed by signal 9",
    );
    let recovered = stack.agent_log.wait_for_event("start", 1);
    assert_eq!(stack.deliver_message(&alice, "t", "still there?")["pid"], recovered["pid"]);
    assert!(stack.run_as_agent(&recovered, &["reply", "yes"]).status.success());

    stack.stop_service(ServiceId::SESSION);
    stack.start_all();
    assert_eq!(stack.get_session(&session)["status"], "running");
    stack.run_expecting_success(&["session", "stop", &session]);
    assert!(!is_process_alive(&recovered["pid"]));
}

#[test]
fn startup_failure_is_reported_and_retried_with_backoff() {
    let stack = Stack::start_new("");
    stack.create_file("fake_agent.fail");
    let stderr = stack.run_expecting_failure(&["session", "start", "Jev", "--profile", "fake_agent"]);
    assert_contains(&stderr, "exited with status 7; its last lines:\ncannot load the model");

    let message = stack.send_message(&stack.create_granted_peer("trusted"), "t", "hello");
    let deferred = stack.wait_for_deferral(&message, "restart-backoff", "failed, and is in restart backoff");
    assert!(
        deferred["detail"].expect_str().ends_with("exited with status 7; see `doorkeep session list`"),
        "{deferred}"
    );
    let session = stack.get_session(stack.agent_log.get_events("startup_failed")[1]["session"].expect_str());
    assert_contains(session["detail"].expect_str(), "cannot load the model");
    assert_eq!(stack.agent_log.get_events("startup_failed").len(), 2);
    assert!(!stack.read_log().contains("cannot load the model"));

    stack.remove_file("fake_agent.fail");
    stack.run_expecting_success(&[
        "session",
        "stop",
        stack.agent_log.get_events("startup_failed")[1]["session"].expect_str(),
    ]);
    stack.agent_log.wait_for_prompt("hello");
}

#[test]
fn clean_exit_after_partial_read_is_not_reported_as_failure() {
    let stack =
        Stack::start_new("session.profiles.fake_agent.command = ['sh', '-c', 'echo READY; read -r line']");
    let message = stack.send_message(&stack.create_granted_peer("trusted"), "t", "hello");
    let deferred = stack.wait_for_deferral(&message, "restart-backoff", "restart backoff");
    assert_contains(deferred["detail"].expect_str(), "ended before it had read a whole message");
}

#[test]
fn final_output_is_discarded_for_run_that_received_credential() {
    let stack = Stack::start_new("");
    let alice = stack.create_granted_peer("autonomous");
    let words = stack.run_expecting_success(&["pair", "words", &alice.fingerprint]);
    stack.run_expecting_success(&["pair", "confirm", &alice.fingerprint, words.trim()]);
    for (kind, is_stored) in [("message", true), ("credential-share", false)] {
        let message = TestMessage::with_type(kind, &format!("run shell echo key-of-{kind} > /dev/tty"))
            .with_thread(kind);
        stack.relay().send_envelope(alice.encode_sealed(&message));
        let agent = stack.agent_log.wait_for_prompt(&format!("key-of-{kind}"));
        stack.deliver_message(&alice, kind, &format!("a turn after the {kind}"));
        signal_process(&agent["pid"], Signal::KILL);

        let ended = stack.wait_for_session_status(agent["session"].expect_str(), "failed");
        let files = fs::read_dir(stack.home_directory().join("session/run")).unwrap();
        let run_files: String = files.flat_map(|file| fs::read_to_string(file.unwrap().path())).collect();
        for stored in [ended["detail"].expect_str(), &run_files] {
            assert_eq!(stored.contains(&format!("key-of-{kind}")), is_stored, "{stored}");
        }
    }
}

#[test]
fn program_is_killed_after_start_timeout() {
    let stack = Stack::start_new("session.profiles.fake_agent.start_timeout = '100ms'");
    stack.create_file("fake_agent.block");
    assert_contains(
        &stack.run_expecting_failure(&["session", "start", "Jev", "--profile", "fake_agent"]),
        "not ready within 100ms",
    );
    assert_eq!(stack.get_session(OPERATOR_SESSION)["status"], "failed");
    assert_eq!(stack.run_tmux_expecting_success(&["list-sessions"]), "");
}

#[test]
fn attach_forwards_keys_and_terminal_size() {
    let stack = Stack::start_new("");
    let operator_agent = stack.start_operator_session();
    let (doorkeep, home) = (find_binary("doorkeep"), stack.home_directory());
    let attach = [doorkeep.to_str().unwrap(), "--home", home.to_str().unwrap(), "session", "attach", "Jev"];
    // A second tmux pane provides the terminal.
    stack.run_tmux_expecting_success(
        &[&["new-session", "-d", "-s", "terminal", "-x", "100", "-y", "31"], &attach[..]].concat(),
    );
    stack.wait_for_screen_text("terminal", "READY");

    let mut query_count = 0;
    let mut wait_for_size = |size: &str| {
        wait_until(&format!("the size {size}"), || {
            query_count += 1;
            stack.type_line("terminal", "run shell stty size");
            stack.agent_log.wait_for_event("command_finished", query_count)["stdout"].expect_str().trim()
                == size
        });
    };
    // tmux reserves one row for its status line.
    wait_for_size("30 100");
    stack.run_tmux_expecting_success(&[
        "resize-window",
        "-t",
        &format_pane_target("terminal"),
        "-x",
        "72",
        "-y",
        "21",
    ]);
    wait_for_size("20 72");

    stack.run_tmux_expecting_success(&["send-keys", "-t", &format_pane_target("terminal"), "C-c"]);
    wait_until("Ctrl-C to arrive as a key", || {
        stack.agent_log.get_events("key").iter().any(|key| key["byte"] == 3)
    });
    stack.run_tmux_expecting_success(&["send-keys", "-t", &format_pane_target("terminal"), "C-b", "d"]);
    wait_until("the detach", || {
        stack.run_tmux_expecting_success(&["list-sessions", "-F", "#S"]) == "echo-jev\n"
    });
    assert!(is_process_alive(&operator_agent["pid"]));
}
