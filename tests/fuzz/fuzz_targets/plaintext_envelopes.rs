//! Uses the input as an envelope, as an envelope's body, and as the text of an outgoing envelope.

#![no_main]

use doorkeep_fuzz::build_header;
use doorkeep_threadline::{BASE64, Body, BodyType, Envelope, EnvelopeError};
use serde_json::{Value, json};

const BODY_LIMIT: usize = 65_536;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_body(bytes);
    // A fuzzer seldom grows an input to the limit by itself.
    if let [b' ', padding, ..] = bytes {
        let length = BODY_LIMIT - 128 + usize::from(*padding);
        check_body(&[&bytes[2..], &vec![b' '; length.saturating_sub(bytes.len() - 2)]].concat());
    }
    if let Ok(text) = str::from_utf8(bytes) {
        check_header(text);
        check_encoding(text);
    }
});

fn check_header(json: &str) {
    let Ok(envelope) = Envelope::parse(json) else { return };
    _ = (envelope.parse_timestamp(), envelope.decode_plaintext_body());
    let recipient = build_header("").to;
    if envelope.validate_header(recipient).is_ok() {
        assert!(envelope.to.eq_ignore_ascii_case(&recipient.to_string()));
        assert!(envelope.from.len() == 32 && envelope.from.bytes().all(|byte| byte.is_ascii_hexdigit()));
        assert!((1..=128).contains(&envelope.message_id.len()));
        assert!(envelope.message_id.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()));
        assert!(envelope.thread_id.len() <= 1024);
    }
}

fn check_body(payload: &[u8]) {
    let mut envelope = json!(build_header("thread"));
    envelope["payload"] = BASE64.encode_to_string(payload).into();
    let result = parse_body(&envelope.to_string());
    assert_eq!(result == Err(EnvelopeError::BodyTooLarge), payload.len() > BODY_LIMIT);

    // Authorization depends on the type, so it must equal the type that any other JSON parser reads.
    let (Ok(body), Ok(value)) = (result, serde_json::from_slice::<Value>(payload)) else { return };
    let kind = match &value["type"] {
        Value::Null => BodyType::Absent,
        Value::String(name) => BodyType::Named(name.clone()),
        _ => BodyType::NotAString,
    };
    assert_eq!(body.kind, kind);
    assert_eq!(body.text.as_deref(), value.as_str().or(value["text"].as_str()).or(value["content"].as_str()));
    assert_eq!(body.is_marked_credential, value["metadata"]["credential"] == true);
}

fn check_encoding(text: &str) {
    let (thread, text) = text.split_once('\n').unwrap_or(("thread", text));
    let body = Body::new_typed("query", text);
    match build_header(thread).encode_plaintext(&body) {
        Ok(json) => {
            let envelope = Envelope::parse(&json).unwrap();
            assert_eq!(
                (envelope.validate_header(build_header("").to), &*envelope.thread_id),
                (Ok(()), thread)
            );
            assert_eq!((envelope.is_sealed(), envelope.decode_plaintext_body()), (false, Ok(body)));
        }
        Err(EnvelopeError::ThreadIdTooLong) => assert!(thread.len() > 1024),
        Err(error) => assert_eq!(error, EnvelopeError::BodyTooLarge),
    }
}

fn parse_body(json: &str) -> Result<Body, EnvelopeError> {
    Envelope::parse(json)?.decode_plaintext_body()
}
