//! Converting one of instar's trust profiles. The result never has more rights than instar gives.

use doorkeep_domain::PeerId;
use doorkeep_policy::{Level, Operation, Source};
use doorkeep_proto::trust::v1::{self as wire, Profile};
use doorkeep_threadline::PublicKey;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    error::ProfileError,
    remark::{Remark, UnpinnedCause},
};

/// The trust service's limit for a profile's allowed or blocked operations.
const MAX_OPERATION_COUNT: usize = 32;
/// The source of a level that an agent set with instar's trust tool.
const AGENT_PROPOSAL: &str = "agent-proposal";

/// The fields that identify and restrict a peer. They apply even if the rest of the entry is invalid.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Summary {
    fingerprint: Option<String>,
    level: serde_json::Value,
    source: serde_json::Value,
    pairing_state: serde_json::Value,
    blocked_operations: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    agent: Option<String>,
    level: String,
    source: String,
    history: Option<History>,
    allowed_operations: Option<Vec<String>>,
    blocked_operations: Option<Vec<String>>,
    updated_at: Option<String>,
    relay_first_contact: Option<bool>,
    pairing_state: Option<String>,
    pairing_method: Option<String>,
    sas_fingerprint: Option<IgnoredAny>,
    invite_paused_reason: Option<IgnoredAny>,
    peer_identity_pub: Option<String>,
    encrypted_seen_at: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct History {
    messages_received: u32,
    last_interaction: Option<String>,
}

/// Returns `None` for an entry without a fingerprint: anyone can claim a name, even one that looks
/// like a fingerprint.
pub fn convert_entry(name: &str, json: &str, remarks: &mut Vec<Remark>) -> Option<Profile> {
    let summary: Summary = serde_json::from_str(json).unwrap_or_default();
    let Some(fingerprint) = summary.fingerprint.and_then(|hex| hex.parse::<PeerId>().ok()) else {
        remarks.push(Remark::FingerprintMissing {
            name: name.into(),
            level: summary.level.as_str().map(Into::into),
        });
        return None;
    };
    let blocked_operations: Vec<_> = (summary.blocked_operations.as_array().into_iter().flatten())
        .filter_map(|name| Some(Operation::parse_configured_name(name.as_str()?).ok()?.name().to_owned()))
        .take(MAX_OPERATION_COUNT)
        .collect();
    let create_untrusted = |source| Profile {
        fingerprint: fingerprint.to_string(),
        level: wire::Level::Untrusted.into(),
        held_level: wire::Level::Untrusted.into(),
        source: wire::Source::to_number(source),
        blocked_operations,
        ..Profile::default()
    };
    // instar stores a denial as `setup-default`, which `dry-run` and `off` would admit.
    if summary.pairing_state == "verification-failed" {
        remarks.push(Remark::PairingDenied { peer: fingerprint });
        return Some(create_untrusted(Source::UserGranted));
    }
    let entry = serde_json::from_str(json).map_err(ProfileError::from);
    Some(entry.and_then(|entry| build_profile(fingerprint, entry, remarks)).unwrap_or_else(|error| {
        remarks.push(Remark::ProfileInvalid { peer: fingerprint, error });
        let is_revoked = summary.level == "untrusted" && summary.source != "setup-default";
        create_untrusted(if is_revoked { Source::UserGranted } else { Source::SetupDefault })
    }))
}

