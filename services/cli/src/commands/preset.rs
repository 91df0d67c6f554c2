//! `doorkeep preset`.

use anyhow::Result;
use doorkeep_session::settings::PRESETS;
use serde_json::json;

use super::arguments::create_preset_parser;
use crate::context::CommandContext;

#[derive(clap::Args)]
pub struct PresetArgs {
    #[arg(value_parser = create_preset_parser(), ignore_case = true)]
    name: String,
}

pub fn show_preset(context: &CommandContext, args: PresetArgs) -> Result<()> {
    let preset = PRESETS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&args.name));
    let (name, toml) = preset.unwrap_or_default();
    context.output.print_value(&json!({"name": name, "toml": toml}), || toml.into())
}
