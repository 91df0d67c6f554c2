//! `doorkeep session attach`.

use std::{
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
};

use anyhow::{Context, Result, bail, ensure};
use doorkeep_config::token::TokenRole;
use doorkeep_proto::session::v1::{ListSessionsRequest, SessionStatus};
use doorkeep_tmux::Tmux;

use crate::{context::CommandContext, error::CliError};

#[derive(clap::Args)]
pub struct AttachArgs {
    /// Its tmux name or its display name
    name: String,
}

/// A tmux name needs no token, so this also works in the session service's container.
pub async fn attach_to_session(context: &CommandContext, AttachArgs { name }: AttachArgs) -> Result<()> {
    let home = context.locate_home()?;
    let tmux = Tmux::new(home.tmux_socket())?;
    let tmux_name = match name.parse() {
        Ok(tmux_name) if tmux.has_session(&tmux_name).await? => tmux_name,
        _ if home.load_token(TokenRole::Operator).is_err_and(|error| !error.is::<io::Error>()) => {
            bail!(CliError::TmuxSessionNotFound { name, home: home.path().into() })
        }
        _ => {
            let tmux_name = find_running_session(context, name).await?;
            let parsed_name = tmux_name.parse()?;
            ensure!(tmux.has_session(&parsed_name).await?, CliError::SessionNotLocal { tmux_name });
            parsed_name
        }
    };
    ensure!(io::stdin().is_terminal(), CliError::TerminalRequired);
    Err(tmux.build_attach_command(&tmux_name).exec()).context(CliError::TmuxFailed)
}

/// Returns the tmux name of the session that `name` identifies.
async fn find_running_session(context: &CommandContext, name: String) -> Result<String> {
    let mut sessions = context.create_operator_clients()?.create_session_client()?;
    let mut items = sessions.list_sessions(ListSessionsRequest { name, limit: 1 }).await?.into_inner();
    let session = items.message().await?.and_then(|item| item.session).unwrap_or_default();
    ensure!(
        matches!(session.status(), SessionStatus::Starting | SessionStatus::Running),
        CliError::SessionNotRunning { tmux_name: session.tmux_session, detail: session.detail }
    );
    Ok(session.tmux_session)
}
