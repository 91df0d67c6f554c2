//! `doorkeep completions`.

use std::io::{self, Write};

use anyhow::Result;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

pub fn print_completions(mut parser: clap::Command, args: CompletionsArgs) -> Result<()> {
    // The generator panics on a write error such as a broken pipe, so it writes to a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut parser, "doorkeep", &mut script);
    // For a list declared with `*::`, zsh completes no option after the first item.
    let script = String::from_utf8(script)?.replace("'*::", "'*:");
    Ok(io::stdout().write_all(script.as_bytes())?)
}
