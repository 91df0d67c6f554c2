//! The output of `trust list`, `audit`, `revoke`, `block`, `dismiss` and `export`.

use doorkeep_proto::trust::v1::{AuditEntry, DismissResponse, Level, Profile, RevokeResponse, Source};
use doorkeep_text::truncate_text;

use super::{
    table::Row,
    text::{format_count, format_or_dash, format_time},
};

pub const REVOKE_PROGRESS: &str = "Revoking";
pub const EXPORT_PROGRESS: &str = "Reading the profiles";
const MAX_NOTE_CHARS: usize = 60;

pub fn format_revocation(response: &RevokeResponse, is_block: bool) -> String {
    format!("{} {}.", if is_block { "Blocked" } else { "Revoked" }, format_count(response.revoked, "peer"))
}

pub fn format_unknown_count(peer_count: u64) -> String {
    format!("{} had never been seen. Check for a typing mistake.", format_count(peer_count, "peer"))
}

pub fn format_dismissal(response: &DismissResponse) -> String {
    format!("Dismissed {}.", format_count(response.dismissed, "peer"))
}

pub fn format_omitted_count(profile_count: usize) -> String {
    format!("Omitted {} that expired, or that nobody granted.", format_count(profile_count as u64, "profile"))
}

impl Row for Profile {
    const HEADER: &[&str] = &["FINGERPRINT", "LABEL", "LEVEL", "SOURCE", "MESSAGES", "LAST SEEN", "NOTES"];
    const EMPTY_TEXT: &str =
        "No peer has a profile. Grant one with `doorkeep trust grant PEER --level verified`.";

    fn format_cells(&self) -> Vec<String> {
        vec![
            self.fingerprint.clone(),
            format_or_dash(&self.label),
            if is_level_void(self) { format!("({})", self.level()) } else { self.level().to_string() },
            self.source().to_string(),
            self.messages.to_string(),
            format_time(self.last_seen),
            format_or_dash(format_profile_notes(self)),
        ]
    }
}

/// An expiry or a first-contact mark voids the level on the profile.
fn is_level_void(profile: &Profile) -> bool {
    profile.held_level() != profile.level()
}

fn format_profile_notes(profile: &Profile) -> String {
    let format_operations = |verb, operations: &[String]| {
        (!operations.is_empty()).then(|| format!("{verb} {}", operations.join(" ")))
    };
    let is_revoked = profile.level() == Level::Untrusted && profile.source() != Source::SetupDefault;
    let expiry_label = if is_level_void(profile) { "expired" } else { "until" };
    let notes = [
        is_revoked.then(|| "revoked".to_owned()),
        profile.first_contact.then(|| "first contact, not a grant".into()),
        profile.expires_at.map(|time| format!("{expiry_label} {}", format_time(Some(time)))),
        (!profile.public_key.is_empty()).then(|| "key pinned".into()),
        profile.plaintext.then(|| "kept on plaintext".into()),
        format_operations("allows", &profile.allowed_operations),
        format_operations("blocks", &profile.blocked_operations),
        (!profile.note.is_empty()).then(|| truncate_text(&profile.note, MAX_NOTE_CHARS).into()),
    ];
    Vec::from_iter(notes.into_iter().flatten()).join(", ")
}

impl Row for AuditEntry {
    const HEADER: &[&str] = &["TIME", "ACTOR", "ACTION", "PEER", "BEFORE", "AFTER", "REASON"];
    const EMPTY_TEXT: &str = "Nothing has been changed yet.";

    fn format_cells(&self) -> Vec<String> {
        let texts = [&self.actor, &self.action, &self.peer, &self.before, &self.after, &self.reason];
        [format_time(self.at)].into_iter().chain(texts.map(format_or_dash)).collect()
    }
}
