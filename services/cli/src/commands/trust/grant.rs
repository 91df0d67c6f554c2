//! `doorkeep trust grant`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use doorkeep_policy::Level;
use doorkeep_proto::trust::v1::{self as wire, GrantRequest, GrantResponse, GrantRow};
use doorkeep_rpc::client::TrustClient;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::{
    pending::{PendingFilter, fetch_pending},
    terms::{GrantTerms, print_grant_response, print_key_notices},
};
use crate::{
    commands::arguments::create_enum_parser,
    context::CommandContext,
    error::CliError,
    input::{MAX_PEER_FILE_BYTES, open_input, read_bytes},
    peer_file::{LineError, PeerFileError, parse_peer_file},
    prompt::require_confirmation,
    render::grant as render,
};

#[derive(Args)]
#[command(group = clap::ArgGroup::new("selection").required(true).args(["peers", "file", "pending"]))]
#[command(mut_group("PendingFilter", |group| group.requires("pending").conflicts_with_all(["peers", "file"])))]
pub struct GrantArgs {
    /// A fingerprint (32 hex digits), a public key (64), which is then pinned, or a label
    #[arg(value_name = "PEER")]
    peers: Vec<String>,
    /// Grant the peers in a file: a list, or a table with a header such as `trust export` writes; - is standard input
    #[arg(long)]
    file: Option<PathBuf>,
    /// Skip the file's column with this heading; repeat the option for several
    #[arg(long, value_name = "HEADING", conflicts_with_all = ["peers", "pending"])]
    ignore_column: Vec<String>,
    /// Grant the pending peers that have no grant and are not revoked; lists them and prompts first
    #[arg(long)]
    pending: bool,
    /// Skip the prompt
    #[arg(long, short)]
    yes: bool,
    /// The level to grant; a file may give each peer's level in a column instead
    #[arg(long, value_parser = create_enum_parser::<Level>(), required_unless_present = "file")]
    level: Option<Level>,
    #[command(flatten)]
    terms: GrantTerms,
    #[command(flatten, next_help_heading = "With --pending")]
    filter: PendingFilter,
}

pub async fn grant_level(context: &CommandContext, mut trust: TrustClient, args: GrantArgs) -> Result<()> {
    let GrantArgs { peers, file, ignore_column, pending, yes, level, terms, filter } = args;
    let mut request = terms.into_request(peers)?;
    request.level = level.map_or(0, wire::Level::to_number);
    if let Some(path) = &file {
        request.rows = read_rows(context, path, level, &ignore_column)
            .map_err(|cause| CliError::InvalidPeerFile { path: path.clone(), cause })?;
    }
    if pending {
        let peers = fetch_pending(&mut trust, filter, true).await?;
        if peers.is_empty() {
            return context.output.print_value(&GrantResponse::default(), || render::NO_PENDING_MATCH.into());
        }
        context.output.print_diagnostic_table(&peers)?;
        // The request names each peer, so that one that became pending after the listing is not granted.
        request.peers = peers.into_iter().map(|peer| peer.fingerprint).collect();
        request.only_undecided = true;
    }
    let needs_confirmation = pending && !yes && !request.dry_run;
    if needs_confirmation {
        confirm_grant(context, &mut trust, &request, level).await?;
    }

    let label = render::format_grant_progress(request.peers.len() + request.rows.len());
    let response = context.output.show_progress(&label, trust.grant(request)).await;
    let response = response.map_err(|status| attribute_status(status, file))?.into_inner();
    print_grant_response(context, &response, &render::format_grant_summary(&response, level))?;
    if needs_confirmation { Ok(()) } else { print_key_notices(context, &response) }
}

/// Prints the key notices of a dry run of `request`, then prompts.
async fn confirm_grant(
    context: &CommandContext,
    trust: &mut TrustClient,
    request: &GrantRequest,
    level: Option<Level>,
) -> Result<()> {
    let dry_run = GrantRequest { dry_run: true, preview_limit: 0, ..request.clone() };
    let response = trust.grant(dry_run).await?.into_inner();
    print_key_notices(context, &response)?;
    require_confirmation(&render::format_grant_question(&response, level), "pass --yes to skip the prompt")
}

fn read_rows(
    context: &CommandContext,
    path: &Path,
    level: Option<Level>,
    ignored_columns: &[String],
) -> Result<Vec<GrantRow>> {
    let file = parse_peer_file(&read_bytes(open_input(path)?, MAX_PEER_FILE_BYTES)?, ignored_columns)?;
    if level.is_none()
        && let Some(row) = file.rows.iter().find(|row| row.level() == wire::Level::Unspecified)
    {
        bail!(PeerFileError::AtLine { line: row.line, error: LineError::MissingLevel });
    }
    for title in &file.skipped_titles {
        context.output.print_note(&render::format_skipped_title(path, title));
    }
    Ok(file.rows)
}

/// Attributes an error about the request's rows to `file`. An error about an option stays a `Status`.
fn attribute_status(status: Status, file: Option<PathBuf>) -> anyhow::Error {
    let message = status.message().to_owned();
    match (file, status.code()) {
        (Some(path), Code::InvalidArgument) if !is_about_an_argument(&status) => {
            CliError::InvalidPeerFile { path, cause: anyhow!(message) }.into()
        }
        (Some(path), Code::OutOfRange) => CliError::PeerFileTooLarge { path, cause: message }.into(),
        _ => status.into(),
    }
}

/// An argument's id is the name of the request field that it sets.
fn is_about_an_argument(status: &Status) -> bool {
    let command = GrantArgs::augment_args(clap::Command::new("grant"));
    let violations = status.get_details_bad_request().map_or_default(|details| details.field_violations);
    violations.iter().any(|violation| command.get_arguments().any(|it| it.get_id() == &violation.field))
}

#[cfg(test)]
mod tests {
    use doorkeep_rpc::status::invalid_argument;

    use super::*;

    #[test]
    fn only_an_error_about_a_row_is_attributed_to_the_file() {
        let attribute_field =
            |field| attribute_status(invalid_argument(field, "cause"), Some("a.csv".into()));
        assert_eq!(attribute_field("line 3").to_string(), "a.csv: line 3: cause; nothing was granted");
        for field in ["duration", "allow", "label", "reason"] {
            assert!(attribute_field(field).is::<Status>(), "{field}");
        }
    }
}
