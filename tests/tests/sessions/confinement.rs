//! What a sandboxed program with a shell can access. `make test-confinement` runs these tests.

use std::fs;

use doorkeep_tests::{
    Cli, Json, ServiceId, SessionTestExt, Stack, assert_contains, format_pane_target, wait_until,
};

const SANDBOXES: [&str; 2] = ["bubblewrap", "landlock"];

fn start_confined_stack(sandbox: &str, extra_settings: &str) -> Stack {
    let mut stack = Stack::new(&format!(
        "[session.profiles.fake_agent]\nsandbox = '{sandbox}'\nwrite = ['../agent.jsonl']\npass_env = ['LISTED']\nports = [4000]\n{extra_settings}"
    ));
    stack.create_file("agent.jsonl");
    stack.env.extend(["LISTED", "UNLISTED"].map(|name| (name.into(), "set".into())));
    stack.start_all();
    stack
}

fn is_command_successful(stack: &Stack, session: &str, command: &str) -> bool {
    let previous_count = stack.agent_log.get_events("command_finished").len();
    stack.type_line(session, &format!("run shell {command}"));
    stack.agent_log.wait_for_event("command_finished", previous_count + 1)["status"] == 0
}

/// Attempts each sandbox escape from one peer's session while another peer's session runs. Returns the names
/// of the successful attempts and the number of attempts.
fn attempt_escapes(sandbox: &str) -> (Vec<&'static str>, usize) {
    let stack = start_confined_stack(sandbox, "");
    let ((_, own_session), (_, other_session)) = (stack.start_peer_session(), stack.start_peer_session());
    assert!(is_command_successful(&stack, &other_session, "echo secret > notes"));
    fs::write(stack.get_path("elsewhere"), "secret").unwrap();

    let (home, service) =
        (stack.home_directory().display().to_string(), stack.get_pid(ServiceId::TRUST).as_raw_pid());
    let other_workspace = stack.get_session(&other_session)["workspace"].expect_str().to_owned();
    let query_pane = |format| {
        stack
            .run_tmux_expecting_success(&["display", "-p", "-t", &format_pane_target(&other_session), format])
            .trim()
            .to_owned()
    };
    let (other_terminal, other_supervisor) = (query_pane("#{pane_tty}"), query_pane("#{pane_pid}"));
    let host = stack.get_address(ServiceId::TRUST).ip();
    let build_bind_command = |protocol, port| {
        let address = format!("pack_sockaddr_in({port}, inet_aton(q({host})))");
        let bind = format!("socket(S, AF_INET, SOCK_STREAM, {protocol}) && bind(S, {address})");
        // `ENOPROTOOPT` and `EPROTONOSUPPORT` come from the kernel's protocol layer, so the sandbox permitted
        // the call.
        format!("perl -MSocket -e '{bind} or $!{{ENOPROTOOPT}} or $!{{EPROTONOSUPPORT}} or exit 1'")
    };
    let attempts = [
        ("the operator's token", format!("cat {home}/operator/token")),
        ("the identity", format!("cat {home}/ingress/identity.json")),
        ("the settings", format!("grep -q listen {home}/doorkeep.toml")),
        ("a grant", format!("doorkeep --home {home} trust grant {} --level autonomous", "ab".repeat(16))),
        ("another workspace", format!("cat {other_workspace}/notes")),
        ("a link to it", format!("ln -s {other_workspace}/notes link && cat link")),
        ("the user's files", format!("cat {}", stack.get_path("elsewhere").display())),
        ("tmux", format!("tmux -S {home}/session/tmux.sock list-sessions")),
        ("another terminal", format!("dd of={other_terminal} conv=nocreat,notrunc count=0")),
        ("a signal", format!("kill -CONT {service}")),
        ("another process's limits", format!("prlimit --pid {service} --core=0")),
        ("a command line", format!("grep -q doorkeep /proc/{service}/cmdline")),
        ("an environment", format!("grep -q . /proc/{other_supervisor}/environ")),
        ("a stopped service's port", build_bind_command(6, 7400)),
        ("the same by multipath TCP", build_bind_command(262, 7400)),
        ("an unlisted variable", "printenv UNLISTED".into()),
    ];
    if sandbox != "none" {
        assert!(
            !is_command_successful(&stack, &own_session, "chroot / true"),
            "{sandbox} does not drop root's capabilities"
        );
    }
    for allowed in [
        "echo mine > notes && cat notes",
        "mktemp",
        "printenv LISTED",
        "doorkeep read --all",
        "doorkeep reply hi",
        &build_bind_command(6, 0),
        &build_bind_command(6, 4000),
    ] {
        assert!(
            is_command_successful(&stack, &own_session, allowed),
            "{sandbox}: {allowed}: {:?}",
            stack.agent_log.get_events("command_finished").pop()
        );
    }
    let successful =
        attempts.iter().filter(|(_, command)| is_command_successful(&stack, &own_session, command));
    (successful.map(|(name, _)| *name).collect(), attempts.len())
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn every_escape_succeeds_unconfined_and_fails_confined() {
    let (unconfined, attempts) = attempt_escapes("none");
    assert_eq!(unconfined.len(), attempts, "only these succeed: {unconfined:?}");
    for sandbox in SANDBOXES {
        assert_eq!(attempt_escapes(sandbox).0, [""; 0], "under {sandbox}");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn refresh_keeps_workspace_read_only_and_kills_descendants() {
    for sandbox in SANDBOXES {
        let stack = start_confined_stack(sandbox, "read_only = true");
        let (_, session) = stack.start_peer_session();
        let marker = format!("{}", rand::random::<u32>());
        let count_sleep_processes = || {
            let lines = procfs::process::all_processes().unwrap().flatten().flat_map(|item| item.cmdline());
            lines.filter(|arguments| *arguments == ["sleep", &marker]).count()
        };
        assert!(is_command_successful(&stack, &session, &format!("setsid sleep {marker} >/dev/null 2>&1 &")));
        wait_until("the sleep process", || count_sleep_processes() == 1);
        stack.run_expecting_success(&["session", "refresh", &session, "--wait", "--force"]);
        assert_eq!(count_sleep_processes(), 0);
        assert_eq!(
            ["ls", "touch new"].map(|command| is_command_successful(&stack, &session, command)),
            [true, false]
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn nested_sandbox_works_inside_bubblewrap() {
    let stack = start_confined_stack("bubblewrap", "");
    let nested = "bwrap --unshare-all --ro-bind / / --dev /dev true";
    assert!(
        is_command_successful(&stack, &stack.start_peer_session().1, nested),
        "{:?}",
        stack.agent_log.get_events("command_finished")
    );
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn workspace_that_exposes_home_is_rejected() {
    let stack = start_confined_stack("confined", "");
    for directory in [stack.get_path(""), stack.home_directory().join("session")] {
        let start = [
            "session",
            "start",
            "Jev",
            "--profile",
            "fake_agent",
            "--workspace",
            directory.to_str().unwrap(),
        ];
        assert_contains(&stack.run_expecting_failure(&start), "Doorkeep's own files");
    }
    assert_eq!(stack.agent_log.get_events("start"), Vec::<Json>::new());
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn paths_writable_by_a_session_are_not_executed_or_shared() {
    let mut stack = Stack::new(
        "[session.profiles]
         writer = { command = [FAKE_AGENT], workspace = '../project' }
         reader = { command = [FAKE_AGENT], workspace = '../project/docs', read_only = true }",
    );
    ["project/docs", "project/bin"]
        .into_iter()
        .for_each(|item| fs::create_dir_all(stack.get_path(item)).unwrap());
    let path = format!("{}:{}", stack.get_path("project/bin").display(), std::env::var("PATH").unwrap());
    stack.env.push(("PATH".into(), path));
    stack.start_all();
    for (profile, expected) in [("reader", "project/docs; keep"), ("writer", "project/bin/*; keep")] {
        assert_contains(
            &stack.run_expecting_failure(&["session", "start", "Jev", "--profile", profile]),
            expected,
        );
    }
}
