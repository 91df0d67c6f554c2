//! Startup and startup errors.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, path::Path};

use doorkeep_tests::{Cli, ServiceId, Stack, wait_until};
use doorkeep_threadline::Identity;

#[test]
fn demo_prints_scenario_and_cleans_up() {
    let stack = Stack::new("");
    let temp_directory = stack.get_path("tmp");
    fs::create_dir(&temp_directory).unwrap();
    let demo = stack.create_command("doorkeep").arg("demo").env("TMPDIR", &temp_directory).output().unwrap();
    let stdout = String::from_utf8_lossy(&demo.stdout);
    assert!(demo.status.success(), "{demo:?}");
    for line in
        ["refused: the sender is untrusted", "Echo: Hello again.", "not_telegram_bound", "echo-jev succeeded"]
    {
        assert!(stdout.contains(line), "{line}:\n{stdout}");
    }
    assert_eq!(fs::read_dir(&temp_directory).unwrap().count(), 0);
    let uses_temp_directory = |process: fs::DirEntry| {
        String::from_utf8_lossy(&fs::read(process.path().join("cmdline")).unwrap_or_default())
            .contains(temp_directory.to_str().unwrap())
    };
    wait_until("the demo's processes to exit", || {
        !fs::read_dir("/proc").unwrap().flatten().any(uses_temp_directory)
    });
}

#[test]
fn startup_errors_include_remedy() {
    let mut stack = Stack::new("");
    assert!(stack.run_expecting_failure(&["status"]).contains("is not running at http://127."));
    assert!(stack.run_expecting_failure(&["read"]).contains("only inside a session"));

    let conflicting_listener = TcpListener::bind(stack.get_address(ServiceId::INGRESS)).unwrap();
    assert!(stack.start_all_expecting_failure().contains(
        "is already in use; stop the program that listens there, or set another `listen` under [ingress]"
    ));
    drop(conflicting_listener);

    stack.env.push(("PATH".into(), "/nowhere".into()));
    assert!(stack.start_all_expecting_failure().contains("tmux is not installed; install it"));
    stack.env.clear();

    stack.start_all();
    assert!(stack.start_all_expecting_failure().contains("is already running on"));
    stack.run_expecting_success(&["status"]);

    fs::write(stack.home_directory().join("doorkeep.toml"), "name = 'a'\n\n[trust]\nlisten = 7402\n")
        .unwrap();
    assert!(stack.start_all_expecting_failure().contains("doorkeep.toml, line 4: invalid type"));
}

#[test]
fn corrupt_or_newer_database_fails_startup_and_is_not_modified() {
    let mut stack = Stack::start_new("");
    stack.stop_service(ServiceId::TRUST);
    let file = stack.home_directory().join("trust/trust.db");
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(stack.start_all_expecting_failure().contains("upgrade Doorkeep"));
    fs::write(&file, "not a database, but somebody's grants all the same").unwrap();
    assert!(stack.start_all_expecting_failure().contains("trust.db: file is not a database"));
    assert!(fs::read_to_string(&file).unwrap().starts_with("not a database"));
}

#[test]
fn init_is_idempotent_and_sets_private_modes() {
    let mut stack = Stack::with_embedded_relay("");
    let (before, file) =
        ((stack.run_json(&["id"]), stack.get_operator_token()), stack.get_path("identity.json"));
    let other = Identity::generate();
    fs::write(&file, other.to_json()).unwrap();
    stack.run_expecting_success(&["init", "--identity", file.to_str().unwrap()]);
    assert_eq!((stack.run_json(&["id"]), stack.get_operator_token()), before);

    let new_home = stack.get_path("new");
    let created =
        stack.run_json(&["--home", new_home.to_str().unwrap(), "init", "--identity", file.to_str().unwrap()]);
    assert_eq!(created["fingerprint"], other.fingerprint().to_string());

    stack.start_all();
    let is_private = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o077 == 0;
    assert!(is_private(&new_home));
    for name in [
        "operator/token",
        "ingress/identity.json",
        "ingress/ingress.db",
        "ingress/ingress.db-wal",
        "session",
        "relay",
    ] {
        assert!(is_private(&stack.home_directory().join(name)), "{name}");
    }
}
