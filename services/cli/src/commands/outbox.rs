//! `doorkeep outbox`.

use anyhow::Result;
use doorkeep_proto::ingress::v1::ListOutboxRequest;

use super::arguments::LimitOption;
use crate::context::CommandContext;

pub async fn list_outbox(context: &CommandContext, limit: LimitOption) -> Result<()> {
    let request = ListOutboxRequest { limit: limit.to_request_limit() };
    let items = context.create_ingress_client()?.list_outbox(request).await?.into_inner();
    context.output.print_stream(items, |item| item.message).await
}
