//! `doorkeep session`.

mod attach;
mod client;
mod list;
mod outcome;
mod refresh;
mod restart_all;
mod start;
mod stop;

use anyhow::Result;

use super::arguments::LimitOption;
use crate::context::CommandContext;

#[derive(clap::Subcommand)]
pub enum SessionCommand {
    /// Start an agent, or resume a stopped session of that name; returns when it is ready
    Start(start::StartArgs),
    /// List the sessions, including stopped ones
    List(LimitOption),
    /// Attach this terminal to a session; Ctrl-b d detaches
    Attach(attach::AttachArgs),
    /// Terminate a session's program and its descendants; the binding remains
    Stop(stop::StopArgs),
    /// Restart a session on the same conversation, or print the reason for the refusal
    Refresh(refresh::RefreshArgs),
    /// Show the outcome of a refresh
    Outcome(outcome::OutcomeArgs),
    /// Refresh every running session, one after another
    RestartAll(restart_all::RestartAllArgs),
}

impl SessionCommand {
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        match self {
            Self::Start(args) => start::start_session(context, args).await,
            Self::List(limit) => list::list_sessions(context, limit).await,
            Self::Attach(args) => attach::attach_to_session(context, args).await,
            Self::Stop(args) => stop::stop_session(context, args).await,
            Self::Refresh(args) => refresh::refresh_session(context, args).await,
            Self::Outcome(args) => outcome::show_outcome(context, args).await,
            Self::RestartAll(args) => restart_all::restart_all(context, args).await,
        }
    }
}
