//! `doorkeep trust revoke` and `doorkeep trust block`.

use anyhow::Result;
use doorkeep_proto::trust::v1::RevokeRequest;
use doorkeep_rpc::client::TrustClient;

use crate::{context::CommandContext, render::trust as render};

#[derive(clap::Args)]
pub struct RevokeArgs {
    /// A fingerprint, a public key or a label
    #[arg(required = true, value_name = "PEER")]
    peers: Vec<String>,
    /// The reason, for the audit log
    #[arg(long)]
    reason: Option<String>,
}

pub async fn revoke_peers(
    context: &CommandContext,
    mut trust: TrustClient,
    args: RevokeArgs,
    block: bool,
) -> Result<()> {
    let request = RevokeRequest { peers: args.peers, reason: args.reason.unwrap_or_default(), block };
    let response =
        context.output.show_progress(render::REVOKE_PROGRESS, trust.revoke(request)).await?.into_inner();
    context.output.print_value(&response, || render::format_revocation(&response, block))?;
    if response.unknown > 0 {
        context.output.print_note(&render::format_unknown_count(response.unknown));
    }
    Ok(())
}
