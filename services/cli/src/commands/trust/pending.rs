//! `doorkeep trust pending`.

use std::time::Duration;

use anyhow::Result;
use doorkeep_proto::trust::v1::{ListPendingRequest, PendingPeer};
use doorkeep_rpc::client::TrustClient;
use futures_util::TryStreamExt;

use crate::{
    commands::arguments::{LimitOption, convert_duration},
    context::CommandContext,
};

#[derive(clap::Args)]
pub struct PendingFilter {
    /// Only peers refused at least this many times
    #[arg(long, value_name = "N")]
    min_count: Option<u64>,
    /// Only peers that requested this operation
    #[arg(long, value_name = "OPERATION")]
    operation: Option<String>,
    /// Only peers that `dry-run` or `off` has admitted
    #[arg(long)]
    let_in: bool,
    /// Only peers that this agent has sent a message to
    #[arg(long)]
    contacted: bool,
    /// Only peers seen within this duration, such as 2d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    within: Option<Duration>,
    #[command(flatten)]
    limit: LimitOption,
}

impl PendingFilter {
    fn into_request(self) -> Result<ListPendingRequest> {
        Ok(ListPendingRequest {
            limit: self.limit.to_request_limit(),
            min_count: self.min_count.unwrap_or(0),
            operation: self.operation.unwrap_or_default(),
            contacted: self.contacted,
            within: convert_duration("--within", self.within)?,
            let_in: self.let_in,
            ..Default::default()
        })
    }
}

pub async fn list_pending(
    context: &CommandContext,
    mut trust: TrustClient,
    filter: PendingFilter,
) -> Result<()> {
    context.output.print_rows(&fetch_pending(&mut trust, filter, false).await?)
}

/// `only_undecided` omits the peers that have a grant or a revoke.
pub async fn fetch_pending(
    trust: &mut TrustClient,
    filter: PendingFilter,
    only_undecided: bool,
) -> Result<Vec<PendingPeer>> {
    let request = ListPendingRequest { undecided: only_undecided, ..filter.into_request()? };
    let items = trust.list_pending(request).await?.into_inner();
    Ok(items.map_ok(|item| item.peer.unwrap_or_default()).try_collect().await?)
}
