//! `doorkeep session restart-all`.

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use doorkeep_proto::session::v1::RestartAllRequest;

use super::{client::create_long_call_client, refresh::RefreshOptions};
use crate::{context::CommandContext, render::session::RESTART_ALL_PROGRESS};

#[derive(clap::Args)]
pub struct RestartAllArgs {
    /// Skip this session
    #[arg(long = "exclude", value_name = "TMUX_NAME", value_parser = NonEmptyStringValueParser::new())]
    exclude_session: Option<String>,
    #[command(flatten)]
    options: RefreshOptions,
}

pub async fn restart_all(context: &CommandContext, args: RestartAllArgs) -> Result<()> {
    let RefreshOptions { force, reason, follow_up_prompt } = args.options;
    let exclude_session = args.exclude_session.unwrap_or_default();
    let request = RestartAllRequest { reason, exclude_session, force, follow_up_prompt };
    let mut sessions = create_long_call_client(&context.create_operator_clients()?)?;
    let response = context.output.show_progress(RESTART_ALL_PROGRESS, sessions.restart_all(request)).await?;
    context.output.print_rows(&response.into_inner().results)
}
