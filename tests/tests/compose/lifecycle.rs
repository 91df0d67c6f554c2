//! Stopping and restarting containers.

use doorkeep_tests::{json, wait_until};

use crate::project::{Project, SERVICES, expect_failure, expect_success};

fn is_first_message_delivered(project: &Project) -> bool {
    project.run_json(&["inbox"]).expect_array().first().is_some_and(|message| message["state"] == "delivered")
}

#[test]
#[ignore = "needs Docker"]
fn services_exit_cleanly_and_state_survives_down_and_up() {
    let project = Project::start_new(&[]);
    project.grant_test_peer();
    project.assert_echo("before");
    expect_success(project.run_shell("session", "echo kept >~/note"));
    project.run_json(&["mode", "dry-run"]);
    wait_until("the delivery's record", || is_first_message_delivered(&project));
    let get_state = || {
        let commands = [&["id"][..], &["token", "operator"], &["mode"], &["trust", "list"], &["inbox"]];
        (commands.map(|args| project.run_json(args)), project.run_json(&["status"])["counters"].take())
    };
    let (before, session) = (get_state(), project.run_json(&["session", "list"])[0]["tmux_session"].take());

    // Uses Docker's default grace period, with traces queued for an unreachable collector.
    expect_success(project.run_compose(&["stop", "--timeout", "10"]));
    for service in SERVICES {
        assert_eq!(project.inspect_container(service)["State"]["ExitCode"], 0, "{service}");
    }
    expect_success(project.run_compose(&["down"]));
    project.start_containers();

    assert_eq!(get_state(), before);
    assert_eq!(expect_success(project.run_shell("session", "cat ~/note")), "kept");
    project.assert_echo("after");
    let sessions = project.run_json(&["session", "list"]);
    assert_eq!((sessions.expect_array().len(), &sessions[0]["tmux_session"]), (1, &session));
}

#[test]
#[ignore = "needs Docker"]
fn nothing_is_admitted_while_trust_is_stopped() {
    let project = Project::start_new(&[]);
    project.grant_test_peer();
    expect_success(project.run_compose(&["stop", "trust"]));

    project.run_json(&["peer", "send", "during the outage", "--wait", "0s"]);
    // `status` exits with an error now, but still prints the other services.

    wait_until("the message to be held", || project.get_status()["inbox"]["held"] == 1);
    assert_eq!(project.get_status()["inbox"]["admitted"], 0);
    assert_eq!(project.run_json(&["session", "list"]), json!([]));
    assert!(expect_failure(project.run_doorkeep(&["health", "ingress"])).contains("not ready"));

    expect_success(project.run_compose(&["start", "trust"]));
    wait_until("its delivery", || is_first_message_delivered(&project));
    assert_eq!(project.run_json(&["inbox"])[0]["text"], "during the outage");
}
