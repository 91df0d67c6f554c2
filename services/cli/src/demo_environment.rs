//! A `doorkeep up` on a temporary home, and the child processes that `demo` runs against it.

use std::{
    env, fs,
    net::TcpListener,
    path::PathBuf,
    process::{Output, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use doorkeep_config::Home;
use doorkeep_proto::{
    ingress::v1::{Relay, RelayState},
    session::v1::Session,
};
use rustix::process::{Pid, Signal, kill_process};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use tokio::{
    process::{Child, Command},
    time::{Instant, sleep},
};

use crate::{error::CliError, services::list_service_ids};

const START_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct DemoEnvironment {
    home: Home,
    services: Child,
}

impl DemoEnvironment {
    pub fn start_services(home: Home) -> Result<Self> {
        fs::write(home.settings_file(), build_settings()?)?;
        let log = fs::File::create(get_log_path(&home))?;
        let services = build_command(&home, &["up"])?.stdout(Stdio::null()).stderr(log).spawn()?;
        Ok(Self { home, services })
    }

    pub async fn wait_until_connected(&mut self) -> Result<()> {
        #[derive(Deserialize)]
        struct Status {
            relay: Relay,
        }
        let deadline = Instant::now() + START_TIMEOUT;
        let is_connected = |status: Status| status.relay.state() == RelayState::Connected;
        while !self.query_json(&["status"]).await.is_ok_and(is_connected) {
            if self.services.try_wait()?.is_some() || Instant::now() > deadline {
                bail!(CliError::DemoStartFailed { log: fs::read_to_string(get_log_path(&self.home))? });
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    pub async fn run_command(&self, arguments: &[&str]) -> Result<Output> {
        Ok(build_command(&self.home, arguments)?.output().await?)
    }

    /// Runs a command with `--json`, and deserializes its result.
    pub async fn query_json<T: DeserializeOwned>(&self, arguments: &[&str]) -> Result<T> {
        let output = self.run_command(&[arguments, &["--json"]].concat()).await?;
        let (command, stderr) = (arguments.join(" "), String::from_utf8_lossy_owned(output.stderr));
        ensure!(output.status.success(), CliError::DemoStepFailed { command, output: stderr });
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// Stops the sessions first, since they would outlive the services.
    pub async fn stop_services(&mut self) {
        for session in self.query_json::<Vec<Session>>(&["session", "list"]).await.unwrap_or_default() {
            self.query_json::<IgnoredAny>(&["session", "stop", &session.tmux_session]).await.ok();
        }
        if let Some(pid) = self.services.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, Signal::TERM).ok();
            self.services.wait().await.ok();
        }
    }
}

/// Assigns a free port to each service. The listeners stay open until the end, so the ports differ.
fn build_settings() -> Result<String> {
    let (mut settings, mut listeners) = ("name = \"echo\"\n".to_owned(), Vec::new());
    for service in list_service_ids() {
        let listener = TcpListener::bind("127.0.0.1:0").context(CliError::NoFreePort)?;
        settings += &format!("[{}]\nlisten = \"{}\"\n", service.key, listener.local_addr()?);
        listeners.push(listener);
    }
    Ok(settings)
}

fn get_log_path(home: &Home) -> PathBuf {
    home.path().join("log")
}

/// The child has its own process group, so that Ctrl-C reaches only the demo, which cleans up.
fn build_command(home: &Home, arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("--home").arg(home.path()).args(arguments).env_remove(doorkeep_rpc::session_env::NAME);
    command.stdin(Stdio::null()).process_group(0).kill_on_drop(true);
    Ok(command)
}
