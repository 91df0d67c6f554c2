//! The output of `trust pending`, `trust rollout` and `mode`.

use anyhow::Result;
use doorkeep_proto::trust::v1::{GetRolloutResponse, Level, Mode, PendingPeer, Profile, SetModeResponse};
use serde::Serialize;
use serde_json::{Value, to_value};

use super::{
    table::{Row, format_table},
    text::{format_count, format_or_dash, format_time, format_yes_no},
};

pub fn format_mode_change(response: &SetModeResponse) -> String {
    match response.cut_off.len() as u64 {
        0 => response.mode().to_string(),
        peer_count => format!(
            "{}\n\nThis mode refuses {}:\n{}",
            response.mode(),
            format_count(peer_count, "peer"),
            format_table(&build_refused_rows(&response.cut_off))
        ),
    }
}

/// Returns the response, with the suggested commands added to each peer.
pub fn build_rollout_json(rollout: &GetRolloutResponse) -> Result<Value> {
    let mut value = to_value(rollout)?;
    value["cut_off"] = to_value(build_refused_rows(&rollout.cut_off))?;
    value["unreviewed"] = to_value(build_unreviewed_rows(&rollout.unreviewed))?;
    Ok(value)
}

pub fn format_rollout(rollout: &GetRolloutResponse) -> String {
    let is_enforcing = rollout.mode() == Mode::Enforce;
    let verb = if is_enforcing { "refuses" } else { "would refuse" };
    let mut text = format!("The mode is {}.\n\n", rollout.mode());
    text += &match rollout.cut_off.len() as u64 {
        0 => format!("`enforce` {verb} no peer that another mode has admitted.\n\n"),
        peer_count => format!(
            "`enforce` {verb} {} that only another mode has admitted:\n{}\n\
             To grant all the strangers among them: doorkeep trust grant --pending --let-in --level verified\n\
             Peers that need more than that level stay in this report.\n\
             To remove one: doorkeep trust dismiss PEER, or doorkeep trust block PEER\n\n",
            format_count(peer_count, "peer"),
            format_table(&build_refused_rows(&rollout.cut_off)),
        ),
    };
    if !rollout.unreviewed.is_empty() {
        text += &format!(
            "These peers have a level that nobody granted, and keep it under `enforce`:\n{}\n",
            format_table(&build_unreviewed_rows(&rollout.unreviewed))
        );
    }
    text + if is_enforcing { "" } else { "After the review, run: doorkeep mode enforce" }
}

#[derive(Serialize)]
struct RefusedRow<'a> {
    #[serde(flatten)]
    peer: &'a PendingPeer,
    /// The grant that would admit the peer. Empty if none would.
    remedy: String,
}

fn build_refused_rows(peers: &[PendingPeer]) -> Vec<RefusedRow<'_>> {
    peers.iter().map(|peer| RefusedRow { peer, remedy: format_remedy(peer) }).collect()
}

fn format_remedy(peer: &PendingPeer) -> String {
    if peer.suggested_level() <= peer.held_level() && peer.unlisted_operations.is_empty() {
        return String::new();
    }
    let allow_options: String =
        peer.unlisted_operations.iter().map(|name| format!(" --allow {name}")).collect();
    format_grant_command(&peer.fingerprint, peer.suggested_level()) + &allow_options
}

#[derive(Serialize)]
struct UnreviewedRow<'a> {
    #[serde(flatten)]
    profile: &'a Profile,
    #[serde(rename = "keep")]
    grant_command: String,
    #[serde(rename = "drop")]
    revoke_command: String,
}

fn build_unreviewed_rows(profiles: &[Profile]) -> Vec<UnreviewedRow<'_>> {
    let rows = profiles.iter().map(|profile| UnreviewedRow {
        profile,
        grant_command: format_grant_command(&profile.fingerprint, profile.level()),
        revoke_command: format!("doorkeep trust revoke {}", profile.fingerprint),
    });
    rows.collect()
}

fn format_grant_command(fingerprint: &str, level: Level) -> String {
    format!("doorkeep trust grant {fingerprint} --level {level}")
}

fn format_current_grant(peer: &PendingPeer) -> String {
    let level = match peer.held_level() {
        _ if peer.undecided => "none",
        Level::Untrusted => "revoked",
        level => level.into(),
    };
    if peer.label.is_empty() { level.into() } else { format!("{level} ({})", peer.label) }
}

impl Row for PendingPeer {
    const HEADER: &[&str] =
        &["FINGERPRINT", "COUNT", "FIRST SEEN", "LAST SEEN", "OPERATIONS", "REASON", "CONTACTED", "GRANT"];
    const EMPTY_TEXT: &str = "No peers are pending.";

    fn format_cells(&self) -> Vec<String> {
        vec![
            self.fingerprint.clone(),
            self.count.to_string(),
            format_time(self.first_seen),
            format_time(self.last_seen),
            format_or_dash(self.operations.join(",")),
            self.reason().to_string(),
            format_yes_no(self.contacted),
            format_current_grant(self),
        ]
    }
}

impl Row for RefusedRow<'_> {
    const HEADER: &'static [&'static str] =
        &["FINGERPRINT", "ADMITTED", "OPERATIONS", "REASON", "GRANT", "REMEDY"];

    fn format_cells(&self) -> Vec<String> {
        let peer = self.peer;
        vec![
            peer.fingerprint.clone(),
            peer.let_in.to_string(),
            format_or_dash(peer.operations.join(",")),
            peer.reason().to_string(),
            format_current_grant(peer),
            format_or_dash(&self.remedy),
        ]
    }
}

impl Row for UnreviewedRow<'_> {
    const HEADER: &'static [&'static str] = &["MESSAGES", "LAST SEEN", "TO GRANT", "TO REVOKE"];

    fn format_cells(&self) -> Vec<String> {
        vec![
            self.profile.messages.to_string(),
            format_time(self.profile.last_seen),
            self.grant_command.clone(),
            self.revoke_command.clone(),
        ]
    }
}
