use crate::{client::generate_keys, process::Relay};

fn count_queue_rows(relay: &Relay) -> u32 {
    relay.open_database().query_row("SELECT count(*) FROM queue", [], |row| row.get(0)).unwrap()
}

#[test]
fn queued_messages_survive_a_kill_and_are_delivered_once() {
    let (relay, [alice, bob]) = (Relay::start(""), generate_keys());
    let mut sender = relay.log_in(&alice);
    assert_eq!(["1", "2"].map(|id| sender.send_and_read_ack(&alice.build_message(&bob, id))), ["queued"; 2]);

    let mut relay = relay.restart("");
    let mut sender = relay.log_in(&alice);
    assert_eq!(sender.send_and_read_ack(&alice.build_message(&bob, "2")), "Duplicate message ID");
    assert_eq!(sender.send_and_read_ack(&alice.build_message(&bob, "3")), "queued");
    let mut reader = relay.log_in(&bob);
    for id in ["1", "2", "3"] {
        assert_eq!(reader.read_frame(), alice.build_message(&bob, id));
        assert_eq!(sender.read_ack(), (id.into(), "delivered".into()));
    }
    drop((sender, reader));
    relay.send_sigterm();
    relay.wait_for_exit();
    assert_eq!(count_queue_rows(&relay), 0);
}

#[test]
fn queued_ack_is_sent_only_after_the_commit() {
    let (relay, [alice, bob]) = (Relay::start(""), generate_keys());
    let (mut sender, database) = (relay.log_in(&alice), relay.open_database());
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    sender.send_frame(&alice.build_message(&bob, "m"));
    sender.assert_no_pending_frames();
    sender.assert_no_pending_frames();
    database.execute_batch("ROLLBACK").unwrap();
    assert_eq!(sender.read_ack(), ("m".into(), "queued".into()));
    assert_eq!(count_queue_rows(&relay), 1);
}

#[test]
fn failed_commit_rejects_the_message_and_allows_a_retry() {
    let (relay, [alice, bob]) = (Relay::start(""), generate_keys());
    let (mut sender, database) = (relay.log_in(&alice), relay.open_database());
    let failing_trigger = "CREATE TRIGGER fail BEFORE INSERT ON queue BEGIN SELECT raise(ABORT, 'full'); END";
    database.execute_batch(failing_trigger).unwrap();
    assert_eq!(sender.send_and_read_ack(&alice.build_message(&bob, "m")), "Offline queue full");
    database.execute_batch("DROP TRIGGER fail").unwrap();
    assert_eq!(sender.send_and_read_ack(&alice.build_message(&bob, "m")), "queued");

    let mut reader = relay.log_in(&bob);
    assert_eq!(reader.read_message_id(), "m");
    reader.assert_no_pending_frames();
}

#[test]
fn live_messages_are_delivered_after_queued_ones() {
    let (relay, [alice, bob]) = (Relay::start(""), generate_keys());
    let mut sender = relay.log_in(&alice);
    // Exceeds the socket buffers, so the queue is still draining when the live message arrives.
    let ids: Vec<_> = (0..60).map(|id| id.to_string()).collect();
    ids.iter().for_each(|id| {
        assert_eq!(sender.send_and_read_ack(&alice.build_sized_message(&bob, id, 200_000)), "queued")
    });
    let mut reader = relay.log_in(&bob);
    sender.send_frame(&alice.build_message(&bob, "live"));
    ids.iter().for_each(|id| assert_eq!(&reader.read_message_id(), id));
    assert_eq!(reader.read_message_id(), "live");
}

#[test]
fn an_expired_message_is_reported_and_never_delivered() {
    let (relay, [alice, bob]) = (Relay::start("queue_ttl = '1s'"), generate_keys());
    let mut sender = relay.log_in(&alice);
    sender.send_frame(&alice.build_message(&bob, "m"));
    assert_eq!(sender.expect_frame("ack")["ttl"], 1);
    let expiry = sender.expect_frame("delivery_expired");
    assert_eq!([&expiry["messageId"], &expiry["recipientId"]], ["m", &bob.id]);
    relay.log_in(&bob).assert_no_pending_frames();
}

#[test]
fn a_message_expires_while_the_relay_is_down() {
    let (relay, [alice, bob]) = (Relay::start(""), generate_keys());
    assert_eq!(relay.log_in(&alice).send_and_read_ack(&alice.build_message(&bob, "m")), "queued");
    relay.restart("queue_ttl = '1ms'").log_in(&bob).assert_no_pending_frames();
}

#[test]
fn each_queue_limit_rejects_within_its_scope_until_capacity_is_freed() {
    const FULL: &str = "Offline queue full";
    // The second message is from the same sender, from another sender, and to another recipient.
    for (limit, expected) in [
        ("queue_messages_per_pair = 1", [FULL, "queued", "queued"]),
        ("queue_messages_per_recipient = 1", [FULL, FULL, "queued"]),
        ("queue_bytes_per_recipient = 200", [FULL, FULL, "queued"]),
        ("queue_messages = 1", [FULL; 3]),
        ("queue_bytes = 200", [FULL; 3]),
    ] {
        let (relay, [alice, bob, carol, dave]) = (Relay::start(limit), generate_keys());
        let (mut sender, mut other) = (relay.log_in(&alice), relay.log_in(&carol));
        assert_eq!(sender.send_and_read_ack(&alice.build_message(&bob, "1")), "queued");
        let outcomes = [
            sender.send_and_read_ack(&alice.build_message(&bob, "2")),
            other.send_and_read_ack(&carol.build_message(&bob, "3")),
            sender.send_and_read_ack(&alice.build_message(&dave, "4")),
        ];
        assert_eq!(outcomes, expected, "{limit}");

        let mut reader = relay.log_in(&bob);
        assert_eq!(sender.read_ack(), ("1".into(), "delivered".into()));
        for _ in 0..if expected[1] == FULL { 1 } else { 2 } {
            reader.read_message_id();
        }
        reader.log_out();
        assert_eq!(sender.send_and_read_ack(&alice.build_message(&bob, "2")), "queued", "{limit}");
    }
}
