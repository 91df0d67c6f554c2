//! Formatting profiles as a table that `parse_peer_file` accepts.

use doorkeep_proto::trust::v1::{Level, Profile};
use doorkeep_text::escape_text;

use super::{formula::escape_formulas, operations::format_operations};

const HEADER: [&str; 9] =
    ["fingerprint", "public_key", "level", "label", "note", "allow", "block", "expires", "plaintext"];

pub fn format_peer_file(profiles: &[Profile]) -> anyhow::Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(HEADER)?;
    for profile in profiles {
        // An import can leave a revoked peer with allowed operations. They have no effect, and a grant rejects them.
        let allowed = if profile.level() == Level::Untrusted { &[][..] } else { &profile.allowed_operations };
        let cells: [&str; HEADER.len()] = [
            &profile.fingerprint,
            &profile.public_key,
            <&str>::from(profile.level()),
            &escape_text(&profile.label),
            &escape_text(&profile.note),
            &format_operations(allowed),
            &format_operations(&profile.blocked_operations),
            &profile.expires_at.map_or_default(|time| time.to_string()),
            if profile.plaintext { "yes" } else { "" },
        ];
        table.write_record(cells.map(escape_formulas))?;
    }
    Ok(table.into_inner()?)
}
