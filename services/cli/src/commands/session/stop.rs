//! `doorkeep session stop`.

use anyhow::Result;
use doorkeep_proto::session::v1::StopSessionRequest;

use super::client::create_long_call_client;
use crate::{context::CommandContext, render::session as render};

#[derive(clap::Args)]
pub struct StopArgs {
    /// Its tmux name or its display name
    name: String,
    /// Also release its name and its binding
    #[arg(long)]
    forget: bool,
}

pub async fn stop_session(context: &CommandContext, StopArgs { name, forget }: StopArgs) -> Result<()> {
    let mut sessions = create_long_call_client(&context.create_operator_clients()?)?;
    let call = sessions.stop_session(StopSessionRequest { name, forget });
    let response = context.output.show_progress(render::STOP_PROGRESS, call).await?;
    let session = response.into_inner().session.unwrap_or_default();
    context.output.print_value(&session, || render::format_stopped(&session, forget))
}
