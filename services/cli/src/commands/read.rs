//! `doorkeep read`.

use anyhow::Result;
use doorkeep_proto::ingress::v1::ReadRequest;

use crate::{
    context::{CommandContext, create_session_clients},
    render::message::format_read_command_page,
    session_inbox::read_page,
};

#[derive(clap::Args)]
pub struct ReadArgs {
    /// Show the latest 50 messages, including those already read
    #[arg(long)]
    all: bool,
    /// The cursor from the previous page of --all
    #[arg(long, requires = "all", conflicts_with = "json")]
    cursor: Option<String>,
}

pub async fn read_messages(context: &CommandContext, ReadArgs { all, cursor }: ReadArgs) -> Result<()> {
    // JSON is for programs, so it has whole messages and no pages.
    let request = ReadRequest { all, paged: !context.output.is_json, cursor: cursor.unwrap_or_default() };
    let page = read_page(create_session_clients()?.create_ingress_client()?, request).await?;
    context.output.print_value(&page.messages, || format_read_command_page(&page, all))
}
