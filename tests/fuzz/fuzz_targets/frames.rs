//! Parses a frame as the client and as the embedded relay. Both must agree with a JavaScript peer.

#![no_main]

use doorkeep_relay::wire::{EnvelopeHeader, parse_frame};
use doorkeep_threadline::{
    Envelope,
    client::Message,
    frame::{self, Frame, FromRelay},
};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let binary = Message::binary(bytes.to_vec());
    let relay_result = parse_frame(&binary).expect("a data frame is parsed or refused");
    let Ok(json) = str::from_utf8(bytes) else { return assert!(relay_result.is_err()) };
    let client_result = Frame::<FromRelay>::parse(json);

    if relay_result.is_ok() || client_result.is_ok() {
        assert!(json.trim_start().starts_with('{'), "a frame is an object");
    }
    match client_result {
        Ok(Frame::Message(envelope)) => {
            assert!(matches!(relay_result, Ok(Frame::Message(parsed)) if parsed == envelope));
            check_forwarding(envelope);
        }
        // A ping's timestamp may be a float, which need not round-trip exactly.
        Ok(Frame::Control(FromRelay::Ping { .. })) => {}
        Ok(Frame::Control(control)) => {
            assert!(
                matches!(Frame::<FromRelay>::parse(&control.to_json()), Ok(Frame::Control(parsed)) if parsed == control)
            );
        }
        Err(_) => assert!(!matches!(relay_result, Ok(Frame::Message(_)))),
    }
});

/// The relay authenticates `from`, so every recipient must parse the same value that the relay checked.
fn check_forwarding(envelope: &str) {
    let forwarded = frame::build_message_frame(envelope);
    assert!(
        matches!(Frame::<FromRelay>::parse(&forwarded), Ok(Frame::Message(parsed)) if parsed == envelope)
    );

    let Some(header) = EnvelopeHeader::parse(envelope) else { return };
    let checked = [&*header.from, &*header.to, &*header.message_id];
    assert!((1..=256).contains(&header.message_id.len()));
    if let Ok(parsed) = Envelope::parse(envelope) {
        assert_eq!([&*parsed.from, &*parsed.to, &*parsed.message_id], checked);
    }
    // Like JavaScript, a `Value` keeps the last of two equal keys.
    if let Ok(value) = serde_json::from_str::<Value>(&forwarded) {
        assert_eq!(["from", "to", "messageId"].map(|key| value["envelope"][key].as_str()), checked.map(Some));
    }
}
