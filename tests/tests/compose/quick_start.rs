//! The quick start of the manual, without a collector.

use doorkeep_tests::{Json, json, wait_for_value, wait_until};

use crate::project::{Project, expect_failure, expect_success};

#[test]
#[ignore = "needs Docker"]
fn unknown_peer_is_refused_then_granted_then_answered_by_session() {
    let project = Project::start_new(&[]);
    let refused = project.run_json(&["peer", "send", "let me in", "--wait", "0s"]);
    let explanation = wait_for_value("the verdict", || {
        let explanation = project.run_doorkeep(&["why", refused["message_id"].expect_str(), "--json"]);
        explanation.status.success().then(|| serde_json::from_slice::<Json>(&explanation.stdout).unwrap())
    });
    assert_eq!(explanation["verdict"], "refuse", "{explanation}");
    for command in [&["inbox"][..], &["trust", "list"], &["session", "list"]] {
        assert_eq!(project.run_json(command), json!([]), "{command:?}");
    }

    project.grant_test_peer();
    project.assert_echo("hello again");
    assert_attach_shows(&project, "hello again");

    let bearer = format!("authorization: Bearer {}", project.get_operator_token());
    assert!(
        expect_success(project.get_status_with_grpcurl(&["-plaintext", "-H", &bearer]))
            .contains("MODE_ENFORCE")
    );
    assert!(expect_failure(project.get_status_with_grpcurl(&["-plaintext"])).contains("Unauthenticated"));
}

/// Attaches to the only session from a terminal, which a private tmux server provides.
fn assert_attach_shows(project: &Project, text: &str) {
    struct Terminal<'a>(&'a Project, tempfile::TempDir);
    impl Terminal<'_> {
        fn run_tmux(&self, args: &[&str]) -> std::process::Output {
            let mut tmux = self.0.create_command("tmux");
            tmux.args(["-f", "/dev/null", "-S"])
                .arg(self.1.path().join("socket"))
                .args(args)
                .output()
                .unwrap()
        }
    }
    impl Drop for Terminal<'_> {
        fn drop(&mut self) {
            self.run_tmux(&["kill-server"]);
        }
    }

    let sessions = project.run_json(&["session", "list"]);
    let name = sessions[0]["tmux_session"].expect_str();
    let terminal = Terminal(project, tempfile::tempdir().unwrap());
    expect_success(terminal.run_tmux(&[
        "new-session",
        "-d",
        "-x",
        "200",
        "deploy/doorkeep",
        "session",
        "attach",
        name,
    ]));
    wait_until("the session's screen", || {
        expect_success(terminal.run_tmux(&["capture-pane", "-p"])).contains(text)
    });
}
