//! `doorkeep trust dismiss`.

use anyhow::Result;
use doorkeep_proto::trust::v1::DismissRequest;
use doorkeep_rpc::client::TrustClient;

use crate::{context::CommandContext, render::trust::format_dismissal};

#[derive(clap::Args)]
pub struct DismissArgs {
    /// A fingerprint or a label
    #[arg(required = true, value_name = "PEER")]
    peers: Vec<String>,
}

pub async fn dismiss_peers(
    context: &CommandContext,
    mut trust: TrustClient,
    args: DismissArgs,
) -> Result<()> {
    let response = trust.dismiss(DismissRequest { peers: args.peers }).await?.into_inner();
    context.output.print_value(&response, || format_dismissal(&response))
}
