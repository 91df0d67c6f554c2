//! `doorkeep trust set`.

use anyhow::Result;
use doorkeep_rpc::client::TrustClient;

use super::terms::{GrantTerms, print_grant_response, print_key_notices};
use crate::{context::CommandContext, render::grant::format_set_summary};

#[derive(clap::Args)]
pub struct SetArgs {
    /// A fingerprint, a public key or a label
    #[arg(required = true, value_name = "PEER")]
    peers: Vec<String>,
    #[command(flatten)]
    terms: GrantTerms,
}

pub async fn set_terms(context: &CommandContext, mut trust: TrustClient, args: SetArgs) -> Result<()> {
    let response = trust.grant(args.terms.into_request(args.peers)?).await?.into_inner();
    print_grant_response(context, &response, &format_set_summary(&response))?;
    print_key_notices(context, &response)
}
