//! Having this test also makes `cargo test` build the binary, which the end-to-end tests run.

#[test]
fn invalid_usage_exits_with_2_and_names_the_choices() {
    let output =
        std::process::Command::new(env!("CARGO_BIN_EXE_doorkeep")).args(["mode", "on"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("enforce, dry-run, off"));
}

#[test]
fn json_failure_is_one_object_with_a_code_on_standard_error() {
    let home = tempfile::tempdir().unwrap();
    for (arguments, expected_code) in [(&["id"][..], "home_unusable"), (&["restore", "-"], "invalid_archive")]
    {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_doorkeep"));
        let output = command.arg("--json").arg("--home").arg(home.path()).args(arguments).output().unwrap();
        assert_eq!((output.status.code(), &*output.stdout), (Some(1), &b""[..]));
        let failure: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
        assert_eq!(failure["code"], expected_code);
        assert!(failure["message"].is_string(), "{failure}");
    }
}
