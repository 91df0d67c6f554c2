//! Floods from unknown peers, and granted peers that try to exhaust shared capacity.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use doorkeep_tests::{Cli, Peer, ServiceId, Stack, TestMessage, json, wait_until, wait_with_timeout};
use doorkeep_threadline::BASE64;

use crate::support::{
    BACKLOG_TIMEOUT, RAISED_LIMITS, select_scale, send_and_wait_for_ack, wait_for_inbox_count,
};

/// One batch is sent per `BATCH_INTERVAL`, with at most two unprocessed batches outstanding.
const BATCH_SIZE: usize = 5000;
const BATCH_INTERVAL: Duration = Duration::from_millis(100);

/// Sends `count` envelopes from random fingerprints: chat, and every other kind that the gateway parses.
fn send_from_unknown_peers(stack: &Stack, count: usize) {
    let step =
        json!({"iid": "ab".repeat(16), "idB": "cd".repeat(32), "nonce": "00", "tag": "00", "sig": "00"});
    let format_payload = |kind, text: &str| {
        format!(r#""payload":"{}""#, BASE64.encode_to_string(json!({"type": kind, "text": text}).to_string()))
    };
    let mut payload_fields = vec![format_payload("chat", "hello"); 5];
    payload_fields.extend([
        format_payload("ack", ""),
        format_payload("ping", ""),
        format_payload("pair-invite-accept", &step.to_string()),
    ]);
    payload_fields.push(r#""payload":"?""#.into());
    let seal = [("nonce", 24), ("salt", 32), ("ephemeralPubKey", 32), ("signature", 64), ("payload", 32)];
    payload_fields.push(
        seal.map(|(name, bytes)| format!(r#""{name}":"{}""#, BASE64.encode_to_string(vec![7; bytes])))
            .join(","),
    );
    let common = format!(
        r#""to":"{}","threadId":"t","timestamp":"{}""#,
        stack.load_public_key().fingerprint(),
        jiff::Timestamp::now()
    );
    for fields in payload_fields.iter().cycle().take(count) {
        let from = rand::random::<u128>();
        stack
            .relay()
            .send_envelope(format!(r#"{{"from":"{from:032x}","messageId":"{from:x}",{common},{fields}}}"#));
    }
}

fn get_peak_memory_mib(stack: &Stack) -> u64 {
    let process = procfs::process::Process::new(stack.get_pid(ServiceId::INGRESS).as_raw_pid()).unwrap();
    process.status().unwrap().vmhwm.unwrap() >> 10
}

fn get_disk_usage_mib(stack: &Stack) -> u64 {
    let files = ServiceId::CORE
        .into_iter()
        .flat_map(|service| fs::read_dir(stack.home_directory().join(service.key)).unwrap());
    files.flat_map(|file| file?.metadata()).map(|file| file.len()).sum::<u64>() >> 20
}

fn assert_flood_is_bounded(mode: &str) {
    let mut stack = Stack::start_new(&format!("{RAISED_LIMITS}session.max_sessions = 4"));
    stack.run_expecting_success(&["mode", mode]);
    let (alice, repeat_sender) = (stack.create_granted_peer("trusted"), stack.create_unknown_peer());
    let (batch_count, started) = (select_scale(7, 200), Instant::now());
    let wait_for_batches = |count| {
        wait_with_timeout(BACKLOG_TIMEOUT, "a batch to be processed", || {
            stack.relay().get_messages_for(&alice).len() >= count
        });
    };
    for batch in 0..batch_count {
        wait_for_batches(batch.max(1) - 1);
        sleep((BATCH_INTERVAL * batch as u32).saturating_sub(started.elapsed()));
        // More unknown peers arrive between two messages of this sender than the pending list can store.
        if batch % 3 == 0 {
            stack.relay().send_envelope(repeat_sender.encode_plaintext(&TestMessage::with_type("spawn", "")));
        }
        send_from_unknown_peers(&stack, BATCH_SIZE);
        stack.relay().send_envelope(alice.encode_sealed(&TestMessage::new(&format!("batch {batch}."))));
    }
    wait_for_batches(batch_count);
    let seconds = started.elapsed().as_secs_f64();
    stack.agent_log.wait_for_prompt(&format!("batch {}.", batch_count - 1));
    assert_eq!(stack.agent_log.find_prompts("batch ").len(), batch_count);

    let (memory, disk, lines) =
        (get_peak_memory_mib(&stack), get_disk_usage_mib(&stack), stack.read_log().lines().count());
    let rate = (batch_count * BATCH_SIZE) as f64 / seconds;
    println!(
        "{mode}: {} unknown peers at {rate:.0} a second; {memory} MiB of memory, {disk} MiB on disk, {lines} lines of log",
        batch_count * BATCH_SIZE
    );
    assert!(memory < 200 && disk < 100 && lines as u64 <= 250 + 15 * started.elapsed().as_secs());
    let admitted_unknown_count = if mode == "enforce" { 0 } else { 500 };
    assert_eq!(stack.get_status()["inbox"]["admitted"], batch_count + admitted_unknown_count);
    assert!(stack.run_json_list(&["trust", "list"]).len() <= 1 + admitted_unknown_count);
    if mode != "off" {
        assert_eq!(
            stack.get_counter("evaluated") as usize,
            batch_count * (BATCH_SIZE + 1) + batch_count.div_ceil(3)
        );
    }

    let db = rusqlite::Connection::open(stack.home_directory().join("trust/trust.db")).unwrap();
    let late_sender = stack.create_unknown_peer();
    stack.relay().send_envelope(late_sender.encode_plaintext(&TestMessage::new("hello")));
    let is_saved = |peer: &Peer| {
        db.prepare("SELECT 1 FROM state WHERE instr(value, ?)")?.exists([peer.identity.fingerprint().0])
    };
    wait_until("the pending list to be saved", || is_saved(&late_sender).unwrap());
    stack.kill_service(ServiceId::TRUST);
    stack.start_all();
    let pending = stack.run_json_list(&["trust", "pending"]);
    assert!(pending.len() <= 10_001);
    for peer in [repeat_sender, late_sender] {
        assert!(pending.iter().any(|row| row["fingerprint"] == *peer.fingerprint));
    }
}

#[test]
#[ignore = "a trial"]
fn unknown_peer_flood_is_bounded_and_spares_granted_peer_in_each_mode() {
    ["enforce", "dry-run", "off"].into_iter().for_each(assert_flood_is_bounded);
}

#[test]
#[ignore = "a trial"]
fn flood_during_trust_outage_reserves_capacity_for_known_sender() {
    let mut stack = Stack::new("");
    stack.start_separately();
    let alice = stack.create_granted_peer("trusted");
    send_and_wait_for_ack(&stack, &alice, &TestMessage::new("before"));
    stack.kill_service(ServiceId::TRUST);
    send_from_unknown_peers(&stack, 12_000);
    stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("during")));
    wait_for_inbox_count(&stack, "held", 10_001);
    wait_for_inbox_count(&stack, "dropped", 2000);
    stack.start_service(ServiceId::TRUST);
    wait_for_inbox_count(&stack, "held", 0);
    stack.agent_log.wait_for_prompt("during");
    assert_eq!(stack.get_status()["inbox"]["admitted"], 2);
}

#[test]
#[ignore = "a trial"]
fn peers_with_thousands_of_threads_do_not_starve_new_peer() {
    let (threads, max_sessions) = select_scale((200, 12), (6000, 32));
    let stack = Stack::start_new(&format!("{RAISED_LIMITS}session.max_sessions = {max_sessions}"));
    let (high_volume_peers, new_peer) =
        ([(); 10].map(|()| stack.create_granted_peer("trusted")), stack.create_granted_peer("trusted"));
    for thread in 1..=threads {
        high_volume_peers.iter().for_each(|high_volume_peer| {
            stack.relay().send_envelope(
                high_volume_peer.encode_plaintext(&TestMessage::new("more").with_thread(&thread.to_string())),
            )
        });
        if thread % 200 == 0 {
            wait_for_inbox_count(&stack, "admitted", thread * high_volume_peers.len());
        }
    }
    wait_until("the session limit to be reached", || {
        stack.agent_log.find_prompts("more").len() > max_sessions
    });

    send_and_wait_for_ack(&stack, &new_peer, &TestMessage::new("my turn"));
    let (sent_at, before) = (Instant::now(), stack.agent_log.find_prompts("more").len());
    stack.agent_log.wait_for_prompt("my turn");
    let ahead = stack
        .agent_log
        .get_events("submit")
        .iter()
        .position(|prompt| prompt["text"].expect_str().contains("my turn"))
        .unwrap();
    let (ahead, memory) = (ahead.saturating_sub(before), get_peak_memory_mib(&stack));
    println!(
        "behind {} threads: {ahead} went first, in {:.1?}; {memory} MiB of memory",
        threads * 10,
        sent_at.elapsed()
    );
    // One delivery for each queued peer, plus those whose sessions were already starting.
    assert!(ahead <= high_volume_peers.len() + max_sessions);
}

#[test]
fn inbox_quota_limits_one_peer_and_is_released_after_delivery() {
    let stack = Stack::start_new("ingress.max_waiting = 4");
    stack.run_expecting_success(&["pause"]);
    let (high_volume_peer, alice) =
        (stack.create_granted_peer("trusted"), stack.create_granted_peer("trusted"));
    (0..5).for_each(|_| {
        stack.relay().send_envelope(high_volume_peer.encode_plaintext(&TestMessage::new("more")))
    });
    send_and_wait_for_ack(&stack, &alice, &TestMessage::new("hello"));
    assert_eq!(stack.relay().get_messages_for(&high_volume_peer).len(), 3);

    stack.run_expecting_success(&["resume"]);
    wait_for_inbox_count(&stack, "waiting", 0);
    stack.run_expecting_success(&["pause"]);
    for peer in [&alice, &alice, &alice, &high_volume_peer] {
        send_and_wait_for_ack(&stack, peer, &TestMessage::new("again"));
    }
}
