//! `doorkeep discover`.

use anyhow::Result;
use doorkeep_proto::ingress::v1::FindAgentsRequest;

use crate::context::CommandContext;

#[derive(clap::Args)]
pub struct DiscoverArgs {
    /// A substring of the name
    #[arg(default_value = "", hide_default_value = true)]
    name: String,
    /// Only agents that claim this capability
    #[arg(long, default_value = "", hide_default_value = true)]
    capability: String,
}

pub async fn find_agents(context: &CommandContext, args: DiscoverArgs) -> Result<()> {
    let request =
        FindAgentsRequest { name: args.name, capability: args.capability, framework: String::new() };
    let response = context.create_ingress_client()?.find_agents(request).await?.into_inner();
    context.output.print_rows(&response.agents)
}
