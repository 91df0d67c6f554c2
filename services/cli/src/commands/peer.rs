//! `doorkeep peer`.

use std::time::Duration;

use anyhow::Result;
use doorkeep_threadline::{Body, BodyType, PublicKey};
use serde_json::json;

use super::arguments::TextArgument;
use crate::{
    context::CommandContext,
    render::peer as render,
    test_peer::{TestPeer, load_or_create_identity},
};

#[derive(clap::Subcommand)]
pub enum PeerCommand {
    /// Show the test peer's fingerprint and public key
    Id,
    /// Send this agent a message, and show the response
    Send(PeerSendArgs),
}

#[derive(clap::Args)]
pub struct PeerSendArgs {
    #[command(flatten)]
    text: TextArgument,
    /// Seal the message; the test peer's key must be pinned
    #[arg(long)]
    sealed: bool,
    /// The thread to send on
    #[arg(long, default_value = "test")]
    thread: String,
    /// The message's operation, such as ping [default: chat]
    #[arg(long = "type", value_name = "OPERATION")]
    operation: Option<String>,
    /// How long to wait for an answer
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = humantime::parse_duration)]
    wait: Duration,
}

impl PeerCommand {
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        // Fails on an uninitialized home, before the test peer's key is written to it.
        let agent_key = context.load_public_key()?;
        match self {
            Self::Id => show_identity(context),
            Self::Send(args) => send_message(context, agent_key, args).await,
        }
    }
}

fn show_identity(context: &CommandContext) -> Result<()> {
    let key = load_or_create_identity(&context.locate_home()?)?.public_key();
    let value = json!({"fingerprint": key.fingerprint(), "public_key": key.to_string()});
    context.output.print_value(&value, || render::format_identity(key))
}

async fn send_message(context: &CommandContext, agent_key: PublicKey, args: PeerSendArgs) -> Result<()> {
    let home = context.locate_home()?;
    let identity = load_or_create_identity(&home)?;
    let kind = args.operation.map_or(BodyType::Absent, BodyType::Named);
    let body = Body { kind, ..Body::new_chat(args.text.read_text()?) };
    let mut peer = TestPeer::connect_to_relay(&home, &context.load_settings()?, identity, agent_key).await?;
    let exchange = peer.exchange_messages(&body, &args.thread, args.sealed, args.wait);
    let exchange = context.output.show_progress(render::SEND_PROGRESS, exchange).await?;
    context.output.print_value(&exchange, || render::format_exchange(&exchange, args.wait))
}
