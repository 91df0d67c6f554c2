//! The output of `trust grant` and `trust set`.

use std::path::Path;

use doorkeep_policy::Level;
use doorkeep_proto::trust::v1::{GrantPreview, GrantResponse};
use doorkeep_threadline::PublicKey;

use super::{
    table::{Row, format_table},
    text::{DASH, format_count, format_nonzero_counts, format_or_dash, format_time, format_yes_no},
};
use crate::peer_file::SkippedTitle;

pub const NO_PENDING_MATCH: &str = "No undecided peer on the pending list matches.";
const MAX_NAMED_PEER_COUNT: usize = 5;

pub fn format_grant_progress(peer_count: usize) -> String {
    format!("Granting {}", format_count(peer_count as u64, "peer"))
}

pub fn format_skipped_title(path: &Path, title: &SkippedTitle) -> String {
    format!("{}: {title}", path.display())
}

pub fn format_grant_question(response: &GrantResponse, level: Option<Level>) -> String {
    format!("Grant {}?", format_grant_target(response, level))
}

pub fn format_grant_summary(response: &GrantResponse, level: Option<Level>) -> String {
    let verb = if response.dry_run { "Would grant" } else { "Granted" };
    format!("{verb} {}{}.", format_grant_target(response, level), format_changes(response))
}

pub fn format_set_summary(response: &GrantResponse) -> String {
    let verb = if response.dry_run { "Would change" } else { "Changed" };
    format!("{verb} the terms of {}.", format_count(response.granted, "peer"))
}

fn format_grant_target(response: &GrantResponse, level: Option<Level>) -> String {
    level.map_or_default(|level| format!("{level} to ")) + &format_count(response.granted, "peer")
}

/// Returns an empty string if every peer is new.
fn format_changes(response: &GrantResponse) -> String {
    let counts = format_nonzero_counts(&[
        (response.added, "new"),
        (response.raised, "raised"),
        (response.lowered, "lowered"),
        (response.reinstated, "no longer revoked"),
    ]);
    if counts.is_empty() || response.added == response.granted {
        String::new()
    } else {
        format!(" ({counts})")
    }
}

/// Returns a dry run's table of terms, or an empty string.
pub fn format_previews(response: &GrantResponse) -> String {
    if response.previews.is_empty() { String::new() } else { format_table(&response.previews) }
}

pub fn format_preview_limit_note(response: &GrantResponse) -> Option<String> {
    let (shown_count, total_count) = (response.previews.len() as u64, response.granted);
    (1..total_count).contains(&shown_count).then(|| {
        format!("Showing the first {shown_count} of {total_count} peers. Pass --show all for the rest.")
    })
}

pub fn format_missing_key_notice(response: &GrantResponse) -> String {
    let named_peers = &response.missing_key_peers;
    let named_peers = &named_peers[..named_peers.len().min(MAX_NAMED_PEER_COUNT)];
    let ellipsis = if response.missing_key > named_peers.len() as u64 { ", …" } else { "" };
    format!(
        "The key is missing for {} that sent sealed messages: {}{ellipsis}\n\
         Sealed messages are refused (unknown_key) until the sender's key is pinned. Ask for the \
         public key and run `doorkeep trust grant PUBLIC_KEY --level LEVEL`, or pair by invite with \
         `doorkeep invite create`.",
        format_count(response.missing_key, "peer"),
        named_peers.join(", "),
    )
}

pub fn format_sealing_notice(local_key: PublicKey) -> String {
    format!(
        "Messages to a peer with a pinned key are sealed. To read them, the peer needs our key:\n{local_key}\n\
         An instar agent silently drops sealed messages from a sender that it has not paired with. \
         Pair with it by invite (`doorkeep invite create`), or grant it with --plaintext."
    )
}

impl Row for GrantPreview {
    const HEADER: &[&str] =
        &["LINE", "FINGERPRINT", "LEVEL", "EXPIRES", "KEY", "PLAINTEXT", "ALLOW", "BLOCK", "LABEL", "NOTE"];

    fn format_cells(&self) -> Vec<String> {
        let profile = self.profile.clone().unwrap_or_default();
        vec![
            if self.line == 0 { DASH.into() } else { self.line.to_string() },
            profile.fingerprint.clone(),
            profile.level().to_string(),
            format_time(profile.expires_at),
            if profile.public_key.is_empty() { DASH } else { "pinned" }.into(),
            format_yes_no(profile.plaintext),
            format_or_dash(profile.allowed_operations.join(" ")),
            format_or_dash(profile.blocked_operations.join(" ")),
            format_or_dash(profile.label),
            format_or_dash(profile.note),
        ]
    }
}