fn build_profile(
    fingerprint: PeerId,
    entry: Entry,
    remarks: &mut Vec<Remark>,
) -> Result<Profile, ProfileError> {
    let level: Level = entry.level.parse().map_err(|_| ProfileError::UnknownLevel(entry.level.clone()))?;
    let source = match entry.source.as_str() {
        // An agent's revoke only removes rights, so it needs no review.
        AGENT_PROPOSAL if level == Level::Untrusted => Source::UserGranted,
        AGENT_PROPOSAL => Source::SetupDefault,
        name => name.parse().map_err(|_| ProfileError::UnknownSource(name.into()))?,
    };
    if entry.invite_paused_reason.is_some() {
        return Err(ProfileError::PairingPaused);
    }
    check_operations("allowedOperations", entry.allowed_operations.as_deref())?;
    check_operations("blockedOperations", entry.blocked_operations.as_deref())?;
    let key = select_verified_key(fingerprint, &entry, remarks)?;
    let invite_paired = key.is_some() && is_invite_method(fingerprint, &entry, remarks);
    // This level came from verifying a key. Without the key, the operator must review it.
    let source =
        if source == Source::MutualVerified && key.is_none() { Source::SetupDefault } else { source };
    let history = entry.history.unwrap_or_default();
    Ok(Profile {
        fingerprint: fingerprint.to_string(),
        level: wire::Level::to_number(level),
        held_level: wire::Level::to_number(level),
        source: wire::Source::to_number(source),
        // instar keeps the flag after a grant, and ignores it under any other source.
        first_contact: entry.relay_first_contact == Some(true) && entry.source == "setup-default",
        public_key: key.map_or_default(|key| key.to_string()),
        invite_paired,
        sealed_seen: key.is_some() && entry.encrypted_seen_at.is_some(),
        allowed_operations: entry.allowed_operations.unwrap_or_default(),
        blocked_operations: entry.blocked_operations.unwrap_or_default(),
        granted_at: entry.updated_at.and_then(|time| time.parse().ok()),
        messages: history.messages_received.into(),
        last_seen: history.last_interaction.and_then(|time| time.parse().ok()),
        // A stranger's name is its own claim, so commands must not accept it as a label.
        label: entry.agent.filter(|_| source != Source::SetupDefault).unwrap_or_default(),
        ..Profile::default()
    })
}

/// Returns the key of a completed pairing. `identity-verified` is one that was completed on another
/// machine of the same agent.
fn select_verified_key(
    fingerprint: PeerId,
    entry: &Entry,
    remarks: &mut Vec<Remark>,
) -> Result<Option<PublicKey>, ProfileError> {
    let key = entry.peer_identity_pub.as_deref().and_then(|hex| hex.parse::<PublicKey>().ok());
    let cause = match entry.pairing_state.as_deref() {
        Some("mutual-verified" | "identity-verified") => match key {
            Some(key) if key.fingerprint() == fingerprint => return Ok(Some(key)),
            _ => UnpinnedCause::InvalidKey,
        },
        Some("pending-verification") => UnpinnedCause::WordsUnconfirmed,
        Some("invite-accepted") => UnpinnedCause::InviteUnfinished,
        Some(state) => return Err(ProfileError::UnknownPairingState(state.into())),
        None if entry.peer_identity_pub.is_none() => return Ok(None),
        None => UnpinnedCause::NeverPaired,
    };
    remarks.push(Remark::KeyNotPinned { peer: fingerprint, cause });
    Ok(None)
}

fn is_invite_method(fingerprint: PeerId, entry: &Entry, remarks: &mut Vec<Remark>) -> bool {
    match entry.pairing_method.as_deref() {
        Some("invite") => true,
        Some("sas" | "inherited") => false,
        // instar infers the method of a profile that predates the field.
        None => entry.pairing_state.as_deref() == Some("mutual-verified") && entry.sas_fingerprint.is_none(),
        Some(method) => {
            remarks.push(Remark::UnknownPairingMethod { peer: fingerprint, method: method.into() });
            false
        }
    }
}

fn check_operations(field: &'static str, names: Option<&[String]>) -> Result<(), ProfileError> {
    let names = names.unwrap_or_default();
    if names.len() > MAX_OPERATION_COUNT {
        return Err(ProfileError::TooManyOperations { field, max_count: MAX_OPERATION_COUNT });
    }
    names.iter().try_for_each(|name| {
        Operation::parse_configured_name(name).map(drop).map_err(|cause| ProfileError::InvalidOperation {
            field,
            name: name.clone(),
            cause: cause.to_string(),
        })
    })
}

#[cfg(test)]
mod tests {
    use doorkeep_threadline::Identity;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_pin_of_a_finished_invite_is_invite_paired() {
        let key = Identity::generate().public_key();
        for (state, method, sas_fingerprint, expected) in [
            ("mutual-verified", Some("invite"), None, true),
            ("identity-verified", Some("invite"), None, true),
            ("mutual-verified", None, None, true),
            ("mutual-verified", None, Some("0011"), false),
            ("mutual-verified", Some("sas"), Some("0011"), false),
            ("identity-verified", None, None, false),
            ("invite-accepted", Some("invite"), None, false),
        ] {
            let entry = json!({
                "fingerprint": key.fingerprint(), "level": "trusted", "source": "mutual-verified",
                "peerIdentityPub": key.to_string(), "pairingState": state, "pairingMethod": method,
                "sasFingerprint": sas_fingerprint,
            });
            let profile = convert_entry("peer", &entry.to_string(), &mut Vec::new()).unwrap();
            assert_eq!(profile.invite_paired, expected, "{entry}");
        }
    }
}
