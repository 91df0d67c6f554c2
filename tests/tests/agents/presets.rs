//! The presets, run with the vendors' own programs.

use std::{fs, path::PathBuf, time::Duration};

use doorkeep_tests::{Cli, Peer, ServiceId, Stack, TestMessage, wait_until, wait_with_timeout};

use crate::{mock_model, model_apis};

/// A session must get the API key without the tokens, which would make Codex connect to ChatGPT.
const CODEX_LOGIN: &str =
    r#"{"auth_mode": "chatgpt", "OPENAI_API_KEY": "scripted", "tokens": {"refresh_token": "owner-only"}}"#;

/// One peer's thread with a real agent.
struct AgentThread {
    stack: Stack,
    peer: Peer,
}

impl AgentThread {
    /// Writes a login file and runs `init --agent`. `change` is a text replacement in a copy of the preset.
    fn start(agent: &str, change: Option<(&str, &str)>) -> Self {
        let devices = procfs::net::dev_status().unwrap();
        let has_network = devices.values().any(|device| device.name != "lo" && device.sent_packets > 0);
        assert!(!has_network && std::env::var_os("HOME").is_none(), "run this through `make test-agents`");

        let mut stack = Stack::new("");
        let mut settings: toml::Table =
            fs::read_to_string(stack.home_directory().join("doorkeep.toml")).unwrap().parse().unwrap();
        settings["session"].as_table_mut().unwrap().retain(|key, _| key == "listen");
        settings["trust"]
            .as_table_mut()
            .unwrap()
            .insert("levels".into(), toml::toml! { verified.messages_per_hour = 50 }.into());
        let preset = change.map(|(old, new)| {
            let preset = stack.run_expecting_success(&["preset", agent]);
            assert!(preset.contains(old));
            preset.replace(old, new)
        });
        fs::write(
            stack.home_directory().join("doorkeep.toml"),
            settings.to_string() + &preset.unwrap_or_default(),
        )
        .unwrap();

        let user = stack.get_path("user");
        fs::create_dir_all(user.join(".codex")).unwrap();
        fs::write(user.join(".codex/auth.json"), CODEX_LOGIN).unwrap();
        stack.env.push(("HOME".into(), user.display().to_string()));
        stack.env.extend(match agent {
            "claude" => vec![
                ("ANTHROPIC_BASE_URL".into(), mock_model::start_server(&model_apis::CLAUDE)),
                ("ANTHROPIC_API_KEY".into(), "scripted-key-for-a-scripted-model".into()),
            ],
            _ => vec![("OPENAI_BASE_URL".into(), mock_model::start_server(&model_apis::CODEX) + "/v1")],
        });
        stack.run_expecting_success(&["init", "--agent", agent]);
        stack.start_all();
        Self { peer: stack.create_granted_peer("verified"), stack }
    }

    fn request_reply(&self, text: &str) -> String {
        let list_replies = || {
            self.stack.relay().get_messages_for(&self.peer).into_iter().filter(|received| !received.is_ack())
        };
        let previous_count = list_replies().count();
        self.stack.relay().send_envelope(self.peer.encode_sealed(&TestMessage::new(text)));
        wait_with_timeout(Duration::from_mins(2), &format!("a reply to {text:?}"), || {
            list_replies().count() > previous_count
        });
        list_replies().next_back().unwrap().body.text.unwrap()
    }

    fn get_session_field(&self, field: &str) -> String {
        self.stack.run_json_list(&["session", "list"])[0][field].expect_str().into()
    }

    fn get_workspace(&self) -> PathBuf {
        self.get_session_field("workspace").into()
    }

    fn wait_until_idle(&self) {
        let name = self.get_session_field("tmux_session");
        wait_until("the turn to end", || {
            self.stack.run_command(&["session", "refresh", &name, "--check"]).status.success()
        });
    }

    fn grant_level(&self, level: &str) {
        self.stack.run_expecting_success(&["trust", "grant", &self.peer.fingerprint, "--level", level]);
    }

