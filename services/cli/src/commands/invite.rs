//! `doorkeep invite`.

use std::time::Duration;

use anyhow::{Result, ensure};
use doorkeep_policy::Level;
use doorkeep_proto::{
    ingress::v1::{GetStatusRequest, SendPairingStepRequest},
    trust::v1::{self as wire, Invite, InviteState},
};
use doorkeep_rpc::client::TrustClient;
use tokio::time::{Instant, sleep};

use super::arguments::{convert_duration, create_enum_parser};
use crate::{
    context::CommandContext,
    error::CliError,
    input::read_argument,
    render::pairing::{self as render, CreatedInvite},
};

/// The input may be a whole forwarded message that contains the code.
const MAX_CODE_INPUT_BYTES: usize = 64 << 10;
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(5);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Subcommand)]
pub enum InviteCommand {
    /// Print a code with which another agent pairs with this one, without further approval
    Create(CreateArgs),
    /// Pair with the agent that created a code
    Accept(AcceptArgs),
    /// List the invites that this agent created or accepted
    List,
    /// End an invite, or stop waiting for the host of an accepted one; its grants remain
    Revoke {
        /// Its id, from `invite list`
        id: String,
    },
}

#[derive(clap::Args)]
pub struct CreateArgs {
    /// The level to grant to each agent that accepts it
    #[arg(long, value_parser = create_enum_parser::<Level>())]
    level: Level,
    /// How many agents may accept it
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    uses: u32,
    /// How long it can be accepted, up to 24h
    #[arg(long = "for", value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    duration: Duration,
}

#[derive(clap::Args)]
pub struct AcceptArgs {
    /// The code, or - to read it from standard input and keep it out of the shell's history
    code: String,
    /// The level to grant to its host
    #[arg(long, value_parser = create_enum_parser::<Level>())]
    level: Level,
    /// How long to wait for the host; the pairing can still finish afterwards
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = humantime::parse_duration)]
    wait: Duration,
}

impl InviteCommand {
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let trust = context.create_trust_client()?;
        match self {
            Self::Create(args) => create_invite(context, trust, args).await,
            Self::Accept(args) => accept_invite(context, trust, args).await,
            Self::List => context.output.print_rows(&fetch_invites(trust).await?),
            Self::Revoke { id } => revoke_invite(context, trust, id).await,
        }
    }
}

async fn create_invite(context: &CommandContext, mut trust: TrustClient, args: CreateArgs) -> Result<()> {
    let request = wire::CreateInviteRequest {
        level: wire::Level::to_number(args.level),
        uses: args.uses,
        duration: convert_duration("--for", Some(args.duration))?,
    };
    let response = trust.create_invite(request).await?.into_inner();
    let created = CreatedInvite { invite: response.invite.unwrap_or_default(), code: response.code };
    context.output.print_value(&created, || created.code.clone())?;
    context.output.print_note(&render::format_invite_instructions(&created.invite));
    warn_if_unlisted(context).await
}

async fn accept_invite(context: &CommandContext, mut trust: TrustClient, args: AcceptArgs) -> Result<()> {
    let code = read_argument(args.code, MAX_CODE_INPUT_BYTES)?;
    let request = wire::AcceptInviteRequest { code, level: wire::Level::to_number(args.level) };
    let response = trust.accept_invite(request).await?.into_inner();
    context
        .create_ingress_client()?
        .send_pairing_step(SendPairingStepRequest { step: response.step })
        .await?;
    let host_response = wait_for_host(trust, response.invite.unwrap_or_default(), args.wait);
    let invite = context.output.show_progress(render::ACCEPT_PROGRESS, host_response).await?;
    ensure!(matches!(invite.state(), InviteState::Paired | InviteState::Waiting), CliError::InviteRejected);
    context.output.print_value(&invite, || render::format_accepted_invite(&invite, args.level))?;
    warn_if_unlisted(context).await
}

async fn revoke_invite(context: &CommandContext, mut trust: TrustClient, id: String) -> Result<()> {
    let response = trust.revoke_invite(wire::RevokeInviteRequest { id }).await?.into_inner();
    let invite = response.invite.unwrap_or_default();
    context.output.print_value(&invite, || render::format_revoked_invite(&invite))
}

async fn fetch_invites(mut trust: TrustClient) -> Result<Vec<Invite>> {
    Ok(trust.list_invites(wire::ListInvitesRequest {}).await?.into_inner().invites)
}

async fn warn_if_unlisted(context: &CommandContext) -> Result<()> {
    let status = context.create_ingress_client()?.get_status(GetStatusRequest {}).await;
    if status.is_ok_and(|status| status.into_inner().relay.is_some_and(|relay| !relay.listed)) {
        context.output.print_note(&render::format_unlisted_note());
    }
    Ok(())
}

/// Polls until the host has answered or `timeout` has elapsed, and returns the invite's latest state.
async fn wait_for_host(trust: TrustClient, mut invite: Invite, timeout: Duration) -> Result<Invite> {
    let start = Instant::now();
    while invite.state() == InviteState::Waiting && start.elapsed() < timeout {
        sleep((start.elapsed() / 4).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)).await;
        let invites = fetch_invites(trust.clone()).await?;
        invite = invites.into_iter().rfind(|listed| listed.id == invite.id).unwrap_or_default();
    }
    Ok(invite)
}
