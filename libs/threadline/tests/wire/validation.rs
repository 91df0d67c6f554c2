//! Envelope validation, at the boundary of each limit.

use std::sync::Arc;

use doorkeep_domain::PeerId;
use doorkeep_threadline::{
    BASE64, Body, BodyType, Envelope, EnvelopeError, EnvelopeHeader, Identity, PeerCipher,
};
use serde_json::{Value, json};

const SENDER: PeerId = PeerId([0xaa; 16]);
const RECIPIENT: PeerId = PeerId([0xbb; 16]);
const BODY_LIMIT: usize = 65_536;

fn build_valid_envelope() -> Value {
    json!({
        "from": SENDER,
        "to": RECIPIENT,
        "threadId": "thread",
        "messageId": "id",
        "timestamp": "2027-01-01T00:00:00.000Z",
        "payload": BASE64.encode_to_string(r#"{"text":"hi"}"#),
    })
}

fn build_envelope_with(field: &str, value: impl Into<Value>) -> String {
    let mut envelope = build_valid_envelope();
    envelope[field] = value.into();
    envelope.to_string()
}

fn receive_envelope(json: &str) -> Result<Body, EnvelopeError> {
    let envelope = Envelope::parse(json)?;
    envelope.validate_header(RECIPIENT)?;
    envelope.decode_plaintext_body()
}

fn get_error_with(field: &str, value: impl Into<Value>) -> Option<EnvelopeError> {
    receive_envelope(&build_envelope_with(field, value)).err()
}

fn receive_body(body: impl AsRef<[u8]>) -> Result<Body, EnvelopeError> {
    receive_envelope(&build_envelope_with("payload", BASE64.encode_to_string(body)))
}

fn build_header(thread_id: &str) -> EnvelopeHeader<'_> {
    EnvelopeHeader {
        from: SENDER,
        to: RECIPIENT,
        thread_id,
        message_id: "id",
        sent_at: jiff::Timestamp::UNIX_EPOCH,
    }
}

fn create_ciphers() -> [PeerCipher; 2] {
    let [alice, bob] = [1, 2].map(|seed| Arc::new(Identity::from_seed([seed; 32])));
    [PeerCipher::new(alice.clone(), bob.public_key()), PeerCipher::new(bob, alice.public_key())]
}

/// Uses two-byte characters, so that a limit counted in characters would fail the tests.
fn generate_text(bytes: usize) -> String {
    "é".repeat(bytes / 2) + &"x".repeat(bytes % 2)
}

#[test]
fn body_is_parsed_up_to_exactly_64_kib() {
    let max_text_bytes = BODY_LIMIT - r#"{"text":""}"#.len();
    let receive_text = |bytes| receive_body(json!({ "text": generate_text(bytes) }).to_string());
    assert_eq!(receive_text(max_text_bytes), Ok(Body::new_chat(generate_text(max_text_bytes))));
    assert_eq!(receive_text(max_text_bytes + 1).err(), Some(EnvelopeError::BodyTooLarge));
}

#[test]
fn ignored_fields_count_towards_the_limit() {
    let body = json!({ "text": "hi", "metadata": generate_text(BODY_LIMIT) });
    assert_eq!(receive_body(body.to_string()), Err(EnvelopeError::BodyTooLarge));
}

#[test]
fn plaintext_body_is_encoded_up_to_exactly_64_kib() {
    let max_text_bytes = BODY_LIMIT - r#"{"text":"","type":"chat"}"#.len();
    let encode = |bytes| build_header("thread").encode_plaintext(&Body::new_chat(generate_text(bytes)));
    assert_eq!(
        receive_envelope(&encode(max_text_bytes).unwrap()),
        Ok(Body::new_typed("chat", generate_text(max_text_bytes)))
    );
    assert_eq!(encode(max_text_bytes + 1).err(), Some(EnvelopeError::BodyTooLarge));
}

#[test]
fn a_body_is_sealed_up_to_exactly_64_kib_not_counting_the_tag() {
    let [sender, recipient] = create_ciphers();
    let max_text_bytes = BODY_LIMIT - r#"{"content":""}"#.len();
    let seal = |bytes| sender.seal(&build_header("thread"), &Body::new_chat(generate_text(bytes)));
    assert_eq!(
        recipient.open(&Envelope::parse(&seal(max_text_bytes).unwrap()).unwrap()),
        Ok(Body::new_chat(generate_text(max_text_bytes)))
    );
    assert_eq!(seal(max_text_bytes + 1).err(), Some(EnvelopeError::BodyTooLarge));
}

#[test]
fn a_message_id_is_1_to_128_printable_ascii_characters() {
    let every_printable: String = (' '..='~').collect();
    for id in ["x", &"x".repeat(128), &every_printable] {
        assert_eq!(get_error_with("messageId", id), None, "{id:?}");
    }
    for id in ["", &"x".repeat(129), "a\nb", "a\tb", "\0", "\x1f", "\x1b[2J", "\x7f", "é"] {
        assert_eq!(get_error_with("messageId", id), Some(EnvelopeError::BadMessageId), "{id:?}");
    }
}

