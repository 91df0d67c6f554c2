//! Asking the operator for confirmation.

use std::io::{self, BufRead, Read, Write};

use anyhow::{Result, bail, ensure};

use crate::error::CliError;

const MAX_ANSWER_BYTES: u64 = 1024;

/// Fails unless the answer is yes. `alternative` tells a script how to skip the question.
pub fn require_confirmation(question: &str, alternative: &'static str) -> Result<()> {
    write!(io::stderr(), "{question} [y/N] ").ok();
    let mut answer = String::new();
    let byte_count = io::stdin().lock().take(MAX_ANSWER_BYTES).read_line(&mut answer)?;
    if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        return Ok(());
    }
    // Only a terminal echoes the answer's newline, and the error must start its own line.
    writeln!(io::stderr()).ok();
    ensure!(byte_count > 0, CliError::ConfirmationMissing { alternative });
    bail!(CliError::ConfirmationDeclined)
}
