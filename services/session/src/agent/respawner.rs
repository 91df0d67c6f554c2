//! The operator's command that registers a refreshed session with their chat bridge.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::PathBuf,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use anyhow::Context;
use doorkeep_policy::refresh::Platform;
use doorkeep_rpc::session_env;
use doorkeep_system::run_blocking;
use tokio::{process::Command, time::timeout};
use tracing::Instrument;

use super::process::AgentProcess;
use crate::{
    model::{
        cause::{Cause, CauseCode, OutputTail},
        record::Binding,
    },
    settings::{Argv, Respawners},
};

const RESPAWNER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_STDERR_BYTES: u64 = 1000;

pub struct Respawner<'a> {
    process: AgentProcess<'a>,
    binding: &'a Binding,
    argv: &'a Argv,
}

impl<'a> Respawner<'a> {
    /// Returns `None` if the session's platform has no respawner.
    pub fn find_for_session(respawners: &'a Respawners, process: AgentProcess<'a>) -> Option<Self> {
        let binding = process.record.binding.as_ref()?;
        let argv = match binding.platform {
            Platform::Slack => respawners.slack.as_ref(),
            Platform::Telegram => respawners.telegram.as_ref(),
            Platform::Relay => None,
        };
        Some(Self { process, binding, argv: argv? })
    }

    pub async fn validate_program(&self) -> Result<(), Cause> {
        self.find_program().await.map(drop).map_err(|error| {
            Cause::new(
                CauseCode::RespawnerFailed,
                format_args!("the {} respawner: {error}", self.binding.platform),
            )
        })
    }

    pub async fn run_command(&self, refresh_id: &str) -> Result<(), Cause> {
        let (description, output_tail) = match self.wait_for_status(refresh_id).await {
            Ok((status, _)) if status.success() => return Ok(()),
            Ok((status, stderr)) => match run_blocking(move || read_stderr(stderr)).await {
                Ok(output) => (status.to_string(), output),
                Err(error) => (format!("{status}; cannot read its standard error: {error}"), None),
            },
            Err(error) => (format!("{error:#}"), None),
        };
        let message =
            format!("the session runs, but the {} respawner failed: {description}", self.binding.platform);
        Err(Cause { output_tail, ..Cause::new(CauseCode::RespawnerFailed, message) })
    }

    /// Also returns the file that received the command's standard error.
    async fn wait_for_status(&self, refresh_id: &str) -> anyhow::Result<(ExitStatus, File)> {
        let AgentProcess { launcher, tmux, record } = self.process;
        // Not a pipe, which a daemon that the command starts would hold open.
        let stderr = run_blocking(tempfile::tempfile).await.context("cannot create a temporary file")?;
        let mut command = Command::new(self.find_program().await?);
        command.args(&self.argv.args).current_dir(launcher.environment.home.path()).envs([
            (session_env::NAME, record.tmux_name.as_str()),
            ("DOORKEEP_SESSION_NAME", &record.name),
            ("DOORKEEP_PLATFORM", self.binding.platform.into()),
            ("DOORKEEP_PLATFORM_ID", &self.binding.id),
            ("DOORKEEP_RESUME_ID", &record.conversation.resume_id),
            ("DOORKEEP_REFRESH_ID", refresh_id),
        ]);
        command.env("DOORKEEP_TMUX_SOCKET", tmux.socket());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr.try_clone()?).kill_on_drop(true);
        let status =
            timeout(RESPAWNER_TIMEOUT, command.status()).instrument(tracing::info_span!("respawner")).await;
        Ok((status.ok().context("it did not exit within 30 s")??, stderr))
    }

    async fn find_program(&self) -> anyhow::Result<PathBuf> {
        let program = self.argv.program.clone();
        self.process.launcher.run_blocking(move |environment| environment.find_program(&program)).await
    }
}

fn read_stderr(mut file: File) -> io::Result<Option<OutputTail>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_STDERR_BYTES).read_to_end(&mut bytes)?;
    Ok(OutputTail::new(String::from_utf8_lossy(&bytes).trim_end().into()))
}
