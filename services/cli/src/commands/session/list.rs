//! `doorkeep session list`.

use anyhow::Result;
use doorkeep_proto::session::v1::ListSessionsRequest;

use crate::{commands::arguments::LimitOption, context::CommandContext};

pub async fn list_sessions(context: &CommandContext, limit: LimitOption) -> Result<()> {
    let request = ListSessionsRequest { limit: limit.to_request_limit(), name: String::new() };
    let items = context.create_operator_clients()?.create_session_client()?.list_sessions(request).await?;
    context.output.print_stream(items.into_inner(), |item| item.session).await
}
