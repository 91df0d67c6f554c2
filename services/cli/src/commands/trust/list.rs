//! `doorkeep trust list`.

use anyhow::Result;
use doorkeep_proto::trust::v1::ListProfilesRequest;
use doorkeep_rpc::client::TrustClient;

use crate::{commands::arguments::LimitOption, context::CommandContext};

pub async fn list_profiles(
    context: &CommandContext,
    mut trust: TrustClient,
    limit: LimitOption,
) -> Result<()> {
    let items = trust.list_profiles(ListProfilesRequest { limit: limit.to_request_limit() }).await?;
    context.output.print_stream(items.into_inner(), |item| item.profile).await
}
