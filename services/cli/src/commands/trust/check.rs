//! `doorkeep trust check`.

use anyhow::Result;
use doorkeep_proto::trust::v1::{Route, SimulateRequest};
use doorkeep_rpc::client::TrustClient;

use crate::{context::CommandContext, render::verdict::format_simulated_verdict};

#[derive(clap::Args)]
pub struct CheckArgs {
    /// The sender's fingerprint or label
    peer: String,
    /// The message's operation
    #[arg(long = "type", value_name = "OPERATION", default_value = "message")]
    operation: String,
    /// Simulate a sealed message
    #[arg(long)]
    sealed: bool,
}

pub async fn simulate_verdict(
    context: &CommandContext,
    mut trust: TrustClient,
    args: CheckArgs,
) -> Result<()> {
    let route = if args.sealed { Route::Sealed } else { Route::Plaintext };
    let request = SimulateRequest { sender: args.peer, operation: args.operation, route: route.into() };
    let verdict = trust.simulate(request).await?.into_inner().verdict.unwrap_or_default();
    context.output.print_value(&verdict, || format_simulated_verdict(&verdict, route))
}
