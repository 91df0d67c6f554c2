//! `doorkeep reply`.

use anyhow::Result;
use doorkeep_proto::ingress::v1::ReplyRequest;

use super::arguments::TextArgument;
use crate::{
    context::{CommandContext, create_session_clients},
    render::ingress::format_reply,
};

pub async fn send_reply(context: &CommandContext, text: TextArgument) -> Result<()> {
    let request = ReplyRequest { text: text.read_text()? };
    let response = create_session_clients()?.create_ingress_client()?.reply(request).await?;
    let message = response.into_inner().message.unwrap_or_default();
    context.output.print_value(&message, || format_reply(&message))
}
