//! `doorkeep inbox`.

use anyhow::Result;
use doorkeep_proto::ingress::v1::ListInboxRequest;

use super::arguments::LimitOption;
use crate::context::CommandContext;

pub async fn list_inbox(context: &CommandContext, limit: LimitOption) -> Result<()> {
    let request = ListInboxRequest { limit: limit.to_request_limit() };
    let items = context.create_ingress_client()?.list_inbox(request).await?.into_inner();
    context.output.print_stream(items, |item| item.message).await
}
