//! `doorkeep doctor`.

use anyhow::{Result, ensure};

use crate::{context::CommandContext, diagnostics::run_checks, error::CliError, render::doctor::FindingRow};

pub async fn check_installation(context: &CommandContext) -> Result<()> {
    let (home, settings) = (context.locate_home()?, context.load_settings()?);
    let findings = run_checks(&home, &settings, &context.create_operator_clients()?).await;
    context.output.print_rows(&Vec::from_iter(findings.iter().map(FindingRow::from)))?;
    let problem_count = findings.iter().filter(|finding| finding.result.is_err()).count() as u64;
    ensure!(problem_count == 0, CliError::ChecksFailed { problem_count });
    Ok(())
}
