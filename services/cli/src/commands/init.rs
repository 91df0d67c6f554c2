//! `doorkeep init`.

use std::path::PathBuf;

use anyhow::Result;
use doorkeep_config::Home;
use doorkeep_threadline::Identity;
use serde_json::json;

use super::arguments::create_preset_parser;
use crate::{
    context::CommandContext, error::CliError, input::read_identity_file, render::home as render,
    services::initialize_home, settings_file::set_agent_if_absent,
};

#[derive(clap::Args)]
pub struct InitArgs {
    /// Read the identity from an instar identity.json
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// The agent that answers peers, with the tools of each peer's level
    #[arg(long, value_name = "PRESET", value_parser = create_preset_parser(), ignore_case = true)]
    agent: Option<String>,
}

pub fn set_up_home(context: &CommandContext, args: InitArgs) -> Result<()> {
    let identity = args.identity.as_deref().map(read_identity_file).transpose()?;
    let (home, requested_fingerprint) =
        (context.locate_home()?, identity.as_ref().map(Identity::fingerprint));
    // Invalid settings must fail the command before it writes to the home.
    context.load_settings()?;
    let created_files = initialize_home(&home, identity).map_err(CliError::HomeUnusable)?;
    let fingerprint = context.load_public_key()?.fingerprint();
    if requested_fingerprint.is_some_and(|requested| requested != fingerprint) {
        context.output.print_note(render::IDENTITY_KEPT_NOTE);
    }
    if let Some(agent) = &args.agent {
        configure_agent(context, &home, &agent.to_lowercase())?;
    }
    let value = json!({"home": home.path(), "fingerprint": fingerprint, "created": created_files});
    let is_unchanged = created_files.is_empty() && args.agent.is_none();
    context.output.print_value(&value, || render::format_init(home.path(), fingerprint, is_unchanged))
}

/// Sets the agent unless the settings name one, and prints what prevents it from starting.
fn configure_agent(context: &CommandContext, home: &Home, agent: &str) -> Result<()> {
    if let Some(conflict) = set_agent_if_absent(home, agent)? {
        context.output.print_note(&render::format_agent_conflict(&conflict));
    }
    for problem in doorkeep_session::list_profile_problems(home, &context.load_settings()?)? {
        context.output.print_note(&render::format_profile_problem(&problem));
    }
    Ok(())
}
