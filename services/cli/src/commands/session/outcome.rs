//! `doorkeep session outcome`.

use anyhow::Result;
use doorkeep_proto::session::v1::{GetRefreshRequest, RefreshState};
use doorkeep_rpc::client::SessionClient;

use super::client::create_long_call_client;
use crate::{context::CommandContext, error::CliError, render::session as render};

#[derive(clap::Args)]
pub struct OutcomeArgs {
    /// The id that `session refresh` printed
    refresh_id: String,
    /// Wait until the refresh has ended
    #[arg(long)]
    wait: bool,
}

pub async fn show_outcome(context: &CommandContext, args: OutcomeArgs) -> Result<()> {
    let sessions = create_long_call_client(&context.create_operator_clients()?)?;
    report_refresh(context, sessions, GetRefreshRequest { refresh_id: args.refresh_id, wait: args.wait })
        .await
}

/// Fails if the refresh failed or was cancelled. With `--json`, it prints the refresh even then.
pub async fn report_refresh(
    context: &CommandContext,
    mut sessions: SessionClient,
    request: GetRefreshRequest,
) -> Result<()> {
    let response =
        context.output.show_progress(render::OUTCOME_PROGRESS, sessions.get_refresh(request)).await?;
    let refresh = response.into_inner().refresh.unwrap_or_default();
    let (tmux_name, cause) = (refresh.tmux_session.clone(), refresh.cause.clone());
    let error = match refresh.state() {
        RefreshState::Failed => Some(CliError::RefreshFailed { tmux_name, cause }),
        RefreshState::Cancelled => Some(CliError::RefreshCancelled { tmux_name, cause }),
        _ => None,
    };
    if context.output.is_json || error.is_none() {
        context.output.print_value(&refresh, || render::format_refresh_state(&refresh))?;
    }
    error.map_or(Ok(()), |error| Err(error.into()))
}
