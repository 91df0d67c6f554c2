//! Sealed envelopes recorded from instar: those it opens, those it refuses, and its quirks.

use doorkeep_threadline::{BASE64, Body, Envelope, EnvelopeError, EnvelopeHeader, PeerCipher};
use serde::Deserialize;
use serde_json::Value;

use crate::vectors;

const FILE: &str = "sealed.json";

/// The quirks that instar accepts and Doorkeep rejects.
const REFUSED_QUIRKS: [(&str, EnvelopeError); 3] = [
    // An unpaired surrogate is not valid Unicode. Replacing it would merge threads and break the signature.
    ("lone-surrogate-threadId", EnvelopeError::Malformed),
    // instar does not check `to`. An envelope for another recipient is rejected even if it decrypts.
    ("to-names-someone-else", EnvelopeError::WrongRecipient),
    // Node decodes any dialect of base64. The wire has one, and no client writes another.
    ("signature-base64url-unpadded", EnvelopeError::BadSeal),
];

#[derive(Deserialize)]
struct Case {
    name: String,
    sender: String,
    recipient: String,
    #[serde(default)]
    envelope: Value,
    /// Quirks are stored as text, because parsing would reject or normalize some of them.
    envelope_json: Option<String>,
    #[serde(default)]
    plaintext: Value,
    peer_accepts: Option<bool>,
}

impl Case {
    fn to_json(&self) -> String {
        self.envelope_json.clone().unwrap_or_else(|| self.envelope.to_string())
    }

    fn to_body(&self) -> Body {
        let text = self.plaintext.as_str().or(self.plaintext["content"].as_str()).expect("a text");
        self.plaintext["type"]
            .as_str()
            .map_or_else(|| Body::new_chat(text), |kind| Body::new_typed(kind, text))
    }

    fn receive_envelope(&self, json: &str) -> Result<Body, EnvelopeError> {
        let envelope = Envelope::parse(json)?;
        assert!(envelope.is_sealed(), "{}", self.name);
        envelope.validate_header(vectors::load_identity(&self.recipient).fingerprint())?;
        create_cipher(&self.recipient, &self.sender).open(&envelope)
    }
}

fn create_cipher(local: &str, peer: &str) -> PeerCipher {
    PeerCipher::new(vectors::load_identity(local), vectors::load_identity(peer).public_key())
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn envelopes_sealed_by_instar_open() {
    for case in vectors::read_section::<Case>(FILE, "accept") {
        assert_eq!(case.receive_envelope(&case.to_json()), Ok(case.to_body()), "{}", case.name);
    }
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn sealed_envelopes_open_and_have_the_recorded_fields() {
    for case in vectors::read_section::<Case>(FILE, "accept") {
        let (name, json) = (&case.name, case.to_json());
        let recorded = Envelope::parse(&json).unwrap();
        let header = EnvelopeHeader {
            from: recorded.from.parse().unwrap(),
            to: recorded.to.parse().unwrap(),
            thread_id: &recorded.thread_id,
            message_id: &recorded.message_id,
            sent_at: recorded.parse_timestamp().unwrap(),
        };
        let sealed = create_cipher(&case.sender, &case.recipient).seal(&header, &case.to_body()).unwrap();
        assert_eq!(case.receive_envelope(&sealed), Ok(case.to_body()), "{name}");

        let mut actual: Value = serde_json::from_str(&sealed).unwrap();
        for random_field in ["nonce", "salt", "ephemeralPubKey", "payload", "signature"] {
            assert!(
                BASE64.decode_to_vec(actual[random_field].as_str().unwrap()).is_ok(),
                "{name}: {random_field}"
            );
            actual[random_field] = case.envelope[random_field].clone();
        }
        assert_eq!(actual, case.envelope, "{name}");
    }
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn envelopes_that_instar_rejects_are_rejected() {
    for case in vectors::read_section::<Case>(FILE, "reject") {
        // Skips `check_form`, so that only the seal can reject the envelope.
        let opened =
            create_cipher(&case.recipient, &case.sender).open(&Envelope::parse(&case.to_json()).unwrap());
        assert_eq!(opened, Err(EnvelopeError::BadSeal), "{}", case.name);
    }
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn quirks_match_instar_except_for_those_listed() {
    let quirks = vectors::read_section::<Case>(FILE, "quirks");
    for (name, _) in REFUSED_QUIRKS {
        assert!(quirks.iter().any(|case| case.name == name && case.peer_accepts == Some(true)), "{name}");
    }
    for case in quirks {
        let expected = match REFUSED_QUIRKS.iter().find(|(name, _)| *name == case.name) {
            Some(&(_, error)) => Err(error),
            None if case.peer_accepts == Some(true) => Ok(case.to_body()),
            None => Err(EnvelopeError::Malformed),
        };
        assert_eq!(case.receive_envelope(&case.to_json()), expected, "{}", case.name);
    }
}

/// Only the caller knows the length of its replay window, so the caller rejects stale envelopes.
#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn old_envelope_exposes_its_timestamp() {
    let quirks = vectors::read_section::<Case>(FILE, "quirks");
    let json = quirks.iter().find(|case| case.name == "timestamp-year-2001").unwrap().to_json();
    assert_eq!(
        Envelope::parse(&json).unwrap().parse_timestamp(),
        Ok("2001-01-01T00:00:00Z".parse().unwrap())
    );
}