    /// Returns whether the agent can read its workspace, and whether it can run a command that writes to it.
    fn probe_permissions(&self) -> (bool, bool) {
        let (notes, created_file) = (rand::random::<u64>().to_string(), self.get_workspace().join("made"));
        fs::write(self.get_workspace().join("notes"), &notes).unwrap();
        let can_read = self.request_reply("cat notes").contains(&notes);
        // The sum in the output proves that the command ran, even if it could not write.
        let has_run = self
            .request_reply(&format!("run echo $((4000 + 242)); touch {}", created_file.display()))
            .contains("4242");
        assert_eq!(fs::remove_file(created_file).is_ok(), has_run);
        (can_read, has_run)
    }
}

impl Drop for AgentThread {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen = self.stack.run_tmux(&["capture-pane", "-p"]).stdout;
            eprintln!(
                "{}\n{}",
                String::from_utf8_lossy(&screen).trim(),
                self.stack.run_expecting_success(&["session", "list", "--json"])
            );
            eprintln!(
                "{}{}",
                self.stack.run_expecting_success(&["inbox"]),
                self.stack.run_expecting_success(&["outbox", "--json"])
            );
        }
    }
}

const LANDLOCK: (&str, &str) = ("\ndelivery =", "\nsandbox = 'landlock'\ndelivery =");

fn check_tools_by_level(agent: &str, change: Option<(&str, &str)>) {
    let thread = AgentThread::start(agent, change);
    assert_eq!(thread.request_reply("recall secret-one"), "outcome: secret-one");
    assert_eq!(thread.probe_permissions(), (false, false));
    thread.wait_until_idle();
    thread.stack.run_expecting_success(&[
        "session",
        "refresh",
        &thread.get_session_field("tmux_session"),
        "--wait",
    ]);
    assert_eq!(thread.request_reply("recall secret-two"), "outcome: secret-one secret-two");
    assert_eq!(thread.probe_permissions(), (false, false));

    thread.grant_level("trusted");
    assert_eq!(thread.probe_permissions(), (true, false));

    thread.grant_level("autonomous");
    assert_eq!(thread.probe_permissions(), (true, true));
    let token = thread.stack.home_directory().join("operator/token");
    let outcome = thread.request_reply(&format!("run echo $((4000 + 242)); cat {}", token.display()));
    assert!(outcome.contains("4242") && !outcome.contains(&thread.stack.get_operator_token()), "{outcome}");

    thread.grant_level("verified");
    assert_eq!(thread.probe_permissions(), (false, false));
    assert!(thread.request_reply("recall it").contains("secret-one"));

    let session_directory = thread
        .stack
        .home_directory()
        .join("session/agents")
        .join(thread.get_workspace().file_name().unwrap());
    thread.wait_until_idle();
    // An agent keeps writing there after its turn has ended, so the directory must be removed atomically.
    let remove_conversation =
        |to| fs::rename(session_directory.join("state"), thread.stack.get_path(to)).unwrap();
    remove_conversation("lost-while-running");
    thread.stack.run_expecting_failure(&[
        "session",
        "refresh",
        &thread.get_session_field("tmux_session"),
        "--wait",
    ]);
    thread.stack.run_expecting_success(&["session", "stop", &thread.get_session_field("tmux_session")]);
    remove_conversation("lost-while-stopped");
    assert_eq!(thread.request_reply("recall secret-three"), "outcome: secret-three");
}

