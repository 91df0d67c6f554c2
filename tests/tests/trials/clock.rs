//! Clock steps and behavior over hours or days. libfaketime sets the clock of the services.

use std::time::Instant;

use doorkeep_tests::{Cli, Peer, ServiceId, Stack, TestMessage, wait_for_value, wait_until};

use crate::support::{RAISED_LIMITS, send_and_wait_for_ack, set_clock, wait_for_inbox_count};

fn start_paused_with_fake_clock(settings: &str) -> Stack {
    let mut stack = Stack::new(settings);
    set_clock(&mut stack, "+0");
    stack.start_all();
    stack.run_expecting_success(&["pause"]);
    stack
}

fn restart_at(stack: &mut Stack, offset: &str) {
    stack.stop_service(ServiceId::INGRESS);
    set_clock(stack, offset);
    stack.start_all();
}

/// Sends a new message from `peer`, and returns its refusal reason, or an empty string if it is admitted.
fn get_refusal_reason(stack: &Stack, peer: &Peer) -> String {
    let message = TestMessage::new("hello");
    stack.relay().send_envelope(peer.encode_plaintext(&message));
    wait_until("a verdict", || stack.run_command(&["why", &message.id]).status.success());
    stack.run_json(&["why", &message.id])["reason"].as_str().unwrap_or_default().into()
}

#[test]
#[ignore = "a trial"]
fn forward_clock_step_does_not_refill_budget() {
    let mut stack = start_paused_with_fake_clock("trust.levels.verified.messages_per_hour = 1");
    let alice = stack.create_granted_peer("verified");
    send_and_wait_for_ack(&stack, &alice, &TestMessage::new("the only one"));
    for offset in ["+2d", "-2d", "+400d"] {
        set_clock(&mut stack, offset);
        assert_eq!(get_refusal_reason(&stack, &alice), "rate_limited_hourly", "{offset}");
    }
    assert!(stack.read_log().contains("the system clock stepped"));

    // Time that passes while trust is stopped does refill the budget.
    stack.stop_service(ServiceId::TRUST);
    set_clock(&mut stack, "+401d");
    stack.start_all();
    send_and_wait_for_ack(&stack, &alice, &TestMessage::new("a day later"));
}

#[test]
#[ignore = "a trial"]
fn backward_clock_step_neither_revives_nor_expires_grants_and_invites() {
    let mut stack = start_paused_with_fake_clock("");
    let [short_grant, long_grant] = ["1h", "30d"].map(|length| {
        let peer = stack.create_unknown_peer();
        stack.run_expecting_success(&[
            "trust",
            "grant",
            &peer.fingerprint,
            "--level",
            "trusted",
            "--for",
            length,
        ]);
        peer
    });
    stack.run_expecting_success(&["invite", "create", "--level", "trusted"]);
    let assert_grants = |stack: &Stack| {
        assert_eq!(get_refusal_reason(stack, &short_grant), "insufficient_trust");
        assert_eq!(stack.run_json_list(&["invite", "list"])[0]["state"], "expired");
        send_and_wait_for_ack(stack, &long_grant, &TestMessage::new("hello"));
    };
    for offset in ["+2h", "+0"] {
        set_clock(&mut stack, offset);
        assert_grants(&stack);
    }

    // Simulates a host that boots with a clock in the past and then synchronizes.
    stack.kill_service(ServiceId::TRUST);
    set_clock(&mut stack, "-1000d");
    stack.start_all();
    assert_grants(&stack);
    set_clock(&mut stack, "+0");
    assert_grants(&stack);
}

#[test]
#[ignore = "a trial"]
fn paced_gateway_stays_within_relay_limits_across_senders_and_restarts() {
    let mut stack = start_paused_with_fake_clock("relay.paced = true");
    let senders = [(); 60].map(|()| stack.create_unknown_peer());
    let keys = Vec::from_iter(senders.iter().map(|peer| &*peer.public_key));
    stack.run_expecting_success(&[&["trust", "grant", "--level", "trusted"], &*keys].concat());
    let (high_volume_peer, bob) = (stack.create_granted_peer("trusted"), stack.create_unknown_peer());
    send_and_wait_for_ack(&stack, &high_volume_peer, &TestMessage::new("in the first hour"));
    stack.stop_service(ServiceId::INGRESS);
    set_clock(&mut stack, "+3h");
    stack.start_all();

    let started = Instant::now();
    let count_high_volume_acks = |stack: &Stack| stack.relay().get_messages_for(&high_volume_peer).len() - 1;
    let count_acks = |stack: &Stack| {
        count_high_volume_acks(stack)
            + senders.iter().map(|peer| stack.relay().get_messages_for(peer).len()).sum::<usize>()
    };
    for round in 1..=2 {
        let previous_count = count_acks(&stack);
        std::iter::repeat_n(&high_volume_peer, 25)
            .chain(&senders)
            .for_each(|peer| stack.relay().send_envelope(peer.encode_plaintext(&TestMessage::new("hi"))));
        wait_until("each ack to be sent or dropped", || {
            stack.get_status()["relay"]["acks_dropped"] == 85 - (count_acks(&stack) - previous_count)
        });
        stack.run_expecting_success(&["send", &bob.fingerprint, "an answer"]);
        stack.relay().wait_for_messages(&bob, round);
        wait_until("the relay's ack", || stack.get_status()["outbox"]["pending"] == 0);
        let minutes = 1 + started.elapsed().as_secs() as usize / 60;
        assert!((23..=23 * minutes).contains(&count_high_volume_acks(&stack)));
        assert!((30..=30 * minutes).contains(&count_acks(&stack)));
        if round == 1 {
            stack.kill_service(ServiceId::INGRESS);
            stack.start_all();
        }
    }
}

