//! One compose project on free ports, removed with its networks and volumes when dropped.

use std::{
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::LazyLock,
};

use doorkeep_tests::{Json, wait_for_value};
use uuid::Uuid;

pub const SERVICES: [&str; 4] = ["relay", "relay-ingress", "trust", "session"];
const FILES: &str = "docker-compose.yml:tests/tests/compose/docker-compose.yml";

/// Built once from the repository. The image is kept, because its layers are the next run's build cache.
pub static IMAGE: LazyLock<&str> = LazyLock::new(|| {
    let image = "doorkeep:test";
    expect_success(Project::new(get_repository_root(), image, &[]).run_compose(&["build"]));
    image
});

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub struct Project {
    name: String,
    directory: PathBuf,
    image: String,
    files: String,
}

impl Project {
    pub fn new(directory: &Path, image: &str, overrides: &[&str]) -> Self {
        Self {
            name: format!("doorkeep-test-{}", &Uuid::new_v4().to_string()[..8]),
            directory: directory.into(),
            image: image.into(),
            files: [&[FILES], overrides].concat().join(":"),
        }
    }

    pub fn start_new(overrides: &[&str]) -> Self {
        let project = Self::new(get_repository_root(), &IMAGE, overrides);
        project.start_containers();
        project
    }

    pub fn start_containers(&self) {
        expect_success(self.run_compose(&["up", "--detach", "--wait", "--wait-timeout", "180"]));
    }

    /// Returns a command whose environment selects this project.
    pub fn create_command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.directory).stdin(Stdio::null()).envs([
            ("COMPOSE_PROJECT_NAME", self.name.as_str()),
            ("COMPOSE_FILE", &self.files),
            ("DOORKEEP_IMAGE", &self.image),
            ("CARGO_PROFILE", "dev"),
            ("BUILDKIT_PROGRESS", "plain"),
        ]);
        for service in ["RELAY", "INGRESS", "TRUST", "SESSION"] {
            command.env(format!("DOORKEEP_{service}_PORT"), "0");
        }
        command
    }

    pub fn run_compose(&self, args: &[&str]) -> Output {
        static IS_PLUGIN: LazyLock<bool> =
            LazyLock::new(|| run_docker(&["compose", "version"]).status.success());
        let mut command = self.create_command(if *IS_PLUGIN { "docker" } else { "docker-compose" });
        command.args(IS_PLUGIN.then_some("compose")).args(args).output().unwrap()
    }

    pub fn run_shell(&self, service: &str, script: &str) -> Output {
        self.run_compose(&["exec", "-T", service, "sh", "-c", script])
    }

    pub fn inspect_container(&self, service: &str) -> Json {
        let id = expect_success(self.run_compose(&["ps", "--all", "--quiet", service]));
        serde_json::from_str(&expect_success(run_docker(&["inspect", "--format", "{{json .}}", &id])))
            .unwrap()
    }

    pub fn run_doorkeep(&self, args: &[&str]) -> Output {
        self.create_command(self.directory.join("deploy/doorkeep")).args(args).output().unwrap()
    }

    #[track_caller]
    pub fn run_json(&self, args: &[&str]) -> Json {
        serde_json::from_str(&expect_success(self.run_doorkeep(&[args, &["--json"]].concat()))).unwrap()
    }

    /// Returns the status once ingress responds, even if the command fails because of another service.
    pub fn get_status(&self) -> Json {
        wait_for_value("the status of ingress", || {
            let status: Json =
                serde_json::from_slice(&self.run_doorkeep(&["status", "--json"]).stdout).ok()?;
            status.get("inbox").is_some().then_some(status)
        })
    }

    pub fn get_network_name(&self, name: &str) -> String {
        format!("{}_{name}", self.name)
    }

    pub fn get_operator_token(&self) -> String {
        expect_success(self.run_doorkeep(&["token", "operator"]))
    }

    pub fn grant_test_peer(&self) {
        let peer = self.run_json(&["peer", "id"]);
        self.run_json(&["trust", "grant", peer["fingerprint"].expect_str(), "--level", "trusted"]);
    }

    /// Sends `text` as the test peer, and asserts that the echo agent replies.
    #[track_caller]
    pub fn assert_echo(&self, text: &str) {
        let exchange = self.run_json(&["peer", "send", text, "--wait", "60s"]);
        assert_eq!(exchange["acked"], true, "{exchange}");
        assert!(exchange["answer"].as_str().is_some_and(|response| response.contains(text)), "{exchange}");
    }

    /// Calls trust's `GetStatus` with the host's grpcurl, through the published port.
    pub fn get_status_with_grpcurl(&self, options: &[&str]) -> Output {
        let address = expect_success(self.run_compose(&["port", "trust", "7402"]));
        let mut grpcurl = Command::new("grpcurl");
        grpcurl.args(options).args([&address, "doorkeep.trust.v1.TrustService/GetStatus"]);
        grpcurl.output().expect("grpcurl is on PATH")
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", combine_output(&self.run_compose(&["logs", "--tail", "40"])));
        }
        self.run_compose(&["--profile", "cli", "down", "--volumes", "--remove-orphans"]);
    }
}

pub fn run_docker(args: &[&str]) -> Output {
    Command::new("docker").args(args).output().expect("docker is on PATH")
}

/// Asserts that a command succeeded, and returns its trimmed stdout.
#[track_caller]
pub fn expect_success(output: Output) -> String {
    assert!(output.status.success(), "{}", combine_output(&output));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Asserts that a command failed, and returns its stdout and stderr.
#[track_caller]
pub fn expect_failure(output: Output) -> String {
    assert!(!output.status.success(), "the command succeeded: {}", combine_output(&output));
    combine_output(&output)
}

pub fn combine_output(output: &Output) -> String {
    String::from_utf8_lossy_owned([&output.stdout[..], &output.stderr].concat())
}