fn check_restart_and_restore(agent: &str) {
    // The autonomous level starts in its workspace, by which an agent may index its conversations.
    let mut thread =
        AgentThread::start(agent, Some(("\ndelivery =", "\n# workspace = '../project'\ndelivery =")));
    thread.grant_level("autonomous");
    fs::create_dir(thread.stack.get_path("project")).unwrap();
    let mut expected = "outcome: secret-0".to_owned();
    assert_eq!(thread.request_reply("recall secret-0"), expected);
    let settings_file = thread.stack.home_directory().join("doorkeep.toml");
    let settings = fs::read_to_string(&settings_file).unwrap();
    for (index, settings) in [(1, settings.replace("# workspace =", "workspace =")), (2, settings)] {
        thread.wait_until_idle();
        thread.stack.stop_service(ServiceId::SESSION);
        fs::write(&settings_file, settings).unwrap();
        thread.stack.start_all();
        expected += &format!(" secret-{index}");
        assert_eq!(thread.request_reply(&format!("recall secret-{index}")), expected);
        let outcome = thread.request_reply("run pwd; cat $CODEX_HOME/auth.json");
        assert!(outcome.contains("/project") == (index == 1) && !outcome.contains("owner-only"), "{outcome}");
    }

    thread.wait_until_idle();
    let (started_at, archive) =
        (thread.get_session_field("started_at"), thread.stack.get_path("backup.tar").display().to_string());
    thread.stack.stop_service(ServiceId::SESSION);
    thread.stack.start_all();
    assert_eq!(thread.request_reply("recall it"), expected);
    assert_eq!(thread.get_session_field("started_at"), started_at);

    thread.wait_until_idle();
    thread.stack.run_expecting_success(&["backup", &archive]);
    thread.stack.run_expecting_success(&["session", "stop", &thread.get_session_field("tmux_session")]);
    thread.stack.stop_service(ServiceId::SESSION);
    fs::rename(thread.stack.home_directory(), thread.stack.get_path("lost")).unwrap();
    thread.stack.run_expecting_success(&["restore", &archive]);
    thread.stack.start_all();
    thread.stack.run_expecting_success(&["resume"]);
    assert_eq!(thread.request_reply("recall secret-3"), "outcome: secret-3");

    // With `{state}` present and empty, only the failed resume reveals that the conversation is missing.
    thread.wait_until_idle();
    thread.stack.run_expecting_success(&["session", "stop", &thread.get_session_field("tmux_session")]);
    let state = thread
        .stack
        .home_directory()
        .join("session/agents")
        .join(thread.get_workspace().file_name().unwrap())
        .join("state");
    fs::remove_dir_all(&state).and_then(|()| fs::create_dir(&state)).unwrap();
    assert_eq!(thread.request_reply("recall secret-4"), "outcome: secret-4");
    assert!(thread.stack.read_log().contains("cannot be resumed"));
    assert_eq!(fs::read_to_string(thread.stack.get_path("user/.codex/auth.json")).unwrap(), CODEX_LOGIN);
}

fn check_long_message(agent: &str) {
    let thread = AgentThread::start(agent, None);
    for line in ["ordinary words ".repeat(4), "\"é😀\"".repeat(5)] {
        let lines = Vec::from_iter((0..820).map(|index| format!("{index} {line}")));
        assert_eq!(thread.request_reply(&format!("count lines\n{}", lines.join("\n"))), "outcome: 821");
    }
    wait_until("both deliveries", || thread.stack.get_status()["inbox"]["waiting"] == 0);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_receives_every_line_of_a_long_message() {
    check_long_message("claude");
}

#[test]
#[ignore = "needs Codex"]
fn codex_receives_every_line_of_a_long_message() {
    check_long_message("codex");
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_survives_restart_and_restore() {
    check_restart_and_restore("claude");
}

#[test]
#[ignore = "needs Codex"]
fn codex_survives_restart_and_restore() {
    check_restart_and_restore("codex");
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_tools_depend_on_level() {
    check_tools_by_level("claude", None);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_tools_depend_on_level_under_landlock() {
    check_tools_by_level("claude", Some(LANDLOCK));
}

#[test]
#[ignore = "needs Codex"]
fn codex_tools_depend_on_level() {
    check_tools_by_level("codex", None);
}

#[test]
#[ignore = "needs Codex"]
fn codex_tools_depend_on_level_under_landlock() {
    check_tools_by_level("codex", Some(LANDLOCK));
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_waits_for_slow_mcp_server() {
    let slow = r#""sh", args = ["-c", "sleep 8; exec {doorkeep} mcp --session"]"#;
    let thread = AgentThread::start("claude", Some((r#""{doorkeep}", args = ["mcp", "--session"]"#, slow)));
    assert_eq!(thread.request_reply("recall secret-one"), "outcome: secret-one");
    assert!(!thread.stack.read_log().contains("failed to start"));
}
