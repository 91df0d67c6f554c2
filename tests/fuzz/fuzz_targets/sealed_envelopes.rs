//! Checks that only an unmodified envelope opens. The input is text to seal, or a JSON object of field changes.

#![no_main]

use std::sync::{Arc, LazyLock};

use doorkeep_fuzz::{RECIPIENT_SEED, SENDER_SEED, build_header};
use doorkeep_threadline::{BASE64, Body, Envelope, EnvelopeError, Identity, PeerCipher};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Map, Value};

type Fields = Map<String, Value>;

static SENDER: LazyLock<PeerCipher> = LazyLock::new(|| create_cipher(SENDER_SEED, RECIPIENT_SEED));
static RECIPIENT: LazyLock<PeerCipher> = LazyLock::new(|| create_cipher(RECIPIENT_SEED, SENDER_SEED));
static ORIGINAL: LazyLock<Fields> = LazyLock::new(|| {
    serde_json::from_str(&SENDER.seal(&build_header("thread"), &Body::new_chat("hi")).unwrap()).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| match serde_json::from_str(text) {
    Ok(changes) => check_tampering(changes),
    Err(_) => check_sealing(text),
});

fn check_sealing(text: &str) {
    let (thread, text) = text.split_once('\n').unwrap_or(("thread", text));
    let body = Body::new_chat(text);
    let Ok(sealed) = SENDER.seal(&build_header(thread), &body) else { return };
    assert!(Envelope::parse(&sealed).unwrap().is_sealed());
    assert_eq!(open_envelope(&RECIPIENT, &sealed), Ok(body));
    assert_eq!(
        open_envelope(&SENDER, &sealed),
        Err(EnvelopeError::BadSeal),
        "an envelope reflected to its sender must not open"
    );
}

/// A null removes its field. The modified envelope is also signed again, so that it reaches the cipher.
fn check_tampering(changes: Fields) {
    let mut fields = ORIGINAL.clone();
    for (name, value) in changes {
        if value.is_null() {
            fields.remove(&name)
        } else {
            fields.insert(name, value)
        };
    }
    let assert_opens_only_if_unmodified = |fields: &Fields| {
        let opened = open_envelope(&RECIPIENT, &serde_json::to_string(fields).unwrap());
        assert_eq!(opened.ok(), (*fields == *ORIGINAL).then(|| Body::new_chat("hi")));
    };
    assert_opens_only_if_unmodified(&fields);

    fields.remove("signature");
    fields.sort_keys();
    let signature = SigningKey::from_bytes(&SENDER_SEED).sign(&serde_json::to_vec(&fields).unwrap());
    fields.insert("signature".into(), BASE64.encode_to_string(signature.to_bytes()).into());
    assert_opens_only_if_unmodified(&fields);
}

fn open_envelope(cipher: &PeerCipher, json: &str) -> Result<Body, EnvelopeError> {
    cipher.open(&Envelope::parse(json)?)
}

fn create_cipher(local_seed: [u8; 32], peer_seed: [u8; 32]) -> PeerCipher {
    PeerCipher::new(Arc::new(Identity::from_seed(local_seed)), Identity::from_seed(peer_seed).public_key())
}
