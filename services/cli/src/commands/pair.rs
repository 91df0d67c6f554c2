//! `doorkeep pair`.

use anyhow::Result;
use doorkeep_proto::trust::v1::{ConfirmPairingRequest, GetPairingWordsRequest};

use crate::{
    context::CommandContext,
    prompt::require_confirmation,
    render::pairing::{self as render, ConfirmedPairing},
};

#[derive(clap::Subcommand)]
pub enum PairCommand {
    /// Show the 12 words to compare with a peer's operator, by voice or in person
    Words {
        /// A fingerprint or a label; its key must be pinned
        peer: String,
    },
    /// Confirm that both operators see the same words: the peer becomes mutually verified, and at least trusted
    Confirm(ConfirmArgs),
}

#[derive(clap::Args)]
pub struct ConfirmArgs {
    /// A fingerprint or a label
    peer: String,
    /// The words that the other operator sees; without them, the command shows this agent's and prompts
    words: Vec<String>,
    /// Skip the prompt, because the words have been compared
    #[arg(long, short, conflicts_with = "words")]
    yes: bool,
}

impl PairCommand {
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        match self {
            Self::Words { peer } => show_words(context, peer).await,
            Self::Confirm(args) => confirm_pairing(context, args).await,
        }
    }
}

async fn show_words(context: &CommandContext, peer: String) -> Result<()> {
    let request = GetPairingWordsRequest { peer };
    let response = context.create_trust_client()?.get_pairing_words(request).await?.into_inner();
    context.output.print_value(&response, || render::format_words(&response))?;
    context.output.print_note(&render::format_confirm_instructions(&response));
    Ok(())
}

async fn confirm_pairing(context: &CommandContext, args: ConfirmArgs) -> Result<()> {
    let mut trust = context.create_trust_client()?;
    let local = trust.get_pairing_words(GetPairingWordsRequest { peer: args.peer }).await?.into_inner();
    let mut words = split_words(&args.words);
    if words.is_empty() {
        if !args.yes {
            require_confirmation(&render::format_confirm_question(&local), "pass the words, or --yes")?;
        }
        words = local.words;
    }
    let request = ConfirmPairingRequest { peer: local.fingerprint.clone(), words };
    let response = trust.confirm_pairing(request).await?.into_inner();
    let pairing = ConfirmedPairing { fingerprint: local.fingerprint, response };
    context.output.print_value(&pairing, || pairing.format_text())
}

/// An argument may contain several words, separated by spaces or commas.
fn split_words(arguments: &[String]) -> Vec<String> {
    let words = arguments.iter().flat_map(|argument| argument.split([' ', ',']));
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}
