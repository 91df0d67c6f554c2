//! `doorkeep mode`.

use anyhow::Result;
use doorkeep_policy::Mode;
use doorkeep_proto::trust::v1::{self as wire, GetStatusRequest, SetModeRequest};
use serde_json::json;

use super::arguments::create_enum_parser;
use crate::{context::CommandContext, render::rollout::format_mode_change};

#[derive(clap::Args)]
pub struct ModeArgs {
    /// `enforce` applies the rules; `dry-run` admits strangers and counts them; `off` does not count
    #[arg(value_parser = create_enum_parser::<Mode>())]
    mode: Option<Mode>,
    /// The reason, for the audit log
    #[arg(long, requires = "mode")]
    reason: Option<String>,
}

pub async fn show_or_set_mode(context: &CommandContext, args: ModeArgs) -> Result<()> {
    let mut trust = context.create_trust_client()?;
    let Some(mode) = args.mode else {
        let mode = trust.get_status(GetStatusRequest {}).await?.get_ref().mode().to_string();
        return context.output.print_value(&json!({"mode": mode}), || mode.clone());
    };
    let request =
        SetModeRequest { mode: wire::Mode::to_number(mode), reason: args.reason.unwrap_or_default() };
    let response = trust.set_mode(request).await?.into_inner();
    context.output.print_value(&response, || format_mode_change(&response))
}
