//! Having this test also makes `cargo test` build the binary, which the end-to-end tests run.

#[test]
fn uninitialized_home_error_suggests_init() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_doorkeep-trust"))
        .args(["--home", "/nonexistent"])
        .output()
        .unwrap();
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("run `doorkeep init`")
    );
}
