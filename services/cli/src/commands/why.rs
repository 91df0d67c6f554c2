//! `doorkeep why`.

use anyhow::{Context, Result};
use doorkeep_proto::{ingress::v1::ExplainRequest, trust::v1::Outcome};

use crate::{context::CommandContext, error::CliError, render::verdict as render};

#[derive(clap::Args)]
pub struct WhyArgs {
    /// The id that `inbox`, `outbox` or `watch` shows
    #[arg(allow_hyphen_values = true)]
    message_id: String,
    /// The sender's fingerprint, if several senders have used this id
    #[arg(long, value_name = "PEER")]
    from: Option<String>,
}

pub async fn explain_message(context: &CommandContext, WhyArgs { message_id, from }: WhyArgs) -> Result<()> {
    let response = context.create_ingress_client()?.explain(ExplainRequest { message_id }).await?;
    let mut explanations = response.into_inner().explanations;
    explanations.retain(|it| from.as_ref().is_none_or(|from| from.eq_ignore_ascii_case(&it.from)));
    // An admitted message sorts last, so that a stranger who reuses its id cannot hide it.
    explanations.sort_by_key(|it| it.verdict.as_ref().is_some_and(|it| it.outcome() == Outcome::Admit));
    let explanation = explanations.pop().context(CliError::SenderNotFound)?;
    let value = render::flatten_explanation(&explanation)?;
    context.output.print_value(&value, || render::format_explanation(&explanation))?;
    if !explanations.is_empty() {
        context.output.print_note(&render::format_other_senders(&explanations));
    }
    Ok(())
}
