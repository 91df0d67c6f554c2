//! `doorkeep session refresh`.

use std::env;

use anyhow::Result;
use doorkeep_proto::session::v1::{GetRefreshRequest, RefreshRequest};
use doorkeep_rpc::session_env;
use serde_json::json;

use super::{client::create_long_call_client, outcome::report_refresh};
use crate::{
    context::{CommandContext, create_session_clients},
    render::session as render,
};

#[derive(clap::Args)]
pub struct RefreshArgs {
    /// The session's tmux name, such as echo-jev
    #[arg(value_name = "TMUX_NAME")]
    tmux_session: String,
    /// Only check whether the refresh would be accepted
    #[arg(long, conflicts_with = "wait")]
    check: bool,
    /// Wait for the outcome, and fail if the refresh does; a session cannot wait for its own
    #[arg(long)]
    wait: bool,
    /// Start a new conversation
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    options: RefreshOptions,
}

#[derive(clap::Args)]
pub struct RefreshOptions {
    /// Proceed even if a turn is in flight
    #[arg(long)]
    pub force: bool,
    /// The reason, which is stored with the outcome
    #[arg(long, default_value = "", hide_default_value = true)]
    pub reason: String,
    /// The first prompt after the restart
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub follow_up_prompt: String,
}

impl RefreshArgs {
    fn into_request(self) -> RefreshRequest {
        let Self { tmux_session, check, fresh, options, .. } = self;
        let RefreshOptions { force, reason, follow_up_prompt } = options;
        RefreshRequest { tmux_session, fresh, force, reason, follow_up_prompt, check }
    }
}

pub async fn refresh_session(context: &CommandContext, args: RefreshArgs) -> Result<()> {
    let tmux_name = args.tmux_session.clone();
    let is_own_session = env::var(session_env::NAME).is_ok_and(|name| name == tmux_name);
    // A session's own refresh terminates this process before there is an outcome.
    let should_wait = args.wait && !is_own_session;
    let clients =
        if is_own_session { create_session_clients()? } else { context.create_operator_clients()? };
    let mut sessions = create_long_call_client(&clients)?;
    match sessions.refresh(args.into_request()).await?.into_inner().refresh {
        None => {
            let value = json!({"ok": true, "tmux_session": tmux_name});
            context.output.print_value(&value, || render::format_refresh_check(&tmux_name))
        }
        Some(refresh) if should_wait => {
            let request = GetRefreshRequest { refresh_id: refresh.refresh_id, wait: true };
            report_refresh(context, sessions, request).await
        }
        Some(refresh) => context.output.print_value(&refresh, || render::format_refresh_scheduled(&refresh)),
    }
}
