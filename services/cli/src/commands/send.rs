//! `doorkeep send`.

use anyhow::Result;
use doorkeep_proto::ingress::v1::SendRequest;

use super::arguments::TextArgument;
use crate::{context::CommandContext, render::ingress::format_stored_message};

#[derive(clap::Args)]
pub struct SendArgs {
    /// A fingerprint or a label
    peer: String,
    #[command(flatten)]
    text: TextArgument,
    /// The thread to send on [default: a new one]
    #[arg(long = "thread", value_name = "THREAD")]
    thread_id: Option<String>,
    /// The message's operation, such as task-request [default: chat]
    #[arg(long = "type", value_name = "OPERATION")]
    operation: Option<String>,
}

impl SendArgs {
    fn into_request(self) -> Result<SendRequest> {
        let Self { peer, text, thread_id, operation } = self;
        Ok(SendRequest {
            to: peer,
            text: text.read_text()?,
            thread_id,
            operation: operation.unwrap_or_default(),
        })
    }
}

pub async fn send_message(context: &CommandContext, args: SendArgs) -> Result<()> {
    let request = args.into_request()?;
    let response = context.create_ingress_client()?.send(request).await?;
    let message = response.into_inner().message.unwrap_or_default();
    context.output.print_value(&message, || format_stored_message(&message))
}
