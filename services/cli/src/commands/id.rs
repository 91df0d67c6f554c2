//! `doorkeep id`.

use anyhow::Result;

use crate::{context::CommandContext, render::home::LocalIdentity};

pub fn show_identity(context: &CommandContext) -> Result<()> {
    let identity = LocalIdentity::new(context.load_public_key()?, &context.load_settings()?);
    context.output.print_value(&identity, || identity.format_text())
}
