//! Selecting and overriding presets, and how `status` and `doctor` report an agent that cannot start.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
};

use doorkeep_tests::{Cli, Json, ServiceId, SessionTestExt, Stack, assert_contains, json};

/// Returns the detail of each failed `doctor` check, keyed by check name.
fn get_failed_checks(stack: &Stack) -> Json {
    let output = stack.run_command(&["doctor", "--json"]);
    let findings: Vec<Json> = serde_json::from_slice(&output.stdout).unwrap();
    let failed = findings.iter().filter(|finding| finding["ok"] == false);
    let failed: BTreeMap<_, _> =
        failed.map(|item| (item["check"].expect_str().into(), item["detail"].clone())).collect();
    assert_eq!(output.status.success(), failed.is_empty());
    Json::Object(failed)
}

#[test]
fn init_sets_agent_once_and_preserves_other_settings() {
    let stack = Stack::new("");
    let file = stack.home_directory().join("doorkeep.toml");
    for initial_settings in
        [None, Some("name = 'a' # mine"), Some("[session.launch]\ntrusted = 'echo' # mine")]
    {
        fs::remove_file(&file).unwrap();
        initial_settings.inspect(|settings| fs::write(&file, settings).unwrap());
        stack.run_expecting_success(&["init", "--agent", "Codex"]);
        assert_contains(
            &String::from_utf8_lossy(&stack.run_command(&["init", "--agent", "claude"]).stderr),
            "keeps its agent",
        );

        let settings = fs::read_to_string(&file).unwrap();
        assert_eq!(settings.parse::<toml::Table>().unwrap()["session"]["agent"].as_str(), Some("codex"));
        assert_contains(&settings, if initial_settings.is_some() { "# mine" } else { "# [trust]" });
    }
}

#[test]
fn printed_preset_is_valid_settings_and_overrides_preset() {
    for name in ["claude", "codex", "gemini"] {
        let stack = Stack::new("");
        let changed = stack
            .run_expecting_success(&["preset", name])
            .replace(&format!("\"{name}\","), "\"my-own-build\",");
        stack.write_settings(&format!("session.launch.trusted = '{name}'\n{changed}"));
        assert_contains(
            get_failed_checks(&stack)["agent"].expect_str(),
            &format!("\"{name}-trusted\": cannot find the program \"my-own-build\""),
        );
    }
}

#[test]
fn logged_out_agent_is_reported_and_delivery_is_deferred_until_login() {
    let stack =
        Stack::start_new("session.profiles.fake_agent.login = ['$DOORKEEP_TEST_KEY', '../login.json']");
    let id = stack.send_message(&stack.create_granted_peer("verified"), "t", "hello");
    stack.wait_for_deferral(&id, "invalid-profile", "is logged out");
    assert_contains(&stack.run_expecting_success(&["status"]), "is logged out");
    stack.create_file("login.json");
    stack.wait_for_message_state(&id, "delivered");
}

#[test]
fn doctor_passes_on_healthy_home_and_gives_remedy_for_each_failure() {
    let mut stack = Stack::with_embedded_relay("");
    assert_eq!(get_failed_checks(&stack), json!({}));
    stack.start_all();
    assert_eq!(get_failed_checks(&stack), json!({}));
    stack.stop_service(ServiceId::TRUST);

    let closed_address = stack.get_address(ServiceId::RELAY);
    stack.write_settings(&format!(
        "relay.url = 'ws://{closed_address}/'\nsession.profiles.fake_agent.sandbox = 'bubblewrap'"
    ));
    fs::set_permissions(stack.home_directory().join("operator"), Permissions::from_mode(0o750)).unwrap();
    let _conflicting_listener = TcpListener::bind(stack.get_address(ServiceId::TRUST)).unwrap();
    stack.env.push(("OTEL_EXPORTER_OTLP_ENDPOINT".into(), format!("http://{closed_address}")));
    stack.env.push(("PATH".into(), stack.get_path("nothing").display().to_string()));
    let failed_checks = get_failed_checks(&stack);
    for (check, remedy) in [
        ("tmux", "apt-get install tmux"),
        ("confinement", "install bubblewrap"),
        ("file modes", "chmod go="),
        ("trust port", "`listen` under [trust]"),
        ("relay", "`url` under [relay]"),
        ("collector", "start the collector"),
    ] {
        assert_contains(failed_checks[check].expect_str(), remedy);
    }
}
