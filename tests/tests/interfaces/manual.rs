//! Runs the examples of `docs/grpc.md` verbatim, and checks that the tests in the threat model exist.

use std::{env, process::Command};

use doorkeep_tests::{ServiceId, Stack, find_binary};

const MANUAL: &str = include_str!("../../../docs/grpc.md");
const THREAT_MODEL: &str = include_str!("../../../docs/threat-model.md");
const END_OF_EXAMPLE: &str = "--- end of example ---";

/// Returns each `sh` block with the `text` block that follows it, if any.
fn parse_examples() -> Vec<(&'static str, &'static str)> {
    let mut examples = Vec::new();
    for block in MANUAL.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => examples.push((commands, "")),
            ("text", output) => examples.last_mut().unwrap().1 = output,
            (language, _) => panic!("a `{language}` block is not supported"),
        }
    }
    examples
}

/// Returns whether `actual` contains the lines of `expected` in order. `...` is a wildcard.
fn matches_expected_output(actual: &str, expected: &str) -> bool {
    let mut rest = actual;
    expected
        .lines()
        .flat_map(|line| line.split("..."))
        .all(|part| rest.split_once(part.trim()).map(|(_, after)| rest = after).is_some())
}

#[test]
#[ignore = "needs grpcurl"]
fn grpc_examples_print_documented_output() {
    let mut stack = Stack::with_embedded_relay("");
    stack.start_all();
    let examples = parse_examples();
    let mut script: String =
        examples.iter().flat_map(|(commands, _)| [commands, "echo '", END_OF_EXAMPLE, "'\n"]).collect();
    for service in ServiceId::CORE {
        let address = stack.get_address(service);
        script = script.replace(&format!("127.0.0.1:{}", address.port()), &address.to_string());
    }
    let path =
        format!("{}:{}", find_binary("doorkeep").parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell
        .arg("-c")
        .arg(format!("exec 2>&1\n{script}"))
        .env("PATH", path)
        .env("DOORKEEP_HOME", stack.home_directory());
    let actual = String::from_utf8(shell.output().unwrap().stdout).unwrap();

    let actual: Vec<_> = actual.split(END_OF_EXAMPLE).collect();
    assert_eq!(actual.len(), examples.len() + 1, "{actual:#?}");
    for ((commands, expected), actual) in examples.into_iter().zip(actual) {
        let is_match = if expected.is_empty() {
            actual.trim().is_empty()
        } else {
            matches_expected_output(actual, expected)
        };
        assert!(is_match, "{commands}\nprinted:{actual}\nbut the manual shows:\n{expected}");
    }
}

#[test]
fn tests_named_in_threat_model_exist() {
    let mut grep = Command::new("grep");
    grep.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    grep.args(["-rhoE", "--include=*.rs", r"fn \w+\(\)", "libs", "services", "tests"]);
    let functions = String::from_utf8(grep.output().unwrap().stdout).unwrap();

    let last_cells = THREAT_MODEL.lines().filter_map(|row| row.strip_suffix('|')?.rsplit('|').next());
    let quoted = last_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let names = Vec::from_iter(quoted.filter(|name| !name.ends_with(".rs")));
    assert!(!names.is_empty());
    for name in names {
        assert!(functions.contains(&format!("fn {name}()")), "there is no test {name}");
    }
}
