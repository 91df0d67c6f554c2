//! Runs `doorkeep` commands, checks their exit status and parses their output.

use std::process::Output;

use crate::{json::Json, wait::wait_for_value};

pub trait Cli {
    /// Runs `doorkeep` with `args` until it exits.
    fn run_command(&self, args: &[&str]) -> Output;

    /// Asserts exit status 0, and returns stdout.
    #[track_caller]
    fn run_expecting_success(&self, args: &[&str]) -> String {
        let output = self.run_command(args);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "doorkeep {:.200}: {stderr}", args.join(" "));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Asserts exit status 1, and returns stderr.
    #[track_caller]
    fn run_expecting_failure(&self, args: &[&str]) -> String {
        let output = self.run_command(args);
        assert_eq!(output.status.code(), Some(1), "doorkeep {:.200}: {output:?}", args.join(" "));
        String::from_utf8(output.stderr).unwrap()
    }

    /// Adds `--json`, asserts exit status 0, and parses stdout.
    #[track_caller]
    fn run_json(&self, args: &[&str]) -> Json {
        self.run_expecting_success(&[&["--json"], args].concat()).parse().unwrap()
    }

    /// Like [`Self::run_json`], but returns `None` if the command fails.
    #[track_caller]
    fn try_run_json(&self, args: &[&str]) -> Option<Json> {
        let output = self.run_command(&[&["--json"], args].concat());
        output.status.success().then(|| serde_json::from_slice(&output.stdout).unwrap())
    }

    /// Like [`Self::run_json`], for a command that prints an array.
    #[track_caller]
    fn run_json_list(&self, args: &[&str]) -> Vec<Json> {
        self.run_json(args).expect_array().to_vec()
    }

    /// Returns the status once ingress responds. The keys of another service that does not respond are absent.
    #[track_caller]
    fn get_status(&self) -> Json {
        wait_for_value("the status of ingress", || {
            let status: Json =
                serde_json::from_slice(&self.run_command(&["status", "--json"]).stdout).unwrap();
            status.get("inbox").is_some().then_some(status)
        })
    }

    #[track_caller]
    fn get_counter(&self, name: &str) -> u64 {
        self.run_json(&["status"])["counters"][name].as_u64().unwrap()
    }

    fn get_operator_token(&self) -> String {
        self.run_expecting_success(&["token", "operator"]).trim().into()
    }
}
