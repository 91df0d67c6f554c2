//! The output of `import`.

use doorkeep_domain::PeerId;
use doorkeep_proto::trust::v1::ImportResponse;
use serde::{Serialize, Serializer};

use super::text::{format_count, quote_value};
use crate::instar::{Remark, UnpinnedCause};

/// It serializes as the variant's name.
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum IdentityOutcome {
    Imported,
    /// `conflicting` is instar's fingerprint, if it differs from the home's.
    Kept {
        conflicting: Option<PeerId>,
    },
    New,
}

impl Serialize for IdentityOutcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.into())
    }
}

#[derive(Serialize)]
pub struct ImportReport {
    identity: IdentityOutcome,
    fingerprint: PeerId,
    #[serde(flatten)]
    response: ImportResponse,
    unreviewed: Vec<String>,
    remarks: Vec<String>,
}

impl ImportReport {
    pub fn new(
        identity: IdentityOutcome,
        fingerprint: PeerId,
        response: ImportResponse,
        unreviewed: Vec<String>,
        remarks: &[Remark],
    ) -> Self {
        Self {
            identity,
            fingerprint,
            response,
            unreviewed,
            remarks: remarks.iter().map(format_remark).collect(),
        }
    }

    pub fn format_text(&self) -> String {
        let kept = match self.response.kept {
            0 => String::new(),
            kept_count => format!("; {kept_count} already present and unchanged"),
        };
        let counts = format!("Imported {}{kept}.", format_count(self.response.imported, "profile"));
        [&[self.format_identity(), counts][..], &self.remarks].concat().join("\n")
    }

    fn format_identity(&self) -> String {
        let fingerprint = self.fingerprint;
        match self.identity {
            IdentityOutcome::Imported => format!(
                "Imported the identity {fingerprint}. Stop instar first: a relay admits one login for it."
            ),
            IdentityOutcome::Kept { conflicting: Some(other) } => format!(
                "This home already has an identity, {fingerprint}, and keeps it. Peers know instar as {other}; \
                 to use that identity, import into a new home."
            ),
            IdentityOutcome::Kept { conflicting: None } => {
                format!("This home already has an identity, {fingerprint}, and keeps it.")
            }
            IdentityOutcome::New => {
                format!("instar has no identity there, so this agent has a new one, {fingerprint}.")
            }
        }
    }
}

pub fn format_import_progress(profile_count: usize) -> String {
    format!("Importing {}", format_count(profile_count as u64, "profile"))
}

fn format_remark(remark: &Remark) -> String {
    match remark {
        Remark::FilesIgnored { names, contents } => {
            format!("Not imported: {}: {contents}.", names.join(", "))
        }
        Remark::IdentityEncrypted { file } => format!("Not imported: {file}: its private key is encrypted."),
        Remark::IdentityInvalid { file } => format!("Not imported: {file}: it is not a valid identity."),
        Remark::IdentityDiffers { file, fingerprint, selected_file, selected } => format!(
            "Not imported: {file}: a second identity, {fingerprint}, which differs from {selected} in {selected_file}."
        ),
        Remark::DuplicateProfile { peer } => {
            format!("{peer} has several profiles; the one with the lowest level is imported.")
        }
        Remark::FingerprintMissing { name, level } => format!(
            "Not granted: {} ({:.20}) is known only by name. Grant its fingerprint if you know it.",
            quote_value(name),
            level.as_deref().unwrap_or("no level")
        ),
        Remark::PairingDenied { peer } => {
            format!("Revoked: {peer}: its pairing was denied or withdrawn in instar.")
        }
        Remark::ProfileInvalid { peer, error } => format!("Not granted: {peer} is untrusted: {error}."),
        Remark::KeyNotPinned { peer, cause } => {
            let cause = match cause {
                UnpinnedCause::InvalidKey => "its key is missing, invalid, or belongs to another fingerprint",
                UnpinnedCause::WordsUnconfirmed => "its pairing words were never confirmed",
                UnpinnedCause::InviteUnfinished => "its invite pairing was never finished",
                UnpinnedCause::NeverPaired => "no pairing verified its key",
            };
            format!("Not pinned: {peer}: {cause}. Pair by invite, or grant to its public key.")
        }
        Remark::UnknownPairingMethod { peer, method } => {
            format!("{peer} has the unknown pairingMethod {}; it counts as no invite.", quote_value(method))
        }
        Remark::AgentUnlisted { settings_file } => format!(
            "Set `listed = true` under [relay] in {} and restart: instar peers can address only an agent \
             that the relay lists.",
            settings_file.display()
        ),
    }
}
