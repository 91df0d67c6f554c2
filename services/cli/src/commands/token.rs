//! `doorkeep token`.

use anyhow::{Result, ensure};
use doorkeep_config::token::TokenRole;
use serde_json::json;

use crate::{context::CommandContext, error::CliError, render::home as render};

#[derive(clap::Args)]
pub struct TokenArgs {
    role: TokenRole,
    /// Replace the token with a new one, which invalidates the old one
    #[arg(long)]
    rotate: bool,
    /// Invalidate the agent's token, and create no new one
    #[arg(long, conflicts_with = "rotate")]
    revoke: bool,
}

pub fn manage_token(context: &CommandContext, TokenArgs { role, rotate, revoke }: TokenArgs) -> Result<()> {
    let home = context.locate_home()?;
    if revoke {
        ensure!(role == TokenRole::Agent, CliError::TokenNotRevocable(role));
        home.replace_token(role, None).map_err(CliError::HomeUnusable)?;
        context.output.print_value(&json!({"revoked": true}), || render::TOKEN_REVOKED.into())
    } else if rotate {
        home.replace_token(role, Some(&role.generate_token())).map_err(CliError::HomeUnusable)?;
        context.output.print_value(&json!({"rotated": true}), || render::format_token_rotated(role))
    } else {
        let token = home.load_token(role).map_err(CliError::HomeUnusable)?;
        context.output.print_value(&json!({"token": token.reveal()}), || token.reveal().into())
    }
}
