//! `doorkeep watch`. With `--json`, each verdict is one line.

use anyhow::{Result, bail};
use doorkeep_proto::trust::v1::WatchVerdictsRequest;

use crate::{
    context::CommandContext,
    error::CliError,
    render::verdict::{self as render, WatchedVerdict},
};

pub async fn watch_verdicts(context: &CommandContext) -> Result<()> {
    let mut items =
        context.create_trust_client()?.watch_verdicts(WatchVerdictsRequest {}).await?.into_inner();
    context.output.print_note(render::WATCH_NOTE);
    while let Ok(Some(item)) = items.message().await {
        if item.missed > 0 {
            context.output.print_note(&render::format_missed_count(item.missed));
        }
        let verdict = WatchedVerdict::from(item.judgement.unwrap_or_default());
        context.output.print_value(&verdict, || verdict.format_text())?;
    }
    bail!(CliError::WatchEnded)
}
