//! Plaintext frames recorded from instar's client.

use doorkeep_threadline::{
    Body, Envelope, EnvelopeHeader,
    frame::{self, Frame, FromRelay},
};
use serde::Deserialize;
use serde_json::Value;

use crate::vectors;

const FILE: &str = "plaintext.json";

#[derive(Deserialize)]
struct Case {
    name: String,
    text: String,
    frame_text: String,
    envelope: Value,
}

impl Case {
    fn build_header(&self) -> EnvelopeHeader<'_> {
        let get_fingerprint =
            |role| vectors::load_identity(&vectors::read_field::<String>(FILE, role)).fingerprint();
        let get_field = |name| self.envelope[name].as_str().expect("an envelope's fields are strings");
        EnvelopeHeader {
            from: get_fingerprint("sender"),
            to: get_fingerprint("recipient"),
            thread_id: get_field("threadId"),
            message_id: get_field("messageId"),
            sent_at: get_field("timestamp").parse().expect("a timestamp"),
        }
    }
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn recorded_frames_are_parsed() {
    for case in vectors::read_section::<Case>(FILE, "cases") {
        let (name, expected) = (&case.name, case.build_header());
        let Ok(Frame::<FromRelay>::Message(json)) = Frame::parse(&case.frame_text) else {
            panic!("{name} is not a message frame");
        };
        let envelope = Envelope::parse(json).unwrap();
        assert!(!envelope.is_sealed(), "{name}");
        assert_eq!(envelope.validate_header(expected.to), Ok(()), "{name}");
        assert_eq!(envelope.from.parse(), Ok(expected.from), "{name}");
        assert_eq!(
            (&*envelope.thread_id, &*envelope.message_id),
            (expected.thread_id, expected.message_id),
            "{name}"
        );
        assert_eq!(envelope.parse_timestamp(), Ok(expected.sent_at), "{name}");
        assert_eq!(envelope.decode_plaintext_body(), Ok(Body::new_typed("chat", &case.text)), "{name}");
    }
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn encoded_frames_match_the_recordings() {
    let parse_json = |json: &str| serde_json::from_str::<Value>(json).unwrap();
    for case in vectors::read_section::<Case>(FILE, "cases") {
        let actual = frame::build_message_frame(
            &case.build_header().encode_plaintext(&Body::new_chat(&case.text)).unwrap(),
        );
        assert_eq!(parse_json(&actual), parse_json(&case.frame_text), "{}", case.name);
    }
}