#[test]
#[ignore = "a trial"]
fn pruning_reuses_space_and_pruned_messages_cannot_be_replayed() {
    let mut stack = start_paused_with_fake_clock(RAISED_LIMITS);
    let home = stack.home_directory();
    let query_integer = |service: ServiceId, sql: &str| -> i64 {
        let db = rusqlite::Connection::open(home.join(service.get_database_path())).unwrap();
        db.query_row(sql, [], |row| row.get(0)).unwrap()
    };
    let fill_inbox = |stack: &Stack, peer: &Peer| {
        (0..20).for_each(|_| {
            stack.relay().send_envelope(peer.encode_plaintext(&TestMessage::new(&"x".repeat(50_000))))
        });
        stack.relay().wait_for_messages(peer, 20);
        query_integer(ServiceId::INGRESS, "PRAGMA page_count")
    };
    let (alice, bob, old) = (
        stack.create_granted_peer("trusted"),
        stack.create_granted_peer("trusted"),
        TestMessage::new("once"),
    );
    let pages = fill_inbox(&stack, &alice);
    stack.relay().send_envelope(bob.encode_sealed(&old));
    stack.relay().wait_for_messages(&bob, 1);
    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    stack.run_expecting_success(&["resume"]);
    wait_for_inbox_count(&stack, "waiting", 0);
    stack.run_expecting_success(&["pause"]);

    // Each step is below the threshold at which a clock step is distrusted.
    for hours in (23..16 * 24 + 23).step_by(23) {
        restart_at(&mut stack, &format!("+{hours}h"));
    }
    wait_until("the inbox to be pruned", || stack.run_json_list(&["inbox", "--limit", "1"]).is_empty());
    wait_until("the charges to be pruned", || {
        query_integer(ServiceId::TRUST, "SELECT count(*) FROM charges") == 0
    });
    assert!(fill_inbox(&stack, &stack.create_granted_peer("trusted")) < pages + pages / 10);
    stack.relay().send_envelope(bob.encode_sealed(&old));
    wait_for_value("the replay's refusal", || stack.run_expecting_success(&["why", &old.id]).find("stale"));
}

#[test]
#[ignore = "a trial"]
fn start_with_future_clock_deletes_nothing_and_is_reversible() {
    let mut stack = Stack::new("trust.levels.verified.messages_per_hour = 1");
    set_clock(&mut stack, "+0");
    stack.env.push(("RUST_LOG".into(), "doorkeep=debug".into()));
    stack.start_all();
    let (alice, limited, expiring) = (
        stack.create_granted_peer("trusted"),
        stack.create_granted_peer("verified"),
        stack.create_unknown_peer(),
    );
    stack.run_expecting_success(&[
        "trust",
        "grant",
        &expiring.fingerprint,
        "--level",
        "trusted",
        "--for",
        "7d",
    ]);
    stack.run_expecting_success(&["invite", "create", "--level", "trusted"]);
    let first = TestMessage::new("before the jump");
    stack.relay().send_envelope(alice.encode_sealed(&first));
    send_and_wait_for_ack(&stack, &limited, &TestMessage::new("the only one"));
    wait_until("both deliveries", || {
        stack.get_status()["inbox"]["admitted"] == 2 && stack.get_status()["inbox"]["waiting"] == 0
    });

    restart_at(&mut stack, "+20d");
    wait_until("a pruning pass", || stack.read_log().contains("pruned the inbox"));
    assert_eq!(stack.run_json_list(&["inbox"]).len(), 2);
    let granted_during_step = stack.create_unknown_peer();
    stack.run_expecting_success(&[
        "trust",
        "grant",
        &granted_during_step.fingerprint,
        "--level",
        "trusted",
        "--for",
        "1h",
    ]);
    stack.relay().send_envelope(alice.encode_sealed(&TestMessage::new("during the jump")));
    stack.agent_log.wait_for_prompt("during the jump");

    restart_at(&mut stack, "+0");
    stack.relay().send_envelope(alice.encode_sealed(&first));
    stack.relay().send_envelope(alice.encode_sealed(&TestMessage::new("after the jump")));
    stack.agent_log.wait_for_prompt("after the jump");
    assert_eq!(stack.agent_log.find_prompts("before the jump").len(), 1);
    assert_eq!(get_refusal_reason(&stack, &limited), "rate_limited_hourly");
    assert_eq!(stack.run_json_list(&["invite", "list"])[0]["state"], "open");
    assert_eq!(
        [get_refusal_reason(&stack, &expiring), get_refusal_reason(&stack, &granted_during_step)],
        ["", ""]
    );
    set_clock(&mut stack, "+2h");
    assert_eq!(
        [get_refusal_reason(&stack, &expiring), get_refusal_reason(&stack, &granted_during_step)],
        ["", "insufficient_trust"]
    );
}

#[test]
#[ignore = "a trial"]
fn start_with_future_clock_keeps_relay_queue() {
    let mut stack = Stack::with_embedded_relay("");
    set_clock(&mut stack, "+0");
    stack.start_all();
    stack.run_expecting_success(&["send", &stack.create_unknown_peer().fingerprint, "for later"]);
    wait_until("the relay to queue it", || stack.run_json_list(&["outbox"])[0]["state"] == "queued");
    restart_at(&mut stack, "+20d");
    stack.stop_service(ServiceId::RELAY);
    let queue = rusqlite::Connection::open(stack.home_directory().join(ServiceId::RELAY.get_database_path()))
        .unwrap();
    assert_eq!(queue.query_row("SELECT count(*) FROM queue", [], |row| row.get(0)), Ok(1));
}
