//! `doorkeep trust audit`.

use anyhow::Result;
use doorkeep_proto::trust::v1::ListAuditRequest;
use doorkeep_rpc::client::TrustClient;

use crate::{commands::arguments::LimitOption, context::CommandContext};

#[derive(clap::Args)]
pub struct AuditArgs {
    /// Only the changes to this peer
    peer: Option<String>,
    #[command(flatten)]
    limit: LimitOption,
}

pub async fn list_audit(context: &CommandContext, mut trust: TrustClient, args: AuditArgs) -> Result<()> {
    let request = ListAuditRequest {
        limit: args.limit.to_request_limit(),
        peer: args.peer.unwrap_or_default(),
        skip: 0,
    };
    context.output.print_stream(trust.list_audit(request).await?.into_inner(), |item| item.entry).await
}
