//! Login files: one with a refresh token is withheld, and one with an API key is never writable.

use std::fs;

use doorkeep_tests::{Cli, SessionTestExt, Stack, assert_contains};

const CLAUDE_FILE: &str = "user/.claude/.credentials.json";
const CODEX_FILE: &str = "user/.codex/auth.json";
const CLAUDE_SUBSCRIPTION: &str =
    r#"{"claudeAiOauth": {"accessToken": "SECRET-1", "refreshToken": "SECRET-2"}}"#;
const CODEX_SUBSCRIPTION: &str = r#"{"OPENAI_API_KEY": null, "tokens": {"refresh_token": "SECRET-3"}}"#;
const CODEX_KEY: &str = r#"{"auth_mode": "apikey", "OPENAI_API_KEY": "sk-key"}"#;
const CODEX_BOTH: &str =
    r#"{"OPENAI_API_KEY": "sk-key", "tokens": {"access_token": "SECRET-4", "refresh_token": "SECRET-5"}}"#;

/// `profile` has additional keys for the fake agent's profile. `HOME` is set to the directory `user`.
fn create_stack(profile: &str, files: &[(&str, &str)]) -> Stack {
    let mut stack = Stack::new(&format!("[session.profiles.fake_agent]\nenv.RUN = '{{run}}'\n{profile}"));
    for (name, content) in files {
        fs::create_dir_all(stack.get_path(name).parent().unwrap()).unwrap();
        fs::write(stack.get_path(name), content).unwrap();
    }
    stack.create_file("agent.jsonl");
    stack.env.push(("HOME".into(), stack.get_path("user").display().to_string()));
    stack.env.extend(
        ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"]
            .map(|name| (name.into(), String::new())),
    );
    stack
}

#[test]
fn status_and_doctor_suggest_alternative_to_subscription_login() {
    let files = [
        (CLAUDE_FILE, CLAUDE_SUBSCRIPTION),
        (CODEX_FILE, CODEX_SUBSCRIPTION),
        ("user/own.yaml", "refresh_token: SECRET-6"),
    ];
    for (profile, remedy) in [
        ("login = ['$ANTHROPIC_API_KEY']", "CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`"),
        ("login = ['$ANTHROPIC_API_KEY', '~/.claude/.credentials.json']", "`claude setup-token`"),
        ("links.login = '~/.claude/.credentials.json'", "set ANTHROPIC_API_KEY"),
        ("links.claude = '~/.claude'", "contains a login file"),
        ("login = ['~/.codex/auth.json']", "`codex login --with-api-key`"),
        ("login = ['~/own.yaml']", "use an API key"),
    ] {
        let mut stack = create_stack(profile, &files);
        assert_contains(&String::from_utf8_lossy(&stack.run_command(&["doctor"]).stdout), remedy);
        stack.start_all();
        stack.wait_for_deferral(
            &stack.send_message(&stack.create_granted_peer("trusted"), "t", "hello"),
            "invalid-profile",
            remedy,
        );
        assert_contains(&stack.run_expecting_success(&["status"]), remedy);
        assert!(
            stack.agent_log.get_events("start").is_empty() && !stack.read_log().contains("SECRET"),
            "{profile}"
        );
    }
}

fn check_login_files(sandbox: &str) {
    for codex_login in [CODEX_KEY, CODEX_BOTH] {
        let profile = format!(
            "sandbox = '{sandbox}'
             login = ['~/.claude/.credentials.json', '~/.codex/auth.json', '~/key']
             links = {{ claude = '~/.claude/.credentials.json', codex = '~/.codex/auth.json', other = '~/other.json' }}
             read = ['~/.claude/.credentials.json', '~/other.json']
             write = ['../agent.jsonl', '~/.codex/auth.json', '~/key']"
        );
        let files = [
            (CLAUDE_FILE, CLAUDE_SUBSCRIPTION),
            (CODEX_FILE, codex_login),
            ("user/other.json", CODEX_SUBSCRIPTION),
            ("user/key", "plain-key"),
        ];
        let mut stack = create_stack(&profile, &files);
        stack.start_all();
        let (_, session) = stack.start_peer_session();
        let mut paths = "$RUN/claude $RUN/codex $RUN/other".to_owned();
        // An unconfined program can open any file of its user by path.
        if sandbox != "none" {
            paths.extend(files.map(|(name, _)| format!(" {}", stack.get_path(name).display())));
        }
        stack.type_line(
            &session,
            &format!("run shell for path in {paths}; do cat $path; echo changed > $path; done"),
        );
        let event = stack.agent_log.wait_for_event("command_finished", 1);
        let output = event["stdout"].expect_str();
        assert!(output.contains("sk-key") && !output.contains("SECRET"), "{sandbox}: {output}");
        assert_eq!(output.contains("plain-key"), sandbox != "none");
        for (name, expected) in files {
            assert_eq!(fs::read_to_string(stack.get_path(name)).unwrap(), expected, "{sandbox}");
        }
    }
}

#[test]
fn unconfined_session_gets_only_copy_of_api_key() {
    check_login_files("none");
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn confined_session_cannot_read_refresh_token_or_write_login_file() {
    check_login_files("bubblewrap");
    check_login_files("landlock");
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn directory_that_exposes_login_file_is_rejected() {
    for (grant, expected) in [
        ("read = ['~/.claude']", "contains a login file"),
        ("workspace = '~'", "contains a login file"),
        ("write = ['~/.codex']", "auth.json writable"),
    ] {
        let files = [(CLAUDE_FILE, CLAUDE_SUBSCRIPTION), (CODEX_FILE, CODEX_KEY)];
        let mut stack = create_stack(&format!("sandbox = 'confined'\n{grant}"), &files);
        stack.start_all();
        assert_contains(
            &stack.run_expecting_failure(&["session", "start", "Jev", "--profile", "fake_agent"]),
            expected,
        );
    }
}
