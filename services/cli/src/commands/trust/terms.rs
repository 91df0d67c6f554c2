//! The options and the output that `trust grant` and `trust set` share.

use std::{num::ParseIntError, time::Duration};

use anyhow::Result;
use doorkeep_proto::trust::v1::{GrantRequest, GrantResponse};

use crate::{commands::arguments::convert_duration, context::CommandContext, render::grant as render};

#[derive(clap::Args)]
pub struct GrantTerms {
    /// Make the grant expire after this duration, such as 7d or 90m
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// A name for the peer, which commands accept in place of its fingerprint
    #[arg(long)]
    label: Option<String>,
    /// A note to store with the profile
    #[arg(long)]
    note: Option<String>,
    /// Allow an operation beyond the level's
    #[arg(long, value_name = "OPERATION", value_delimiter = ',')]
    allow: Vec<String>,
    /// Refuse an operation at any level
    #[arg(long, value_name = "OPERATION", value_delimiter = ',')]
    block: Vec<String>,
    /// Clear the previously allowed and blocked operations
    #[arg(long)]
    reset_operations: bool,
    /// Use plaintext in both directions, even with a pinned key
    #[arg(long, conflicts_with = "sealed")]
    plaintext: bool,
    /// Undo --plaintext
    #[arg(long)]
    sealed: bool,
    /// The reason, for the audit log
    #[arg(long)]
    reason: Option<String>,
    /// Validate the request and show each peer's terms, changing nothing
    #[arg(long)]
    dry_run: bool,
    /// How many peers' terms --dry-run shows: a number, or all
    #[arg(long, value_name = "N", default_value = "1000", requires = "dry_run", value_parser = parse_show_count)]
    show: u64,
}

fn parse_show_count(text: &str) -> Result<u64, ParseIntError> {
    if text == "all" { Ok(u64::MAX) } else { text.parse() }
}

impl GrantTerms {
    pub fn into_request(self, peers: Vec<String>) -> Result<GrantRequest> {
        Ok(GrantRequest {
            peers,
            duration: convert_duration("--for", self.duration)?,
            label: self.label,
            note: self.note,
            allow: self.allow,
            block: self.block,
            reset_operations: self.reset_operations,
            plaintext: (self.plaintext || self.sealed).then_some(self.plaintext),
            reason: self.reason.unwrap_or_default(),
            dry_run: self.dry_run,
            preview_limit: self.show,
            ..GrantRequest::default()
        })
    }
}

pub fn print_grant_response(context: &CommandContext, response: &GrantResponse, summary: &str) -> Result<()> {
    context.output.print_value(response, || render::format_previews(response) + summary)?;
    if let Some(note) = render::format_preview_limit_note(response) {
        context.output.print_note(&note);
    }
    Ok(())
}

pub fn print_key_notices(context: &CommandContext, response: &GrantResponse) -> Result<()> {
    if response.missing_key > 0 {
        context.output.print_note(&render::format_missing_key_notice(response));
    }
    if response.newly_sealed > 0 {
        context.output.print_note(&render::format_sealing_notice(context.load_public_key()?));
    }
    Ok(())
}
