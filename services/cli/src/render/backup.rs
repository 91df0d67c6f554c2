//! The output of `backup` and `restore`.

use std::path::Path;

use doorkeep_config::ServiceId;
use doorkeep_domain::PeerId;

pub const SETTINGS_KEPT_NOTE: &str = "This home already has settings, and keeps them.";
/// What the operator reviews before `doorkeep resume`.
pub const RESTORE_CHECKLIST: [&str; 4] = [
    "`doorkeep trust list`: revoke again each peer that was revoked or lowered after the backup",
    "`doorkeep mode`: set it again if it was changed after the backup",
    "`doorkeep inbox`: waiting messages may have been delivered already, and will be again",
    "`doorkeep invite list`: open invites have been ended; create new ones if needed",
];

pub fn format_copy_progress(service: ServiceId) -> String {
    format!("Copying the {} database", service.key)
}

pub fn format_backup(path: &Path) -> String {
    format!("Wrote {}. It contains the identity key, so keep it private.", path.display())
}

pub fn format_restore(home: &Path, fingerprint: PeerId) -> String {
    format!(
        "Restored {fingerprint}. Start it with `doorkeep up --home {}`.\n\
         It starts paused, since the backup lacks your later decisions. \
         With the same --home, review these, then run `doorkeep resume`:\n  {}",
        home.display(),
        RESTORE_CHECKLIST.join("\n  ")
    )
}
