//! Reading an instar agent's files.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use doorkeep_proto::trust::v1::{Profile, Source};
use doorkeep_threadline::{Identity, KeyError};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{error::InstarError, profile::convert_entry, remark::Remark};
use crate::{
    error::CliError,
    input::{MAX_PEER_FILE_BYTES, read_optional_text_file},
};

const PROFILES_FILE: &str = "threadline/trust-profiles.json";
/// In instar's order of precedence.
const IDENTITY_FILES: [&str; 2] = ["identity.json", "threadline/identity.json"];
/// Groups of files with trust or identity data that are not imported, each with a description.
const IGNORED_FILES: [(&[&str], &str); 9] = [
    (
        &[
            "threadline/pairing-invites.json",
            "threadline/pairing-pending-accept-markers.json",
            "threadline/invitations.json",
            "threadline/secure-invitations.json",
        ],
        "invites. Open ones stop working; replace them with `doorkeep invite create`",
    ),
    (&["threadline/pairing-pending.json"], "unconfirmed pairing words. Pair with those peers again"),
    (&["threadline/nicknames.json"], "nicknames. Set them with `doorkeep trust set PEER --label NAME`"),
    (
        &[
            "threadline/known-agents.json",
            "threadline/outbound-invite-marks.json",
            "threadline/outbound-invite-decisions.json",
        ],
        "cached peer keys. Only the keys of completed pairings are pinned",
    ),
    (
        &["threadline/authorization-grants.json"],
        "scoped grants. Grant those peers with `doorkeep trust grant`",
    ),
    (
        &["threadline/mcp-tokens.json", "threadline/relay-tokens.json"],
        "access tokens, which Doorkeep does not accept",
    ),
    (&["threadline/trust-audit.jsonl", "threadline/trust-audit-chain.jsonl"], "the history of trust changes"),
    (&["machine/identity.json", "revocation-state.json"], "machine identity or key recovery state"),
    (&["machine/threadline-pairing-policy.json"], "a host's pairing policy, which Doorkeep does not enforce"),
];

pub struct InstarState {
    pub identity: Option<Identity>,
    pub profiles: Vec<Profile>,
    pub remarks: Vec<Remark>,
}

/// Each profile is parsed separately, so that an invalid one does not fail the others.
#[derive(Deserialize)]
struct TrustFile<'a> {
    #[serde(borrow)]
    profiles: BTreeMap<String, &'a RawValue>,
}

pub fn read_state(directory: &Path) -> Result<InstarState> {
    ensure!(directory.is_dir(), InstarError::NotADirectory(directory.into()));
    let mut remarks = Vec::new();
    let (identity, path) = (read_identity(directory, &mut remarks)?, directory.join(PROFILES_FILE));
    let profiles = match read_optional_text_file(&path, MAX_PEER_FILE_BYTES)? {
        Some(text) => parse_profiles(&text, &mut remarks).context(CliError::ReadFailed(path))?,
        None if identity.is_some() => Vec::new(),
        None => bail!(InstarError::InstarStateMissing {
            directory: directory.into(),
            profiles_file: PROFILES_FILE
        }),
    };
    for (names, contents) in IGNORED_FILES {
        let present: Vec<_> = names.iter().copied().filter(|name| directory.join(name).exists()).collect();
        if !present.is_empty() {
            remarks.push(Remark::FilesIgnored { names: present, contents });
        }
    }
    Ok(InstarState { identity, profiles, remarks })
}

fn parse_profiles(text: &str, remarks: &mut Vec<Remark>) -> Result<Vec<Profile>> {
    let json =
        doorkeep_threadline::replace_unpaired_surrogates(text.trim_start_matches('\u{feff}').as_bytes());
    let file: TrustFile = serde_json::from_slice(&json)?;
    // At the same level, an explicit revoke ranks below a default profile.
    let get_rank = |profile: &Profile| (profile.level, profile.source() == Source::SetupDefault);
    let mut profiles = BTreeMap::new();
    for (name, json) in file.profiles {
        let Some(profile) = convert_entry(&name, json.get(), remarks) else { continue };
        match profiles.entry(profile.fingerprint.clone()) {
            Entry::Vacant(entry) => drop(entry.insert(profile)),
            Entry::Occupied(mut entry) => {
                remarks.push(Remark::DuplicateProfile { peer: entry.key().clone() });
                if get_rank(&profile) < get_rank(entry.get()) {
                    entry.insert(profile);
                }
            }
        }
    }
    Ok(profiles.into_values().collect())
}

/// The first file takes precedence, unless it is encrypted: instar does not use such a key for the relay.
fn read_identity(directory: &Path, remarks: &mut Vec<Remark>) -> Result<Option<Identity>> {
    let (mut selected, mut encrypted_path) = (None::<Identity>, None);
    for name in IDENTITY_FILES {
        let path = directory.join(name);
        let Some(text) = read_optional_text_file(&path, MAX_PEER_FILE_BYTES)? else { continue };
        match (Identity::from_json(&text), &selected) {
            (Err(KeyError::Encrypted), _) => {
                remarks.push(Remark::IdentityEncrypted { file: name });
                encrypted_path = Some(path);
            }
            (identity, None) => {
                selected = Some(identity.context(CliError::InvalidIdentity(path))?);
            }
            (Ok(other), Some(first)) if other.public_key() == first.public_key() => {}
            (Ok(other), Some(first)) => remarks.push(Remark::IdentityDiffers {
                file: name,
                fingerprint: other.fingerprint(),
                selected_file: IDENTITY_FILES[0],
                selected: first.fingerprint(),
            }),
            // A parse error can quote the file, which contains a private key.
            (Err(_), Some(_)) => remarks.push(Remark::IdentityInvalid { file: name }),
        }
    }
    match (selected, encrypted_path) {
        (None, Some(path)) => bail!(InstarError::IdentityEncrypted(path)),
        (selected, _) => Ok(selected),
    }
}
