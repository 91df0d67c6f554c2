//! `doorkeep hook`. It prints nothing, since an agent adds a hook's output to its prompt.

use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use doorkeep_session::{HookEvent, record_hook_event};
use serde::Deserialize;
use strum::VariantNames;

#[derive(clap::Args)]
pub struct HookArgs {
    /// The event. JSON on standard input may name the conversation, as `session_id`
    #[arg(value_parser = PossibleValuesParser::new(HookEvent::VARIANTS).try_map(|name| name.parse::<HookEvent>()))]
    event: HookEvent,
}

#[derive(Deserialize)]
struct HookPayload {
    session_id: Option<String>,
}

pub fn record_event(args: HookArgs) -> Result<()> {
    record_hook_event(args.event, read_conversation_id()?)
}

fn read_conversation_id() -> io::Result<Option<String>> {
    if io::stdin().is_terminal() {
        return Ok(None);
    }
    // The payload includes the agent's last message, of any size, so it is parsed as a stream.
    let payload: Option<HookPayload> = serde_json::from_reader(io::stdin().lock()).ok();
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(payload.and_then(|payload| payload.session_id))
}
