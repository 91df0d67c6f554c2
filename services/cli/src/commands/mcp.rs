//! `doorkeep mcp`.

use std::env;

use anyhow::Result;
use doorkeep_config::token::TokenRole;
use doorkeep_rpc::session_env;
use rmcp::{ServerHandler, ServiceExt};

use crate::{
    context::CommandContext,
    mcp::{OperatorTools, SessionTools},
};

#[derive(clap::Args)]
pub struct McpArgs {
    /// Serve a session's tools or fail, and never those of the operator's agent
    #[arg(long)]
    session: bool,
}

pub async fn serve_mcp(context: &CommandContext, args: McpArgs) -> Result<()> {
    if args.session || env::var_os(session_env::NAME).is_some() {
        serve_on_stdio(SessionTools::from_env()?).await
    } else {
        serve_on_stdio(OperatorTools::new(&context.create_clients(TokenRole::Agent)?)?).await
    }
}

async fn serve_on_stdio(tools: impl ServerHandler) -> Result<()> {
    tools.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
