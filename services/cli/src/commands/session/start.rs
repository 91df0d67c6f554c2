//! `doorkeep session start`.

use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use doorkeep_proto::session::v1::{StartSessionRequest, start_session_request::Binding};

use super::client::create_long_call_client;
use crate::{context::CommandContext, error::CliError, render::session as render};

#[derive(clap::Args)]
pub struct StartArgs {
    /// Its display name, such as Jev; without --profile, also its tmux name
    name: String,
    /// Its launch profile: `echo`, or one from the settings [default: that of the stopped session]
    #[arg(long)]
    profile: Option<String>,
    /// Bind it to a Telegram topic
    #[arg(long, value_name = "ID", allow_negative_numbers = true, conflicts_with = "slack_channel")]
    telegram_topic: Option<String>,
    /// Bind it to a Slack conversation
    #[arg(long, value_name = "ID")]
    slack_channel: Option<String>,
    /// Its working directory [default: the profile's, or a private one]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

impl StartArgs {
    fn into_request(self) -> Result<StartSessionRequest> {
        let workspace = self.workspace.map(path::absolute).transpose().context(CliError::InvalidWorkspace)?;
        let telegram_binding = self.telegram_topic.map(Binding::TelegramTopic);
        Ok(StartSessionRequest {
            name: self.name,
            profile: self.profile.unwrap_or_default(),
            binding: telegram_binding.or(self.slack_channel.map(Binding::SlackChannel)),
            workspace: workspace.unwrap_or_default().to_str().context(CliError::WorkspaceNotUtf8)?.into(),
        })
    }
}

pub async fn start_session(context: &CommandContext, args: StartArgs) -> Result<()> {
    let mut sessions = create_long_call_client(&context.create_operator_clients()?)?;
    let call = sessions.start_session(args.into_request()?);
    let response = context.output.show_progress(render::START_PROGRESS, call).await?;
    let session = response.into_inner().session.unwrap_or_default();
    context.output.print_value(&session, || render::format_started(&session))
}
