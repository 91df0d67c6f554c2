//! Removal of an agent's directories without `CAP_DAC_OVERRIDE`.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    process::Command,
};

use doorkeep_tests::{
    Cli, OPERATOR_SESSION, ServiceId, SessionTestExt, Stack, run_without_dac_override, wait_until,
};

/// Creates read-only, inaccessible and deep directories in `directory`, and a link to `outside`.
fn create_restricted_tree(directory: &Path, outside: &Path) {
    let script = r#"mkdir -p "$0" && cd "$0" && mkdir -p read-only/closed "$(printf 'd/%.0s' $(seq 1500))" &&
        touch read-only/file read-only/closed/file && ln -s "$1" read-only/link &&
        chmod 0 read-only/closed && chmod 500 read-only . && ! rm read-only/file 2>/dev/null"#;
    assert!(Command::new("sh").args(["-c", script]).args([directory, outside]).status().unwrap().success());
}

fn list_names(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn read_only_directories_are_removed_without_following_symlinks() {
    run_without_dac_override(|| {
        let mut stack = Stack::start_new("");
        let outside = stack.get_path("outside");
        fs::create_dir(&outside).unwrap();
        stack.create_file("outside/file");
        fs::set_permissions(&outside, PermissionsExt::from_mode(0o500)).unwrap();
        stack.start_operator_session();
        let agents = stack.home_directory().join("session/agents");
        let session_directory = agents.join("echo-jev.1");
        let is_clean =
            || list_names(&session_directory) == ["run", "state"] && list_names(&agents) == ["echo-jev.1"];

        create_restricted_tree(&session_directory.join("run"), &outside);
        let workspace = stack.home_directory().join("session/workspaces/echo-jev.1");
        fs::set_permissions(&workspace, PermissionsExt::from_mode(0o000)).unwrap();
        stack.run_expecting_success(&["session", "refresh", OPERATOR_SESSION, "--wait"]);
        wait_until("the old run directory to be removed", is_clean);

        stack.stop_service(ServiceId::SESSION);
        for parent in [&agents, &session_directory] {
            create_restricted_tree(&parent.join("discarded.0123456789abcdef"), &outside);
        }
        std::os::unix::fs::symlink(&outside, session_directory.join("discarded.fedcba9876543210")).unwrap();
        stack.start_all();
        wait_until("the discarded directories to be removed", is_clean);

        create_restricted_tree(&session_directory.join("state"), &outside);
        stack.run_expecting_success(&["session", "stop", OPERATOR_SESSION, "--forget"]);
        wait_until("the session's directories to be removed", || list_names(&agents).is_empty());
        assert!(!workspace.exists());
        assert_eq!(
            (list_names(&outside), outside.metadata().unwrap().mode() & 0o777),
            (vec!["file".into()], 0o500)
        );
        fs::set_permissions(&outside, PermissionsExt::from_mode(0o700)).unwrap();
    });
}
