//! `doorkeep trust`.

mod audit;
mod check;
mod dismiss;
mod export;
mod grant;
mod list;
mod pending;
mod revoke;
mod rollout;
mod set;
mod terms;

use std::time::Duration;

use anyhow::Result;

use super::arguments::LimitOption;
use crate::context::CommandContext;

const CALL_TIMEOUT: Duration = Duration::from_mins(2);

#[derive(clap::Subcommand)]
pub enum TrustCommand {
    /// Set the level of peers: all of them, or none if one is invalid
    Grant(grant::GrantArgs),
    /// Change the terms of granted peers, keeping their level and expiry
    Set(set::SetArgs),
    /// Set peers to untrusted immediately: their waiting messages are withheld and their sessions stop
    Revoke(revoke::RevokeArgs),
    /// Revoke peers, refuse their probes too, and keep them off the pending list
    Block(revoke::RevokeArgs),
    /// List the profiles
    List(LimitOption),
    /// List the peers that were or would be refused, the most frequent first
    Pending(pending::PendingFilter),
    /// Remove peers from the pending list until their next message
    Dismiss(dismiss::DismissArgs),
    /// List the peers that `enforce` would refuse, with a remedy for each
    Rollout,
    /// Print the grants and revokes as a table that `trust grant --file` accepts
    Export,
    /// Show the verdict that a message would get now, changing nothing
    Check(check::CheckArgs),
    /// List the changes of trust and mode
    Audit(audit::AuditArgs),
}

impl TrustCommand {
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let trust = context.create_operator_clients()?.with_deadline(CALL_TIMEOUT).create_trust_client()?;
        // The response to `--dry-run --show all` is larger than its request.
        let trust = trust.max_decoding_message_size(usize::MAX);
        match self {
            Self::Grant(args) => grant::grant_level(context, trust, args).await,
            Self::Set(args) => set::set_terms(context, trust, args).await,
            Self::Revoke(args) => revoke::revoke_peers(context, trust, args, false).await,
            Self::Block(args) => revoke::revoke_peers(context, trust, args, true).await,
            Self::List(limit) => list::list_profiles(context, trust, limit).await,
            Self::Pending(filter) => pending::list_pending(context, trust, filter).await,
            Self::Dismiss(args) => dismiss::dismiss_peers(context, trust, args).await,
            Self::Rollout => rollout::show_rollout(context, trust).await,
            Self::Export => export::export_profiles(context, trust).await,
            Self::Check(args) => check::simulate_verdict(context, trust, args).await,
            Self::Audit(args) => audit::list_audit(context, trust, args).await,
        }
    }
}
