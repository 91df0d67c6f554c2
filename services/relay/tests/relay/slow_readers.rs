//! A recipient that is logged in and does not read.

use std::collections::BTreeMap;

use serde_json::json;

use crate::{
    client::{Client, Key, generate_keys, get_string},
    process::Relay,
};

/// The latest ack status of each sent message, by id. It is `buffered` until the first ack.
struct AckLog(BTreeMap<String, String>);

impl AckLog {
    /// Sends until an ack has `overflow_status`, which means that the socket and reader buffers are full.
    fn send_until_overflow(sender: &mut Client, from: &Key, to: &Key, overflow_status: &str) -> Self {
        let mut acks = Self(BTreeMap::new());
        while acks.list_ids_with(overflow_status).is_empty() {
            assert!(acks.0.len() < 500, "the reader's buffer is unbounded");
            let id = format!("{:03}", acks.0.len());
            sender.send_frame(&from.build_sized_message(to, &id, 100_000));
            acks.0.insert(id, "buffered".into());
            // The error for this frame follows every ack sent so far.
            sender.send_frame(&json!({"type": "nope"}));
            acks.read_until(sender, "error");
        }
        acks
    }

    fn read_until(&mut self, sender: &mut Client, frame_type: &str) {
        while self.read_and_record(sender) != frame_type {}
    }

    /// Reads one frame, records it if it is an ack, and returns its type.
    fn read_and_record(&mut self, sender: &mut Client) -> String {
        let frame = sender.read_frame();
        if frame["type"] == "ack" {
            self.0.insert(get_string(&frame["messageId"]), get_string(&frame["status"]));
        }
        get_string(&frame["type"])
    }

    fn wait_until_none_has(&mut self, sender: &mut Client, status: &str) {
        assert!(!self.list_ids_with(status).is_empty(), "no message has the status {status}");
        while !self.list_ids_with(status).is_empty() {
            self.read_and_record(sender);
        }
    }

    fn list_ids_with(&self, status: &str) -> Vec<&str> {
        self.0.iter().filter(|(_, latest)| *latest == status).map(|(id, _)| id.as_str()).collect()
    }
}

#[test]
fn slow_reader_blocks_no_sender_and_loses_no_message() {
    let (relay, [alice, bob, carol]) = (Relay::start(""), generate_keys());
    let (mut sender, mut slow, mut healthy) =
        (relay.log_in(&alice), relay.log_in(&bob), relay.log_in(&carol));
    let mut acks = AckLog::send_until_overflow(&mut sender, &alice, &bob, "queued");
    sender.send_frame(&alice.build_message(&carol, "to carol"));
    assert_eq!(healthy.read_message_id(), "to carol");

    acks.0.keys().for_each(|id| assert_eq!(&slow.read_message_id(), id));
    acks.wait_until_none_has(&mut sender, "queued");
    assert_eq!(acks.list_ids_with("delivered").len(), acks.0.len());
    slow.assert_no_pending_frames();
}

#[test]
fn unwritten_messages_are_queued_after_a_write_timeout() {
    let (relay, [alice, bob]) = (Relay::start("write_timeout = '1s'"), generate_keys());
    let (mut sender, _stalled) = (relay.log_in(&alice), relay.log_in(&bob));
    let mut acks = AckLog::send_until_overflow(&mut sender, &alice, &bob, "queued");
    while !acks.list_ids_with("buffered").is_empty() {
        acks.read_and_record(&mut sender);
    }
    let mut reader = relay.log_in(&bob);
    acks.list_ids_with("queued").into_iter().for_each(|id| assert_eq!(reader.read_message_id(), id));
    reader.assert_no_pending_frames();
}

#[test]
fn buffered_messages_over_the_queue_limit_are_rejected_on_disconnect() {
    let (relay, [alice, bob]) = (Relay::start("queue_messages = 0"), generate_keys());
    let (mut sender, slow) = (relay.log_in(&alice), relay.log_in(&bob));
    let mut acks = AckLog::send_until_overflow(&mut sender, &alice, &bob, "rejected");
    let last_buffered = acks.list_ids_with("buffered").last().unwrap().to_string();
    drop(slow);
    acks.wait_until_none_has(&mut sender, "buffered");
    assert_eq!(acks.0[&last_buffered], "rejected");

    let _reader = relay.log_in(&bob);
    assert_eq!(sender.send_and_read_ack(&alice.build_message(&bob, &last_buffered)), "delivered");
}

#[test]
fn shutdown_queues_and_acks_buffered_messages() {
    let (mut relay, [alice, bob]) = (Relay::start(""), generate_keys());
    let (mut sender, slow) = (relay.log_in(&alice), relay.log_in(&bob));
    let mut acks = AckLog::send_until_overflow(&mut sender, &alice, &bob, "queued");
    let mut unauthenticated = relay.connect();
    unauthenticated.read_challenge();
    assert!(!acks.list_ids_with("buffered").is_empty());

    relay.send_sigterm();
    acks.read_until(&mut sender, "closed");
    assert_eq!(acks.list_ids_with("buffered"), [""; 0]);
    assert_eq!(unauthenticated.expect_frame("closed")["code"], 1001);
    drop((sender, slow, unauthenticated));
    relay.wait_for_exit();

    let relay = relay.restart("");
    let mut reader = relay.log_in(&bob);
    acks.list_ids_with("queued").into_iter().for_each(|id| assert_eq!(reader.read_message_id(), id));
    reader.assert_no_pending_frames();
}

#[test]
fn client_that_sends_faster_than_it_reads_loses_no_response() {
    let (relay, [alice]) = (Relay::start("notice_buffer_bytes = 1000"), generate_keys());
    let mut client = relay.log_in(&alice);
    (0..500).for_each(|_| client.0.write("bad".into()).unwrap());
    client.0.flush().unwrap();
    (0..500).for_each(|_| drop(client.expect_frame("error")));
}
