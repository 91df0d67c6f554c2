use doorkeep_threadline::frame::{MAX_ENVELOPE_BYTES, MAX_FRAME_BYTES};
use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use crate::{client::generate_keys, process::Relay};

#[test]
fn an_envelope_arrives_byte_for_byte_from_a_text_or_binary_frame() {
    let (relay, [alice, bob]) = (Relay::start(""), generate_keys());
    let (mut sender, mut reader) = (relay.log_in(&alice), relay.log_in(&bob));
    let build_frame = |id: &str| {
        let header = format!(r#""to" : "{}", "from":"{}","messageId":"{id}""#, bob.id, alice.id);
        format!(r#"{{"type":"message","envelope":{{ "z":1.50e999, {header}, "payload":"\ud800\/é" }}}}"#)
    };
    for (id, message) in
        [("text", Message::text(build_frame("text"))), ("binary", Message::binary(build_frame("binary")))]
    {
        sender.0.send(message).unwrap();
        assert_eq!(reader.0.read().unwrap(), Message::text(build_frame(id)));
        assert_eq!(sender.read_ack(), (id.into(), "delivered".into()));
    }
}

#[test]
fn forged_sender_is_rejected() {
    let (relay, [alice, bob, mallory]) = (Relay::start(""), generate_keys());
    let (mut forger, mut reader) = (relay.log_in(&mallory), relay.log_in(&bob));
    assert_eq!(forger.send_and_read_ack(&alice.build_message(&bob, "m")), "Sender fingerprint mismatch");

    // Parsers disagree on which of two duplicate keys takes precedence.
    for (first, second) in [(&mallory.id, &alice.id), (&alice.id, &mallory.id)] {
        let header = format!(r#""from":"{first}","fr\u006fm":"{second}","to":"{}","messageId":"m""#, bob.id);
        forger.send_frame(&format!(r#"{{"type":"message","envelope":{{{header}}}}}"#));
        assert_eq!(forger.expect_frame("error")["code"], "invalid_frame");
    }
    reader.assert_no_pending_frames();
}

#[test]
fn duplicate_ids_are_detected_per_sender() {
    let (relay, [alice, bob, mallory]) = (Relay::start(""), generate_keys());
    let (mut sender, mut reader, mut other) =
        (relay.log_in(&alice), relay.log_in(&bob), relay.log_in(&mallory));
    assert_eq!(other.send_and_read_ack(&mallory.build_message(&bob, "m")), "delivered");
    assert_eq!(sender.send_and_read_ack(&alice.build_message(&bob, "m")), "delivered");
    assert_eq!(
        relay.log_in(&alice).send_and_read_ack(&alice.build_message(&bob, "m")),
        "Duplicate message ID"
    );
    assert_eq!([reader.read_message_id(), reader.read_message_id()], ["m", "m"]);
    reader.assert_no_pending_frames();
}

#[test]
fn message_rate_limit_is_per_agent_and_persists_across_connections() {
    let (relay, [alice, bob]) = (Relay::start("messages_per_minute = 2"), generate_keys());
    let mut sender = relay.log_in(&alice);
    let outcomes = ["1", "2", "3"].map(|id| sender.send_and_read_ack(&alice.build_message(&bob, id)));
    assert_eq!(outcomes, ["queued", "queued", "Rate limited"]);
    assert_eq!(relay.log_in(&alice).send_and_read_ack(&alice.build_message(&bob, "3")), "Rate limited");
    let [carol] = generate_keys();
    assert_eq!(relay.log_in(&carol).send_and_read_ack(&carol.build_message(&bob, "1")), "queued");
}

#[test]
fn sizes_are_limited_to_the_byte() {
    let (relay, [alice, bob]) = (Relay::start(""), generate_keys());
    let mut sender = relay.log_in(&alice);
    let max_payload_bytes =
        MAX_ENVELOPE_BYTES - alice.build_sized_message(&bob, "1", 0)["envelope"].to_string().len();
    assert_eq!(sender.send_and_read_ack(&alice.build_sized_message(&bob, "1", max_payload_bytes)), "queued");
    assert_eq!(
        sender.send_and_read_ack(&alice.build_sized_message(&bob, "2", max_payload_bytes + 1)),
        "Envelope too large"
    );
    sender.send_frame(&alice.build_sized_message(&bob, "3", MAX_FRAME_BYTES));
    assert_eq!(sender.expect_frame("closed")["code"], 1009);
}

#[test]
fn invalid_frames_get_an_error_and_keep_the_connection_open() {
    let (relay, [alice, bob]) = (Relay::start(""), generate_keys());
    let (mut unauthenticated, mut agent) = (relay.connect(), relay.log_in(&alice));
    unauthenticated.read_challenge();
    let frames = [
        "".into(),
        "null".into(),
        "not json".into(),
        format!(r#"{{"type":"discover","filter":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000)),
        json!({"type": 7}).to_string(),
        json!({"type": "nope"}).to_string(),
        json!({"type": "auth", "publicKey": {}}).to_string(),
        json!({"type": "subscribe", "agentIds": 7}).to_string(),
        json!({"type": "message"}).to_string(),
        json!({"type": "message", "envelope": {"from": alice.id}}).to_string(),
        json!({"type": "message", "envelope": [alice.id, bob.id, "m"]}).to_string(),
        alice.build_message(&bob, "").to_string(),
        alice.build_message(&bob, &"m".repeat(257)).to_string(),
    ];
    for frame in frames.map(Message::text).into_iter().chain([Message::binary(vec![0xff])]) {
        for client in [&mut unauthenticated, &mut agent] {
            client.0.send(frame.clone()).unwrap();
            client.expect_frame("error");
        }
    }
    let mut misaddressed = alice.build_message(&bob, "m");
    misaddressed["envelope"]["to"] = "bob".into();
    assert_eq!(agent.send_and_read_ack(&misaddressed), "Failed to send to recipient");
    assert_eq!(agent.send_and_read_ack(&alice.build_message(&bob, "m")), "queued");
}
