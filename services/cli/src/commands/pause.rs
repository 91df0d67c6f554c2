//! `doorkeep pause` and `doorkeep resume`.

use anyhow::Result;
use doorkeep_proto::ingress::v1::SetPausedRequest;

use crate::{context::CommandContext, render::ingress::format_delivery_state};

pub async fn set_paused(context: &CommandContext, paused: bool) -> Result<()> {
    let response = context.create_ingress_client()?.set_paused(SetPausedRequest { paused }).await?;
    let inbox = response.into_inner().inbox.unwrap_or_default();
    context.output.print_value(&inbox, || format_delivery_state(paused, inbox.waiting))
}
