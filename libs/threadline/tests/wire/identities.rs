//! Keys, fingerprints and identity files, as instar derives and writes them.

use doorkeep_threadline::{Identity, KeyError, PublicKey};
use ed25519_dalek::VerifyingKey;
use serde_json::Value;

use crate::vectors::{self, Agent};

const CANONICAL_FILE: &str = "instar-state/identity.json";
const THREADLINE_FILE: &str = "instar-state/threadline/identity.json";

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn keys_and_fingerprint_derived_from_a_seed_match_instar() {
    for agent in Agent::load_all() {
        let key = agent.to_identity().public_key();
        assert_eq!(key.to_string(), agent.ed25519_public_hex);
        assert_eq!(agent.ed25519_public_hex.parse::<PublicKey>(), Ok(key));
        assert_eq!(key.fingerprint().to_string(), agent.fingerprint);
        assert_eq!(agent.fingerprint.parse(), Ok(key.fingerprint()));

        // instar derives the X25519 key from the seed. Doorkeep derives it from the peer's public key.
        let x25519 = VerifyingKey::from_bytes(key.as_bytes()).unwrap().to_montgomery();
        assert_eq!(const_hex::encode(x25519.as_bytes()), agent.x25519_public_hex);
    }
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn both_instar_identity_files_round_trip() {
    let owner =
        vectors::load_identity(&vectors::read_field::<String>("identities.json", "instar_state_owner"));
    for file in [CANONICAL_FILE, THREADLINE_FILE] {
        let identity = Identity::from_json(&vectors::read_file(file)).unwrap();
        assert_eq!(identity.public_key(), owner.public_key(), "{file}");

        let written: Value = serde_json::from_str(&identity.to_json()).unwrap();
        for key in ["publicKey", "privateKey"] {
            assert_eq!(written[key], vectors::read_field::<Value>(file, key), "{file}: {key}");
        }
    }
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn encrypted_identity_file_is_rejected() {
    let file = vectors::read_file(CANONICAL_FILE).replace(r#""none""#, r#""xchacha20-poly1305+argon2id""#);
    assert_eq!(Identity::from_json(&file).err(), Some(KeyError::Encrypted));
}