#[test]
fn a_thread_id_is_any_text_of_up_to_1024_bytes() {
    for id in ["", "\0\n\"\\", &generate_text(1024)] {
        assert_eq!(get_error_with("threadId", id), None, "{id:?}");
    }
    assert_eq!(get_error_with("threadId", generate_text(1025)), Some(EnvelopeError::ThreadIdTooLong));
}

#[test]
fn thread_id_limit_applies_to_encoding_and_sealing() {
    let ([sender, _], body) = (create_ciphers(), Body::new_chat("hi"));
    for (bytes, error) in [(1024, None), (1025, Some(EnvelopeError::ThreadIdTooLong))] {
        assert_eq!(build_header(&generate_text(bytes)).encode_plaintext(&body).err(), error);
        assert_eq!(sender.seal(&build_header(&generate_text(bytes)), &body).err(), error);
    }
}

#[test]
fn sender_must_be_a_full_fingerprint() {
    let fingerprint = SENDER.to_string();
    for from in [
        "",
        "alice",
        &fingerprint[..16],
        &format!("{fingerprint}aa"),
        &format!("0x{fingerprint}"),
        &"g".repeat(32),
    ] {
        assert_eq!(get_error_with("from", from), Some(EnvelopeError::Malformed), "{from:?}");
    }
}

#[test]
fn recipient_must_be_the_full_local_fingerprint() {
    let fingerprint = RECIPIENT.to_string();
    for to in ["", &fingerprint[..16], &format!("{}00", &fingerprint[..30]), &SENDER.to_string()] {
        assert_eq!(get_error_with("to", to), Some(EnvelopeError::WrongRecipient), "{to:?}");
    }
}

#[test]
fn non_string_type_is_not_parsed_as_chat() {
    let parse_kind =
        |kind: Value| receive_body(json!({ "text": "hi", "type": kind }).to_string()).unwrap().kind;
    for kind in [json!(7), json!(0), json!(false), json!(["chat"]), json!({})] {
        assert_eq!(parse_kind(kind.clone()), BodyType::NotAString, "{kind}");
    }
    assert_eq!(parse_kind(Value::Null), BodyType::Absent);
    assert_eq!(parse_kind(json!("")), BodyType::Named(String::new()));
}

#[test]
fn any_seal_field_except_the_signature_marks_an_envelope_as_sealed() {
    let [_, recipient] = create_ciphers();
    for field in ["nonce", "salt", "ephemeralPubKey"] {
        let json = build_envelope_with(field, "");
        let envelope = Envelope::parse(&json).unwrap();
        assert!(envelope.is_sealed(), "{field}");
        assert_eq!(recipient.open(&envelope), Err(EnvelopeError::BadSeal), "{field}");
    }
    assert!(!Envelope::parse(&build_envelope_with("signature", "")).unwrap().is_sealed());
}

#[test]
fn malformed_envelopes_are_rejected() {
    let valid = build_valid_envelope().to_string();
    let positional = json!([SENDER, RECIPIENT, "thread", "id", "", "e30=", null, null, null]).to_string();
    let two_senders = valid.replacen('{', &format!(r#"{{"from":"{RECIPIENT}","#), 1);
    for malformed in ["null", "7", "\"hi\"", "{}", &positional, &two_senders, &valid.repeat(2)] {
        assert_eq!(receive_envelope(malformed), Err(EnvelopeError::Malformed), "{malformed}");
    }
    for end in 0..valid.len() {
        assert_eq!(receive_envelope(&valid[..end]), Err(EnvelopeError::Malformed), "truncated at {end}");
    }
}

#[test]
fn a_field_that_is_missing_or_not_a_string_is_malformed() {
    for field in ["from", "to", "threadId", "messageId", "payload"] {
        for value in [Value::Null, json!(7), json!(["x"])] {
            assert_eq!(get_error_with(field, value), Some(EnvelopeError::Malformed), "{field}");
        }
        let mut envelope = build_valid_envelope();
        envelope.as_object_mut().unwrap().remove(field);
        assert_eq!(receive_envelope(&envelope.to_string()), Err(EnvelopeError::Malformed), "{field}");
    }
}

#[test]
fn malformed_bodies_are_rejected() {
    let too_deep = format!(r#"{{"type":{}{}}}"#, "[".repeat(30_000), "]".repeat(30_000));
    let two_types = r#"{"text":"hi","type":"spawn","type":"chat"}"#;
    let positional = r#"["hi",null,null,null,null]"#;
    for malformed in ["", "hi", "null", "7", "{", r#"{"text":7}"#, positional, two_types, &too_deep] {
        assert_eq!(receive_body(malformed), Err(EnvelopeError::Malformed), "{malformed:.50}");
    }
    assert_eq!(receive_body(b"{\"text\":\"\xff\"}"), Err(EnvelopeError::Malformed));
    assert_eq!(get_error_with("payload", "not base64"), Some(EnvelopeError::Malformed));
}
