//! Paused, disconnected and deleted containers.

use std::{fs::File, time::Duration};

use doorkeep_tests::{wait_until, wait_with_timeout};

use crate::project::{Project, expect_success, run_docker};

/// Disconnects `service` from the `gate` network while `action` runs. Its TCP connections stay open.
fn run_disconnected(project: &Project, service: &str, action: impl FnOnce()) {
    let (network, container) =
        (project.get_network_name("gate"), project.inspect_container(service)["Id"].take());
    let container = container.expect_str();
    expect_success(run_docker(&["network", "disconnect", &network, container]));
    action();
    expect_success(run_docker(&["network", "connect", "--alias", service, &network, container]));
}

fn wait_for_deliveries(project: &Project, count: usize) {
    wait_with_timeout(Duration::from_mins(2), "the delivery", || {
        let inbox = project.get_status()["inbox"].take();
        inbox["admitted"] == count && inbox["waiting"] == 0
    });
}

#[test]
#[ignore = "needs Docker"]
fn nothing_is_admitted_or_lost_during_trust_or_session_outage() {
    let project = Project::start_new(&[]);
    project.grant_test_peer();
    let send_message = |text| project.run_json(&["peer", "send", text, "--wait", "0s"]);
    let expect_held = |text, admitted: usize| {
        send_message(text);
        wait_until("the message to be held", || project.get_status()["inbox"]["held"] == 1);
        assert_eq!(project.get_status()["inbox"]["admitted"], admitted);
    };
    expect_success(project.run_compose(&["pause", "trust"]));
    expect_held("frozen", 0);
    expect_success(project.run_compose(&["unpause", "trust"]));
    wait_for_deliveries(&project, 1);

    run_disconnected(&project, "trust", || expect_held("cut off", 1));
    wait_for_deliveries(&project, 2);

    expect_success(project.run_compose(&["kill", "session"]));
    send_message("deferred");
    wait_until("the message to be queued", || project.get_status()["inbox"]["waiting"] == 1);
    expect_success(project.run_compose(&["start", "session"]));
    wait_for_deliveries(&project, 3);
}

#[test]
#[ignore = "needs Docker"]
fn relay_partition_is_detected_and_gateway_reconnects() {
    let project = Project::start_new(&[]);
    project.grant_test_peer();
    let wait_for_relay_state = |state: &str| {
        wait_with_timeout(Duration::from_mins(2), state, || project.get_status()["relay"]["state"] == state);
    };
    run_disconnected(&project, "relay", || wait_for_relay_state("reconnecting"));
    wait_for_relay_state("connected");
    project.assert_echo("back again");
}

#[test]
#[ignore = "needs Docker"]
fn backup_restores_state_after_volumes_are_deleted() {
    let project = Project::start_new(&[]);
    project.grant_test_peer();
    project.assert_echo("before");
    wait_for_deliveries(&project, 1);
    let get_state = || [&["id"][..], &["trust", "list"], &["inbox"]].map(|args| project.run_json(args));
    let (before, archive) = (get_state(), tempfile::NamedTempFile::new().unwrap());
    let create_command =
        || project.create_command(crate::project::get_repository_root().join("deploy/doorkeep"));
    expect_success(
        create_command().args(["backup", "-"]).stdout(archive.reopen().unwrap()).output().unwrap(),
    );

    expect_success(project.run_compose(&["--profile", "cli", "down", "--volumes"]));
    expect_success(
        create_command().args(["restore", "-"]).stdin(File::open(archive.path()).unwrap()).output().unwrap(),
    );
    project.start_containers();
    project.run_json(&["resume"]);
    assert_eq!(get_state(), before);
    project.grant_test_peer();
    project.assert_echo("after");
}
