//! Command-line behavior in a shell: pipes, color, progress, completions and errors.

use std::{
    io::{self, Read},
    process::Command,
};

use doorkeep_tests::{Cli, Stack, find_binary};
use pty_process::blocking;

/// Runs `doorkeep` on a pseudoterminal, and returns its output.
fn run_on_terminal(stack: &Stack, args: &[&str], no_color: &str) -> String {
    let (mut terminal, device) = blocking::open().unwrap();
    terminal.resize(pty_process::Size::new(24, 100)).unwrap();
    let command = blocking::Command::new(find_binary("doorkeep")).args(args).env_clear();
    let command = command
        .env("DOORKEEP_HOME", stack.home_directory())
        .envs([("TERM", "xterm"), ("NO_COLOR", no_color)]);
    let (mut child, mut output) = (command.spawn(device).unwrap(), Vec::new());
    // Reading a pseudoterminal fails with `EIO` once the other side is closed.
    terminal.read_to_end(&mut output).ok();
    child.wait().unwrap();
    String::from_utf8(output).unwrap()
}

#[test]
fn closed_pipe_exits_without_error_output() {
    let stack = Stack::start_new("");
    let create_closed_pipe = || io::pipe().unwrap().1;
    for args in [
        &["status"][..],
        &["trust", "list"],
        &["trust", "export"],
        &["completions", "zsh"],
        &["--help"],
        &["console"],
    ] {
        let output =
            stack.create_command("doorkeep").args(args).stdout(create_closed_pipe()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{args:?}: {output:?}");
    }
    let failed = stack
        .create_command("doorkeep")
        .args(["why", "nothing"])
        .stderr(create_closed_pipe())
        .status()
        .unwrap();
    assert_eq!(failed.code(), Some(1));
}

#[test]
fn color_and_progress_are_shown_only_on_terminal() {
    let mut stack = Stack::with_embedded_relay("");
    stack.start_all();
    let help = ["trust", "grant", "--help"];
    assert!(run_on_terminal(&stack, &help, "").contains('\x1b'));
    for uncolored in [run_on_terminal(&stack, &help, "1"), stack.run_expecting_success(&help)] {
        assert!(
            !uncolored.contains('\x1b') && uncolored.contains("doorkeep trust grant --pending"),
            "{uncolored}"
        );
    }

    let wait = ["peer", "send", "hello", "--wait", "1s"];
    assert!(run_on_terminal(&stack, &wait, "").contains("Waiting for an answer"));
    assert_eq!(stack.run_command(&wait).stderr, b"");
}

#[test]
fn bash_completes_level_option() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(doorkeep trust grant --level ve); COMP_CWORD=4
        _doorkeep doorkeep ve --level; echo "${COMPREPLY[@]}""#;
    let output = Command::new("bash").args(["-c", script]).arg(find_binary("doorkeep")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "verified\n", "{output:?}");
}

#[test]
fn errors_suggest_next_command() {
    let mut stack = Stack::new("");
    assert!(stack.run_expecting_failure(&["inbox"]).contains("`doorkeep up`"));
    stack.start_all();
    for (args, expected) in [
        (&["why", "nothing"][..], "`doorkeep inbox`"),
        (&["session", "refresh", "nobody"], "`doorkeep session list`"),
        (&["session", "outcome", "none"], "`doorkeep session refresh`"),
        (&["trust", "grant", "nobody", "--level", "verified"], "`doorkeep trust grant --help`"),
        (&["invite", "accept", "nonsense", "--level", "verified"], "`doorkeep invite accept --help`"),
    ] {
        let stderr = stack.run_expecting_failure(args);
        assert!(stderr.contains(expected), "{args:?}: {stderr}");
    }
}
