//! SIGKILL of every service, in random order, under load.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    thread::sleep,
    time::Duration,
};

use doorkeep_tests::{Cli, Json, ServiceId, Stack, wait_with_timeout};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::{
    load::Load,
    support::{BACKLOG_TIMEOUT, RAISED_LIMITS, select_scale},
};

const BUDGET: usize = 20;

#[test]
#[ignore = "a trial"]
fn random_sigkills_preserve_messages_grants_and_budgets() {
    let seed =
        env::var("DOORKEEP_SEED").map_or(select_scale(1, rand::random()), |seed| seed.parse().unwrap());
    println!("DOORKEEP_SEED={seed}");
    // Only `trusted` peers have a launchable program. In `dry-run`, unknown peers get first-contact profiles.
    let mut stack = Stack::with_embedded_relay(&format!(
        "{RAISED_LIMITS}development_agent = true
        relay.limits.replay_window = '0s'
        trust.levels.verified.messages_per_hour = {BUDGET}
        trust.levels.autonomous = {{ messages_per_hour = 9999999, messages_per_day = 9999999 }}
        session.launch = {{ verified = 'absent', autonomous = 'absent' }}
        session.profiles.absent = {{ command = ['/absent'], sandbox = 'none' }}"
    ));
    stack.start_separately();
    let mut load = Load::new(&stack);
    let [session_sender, other_session_sender, bulk_sender, limited_sender] =
        [("trusted", 150), ("trusted", 150), ("autonomous", 5), ("verified", 50)].map(
            |(level, interval_ms)| {
                load.spawn_sender(stack.create_granted_peer(level), Duration::from_millis(interval_ms))
            },
        );
    let (unknown_peers, operator) = (load.spawn_unknown_senders(&stack), load.spawn_operator(&stack));

    let (mut rng, rounds) = (StdRng::seed_from_u64(seed), select_scale(6, 200));
    for round in 1..=rounds {
        let mut services = ServiceId::CORE;
        services.shuffle(&mut rng);
        for targets in services.chunks(rng.random_range(1..=2)) {
            let acked = bulk_sender.lock().acked.len();
            wait_with_timeout(BACKLOG_TIMEOUT, "a new ack", || bulk_sender.lock().acked.len() > acked);
            sleep(Duration::from_millis(rng.random_range(0..200)));
            targets.iter().for_each(|&service| stack.kill_service(service));
            targets.iter().for_each(|&service| stack.start_service(service));
        }
        if round % 10 == 0 {
            println!("{round} of {rounds} kills of each service");
        }
    }
    load.start_draining();
    let levels = operator.join().unwrap();
    stack.wait_until_connected();

    // A duplicate may not be acknowledged, so completion is detected from the inbox.
    let [session_ids, other_session_ids, bulk_ids] = [&session_sender, &other_session_sender, &bulk_sender]
        .map(|record| {
            let record = record.lock();
            record.acked.iter().chain(record.unacked.keys()).cloned().collect::<BTreeSet<_>>()
        });
    let session_ids = &session_ids | &other_session_ids;
    let mut inbox = Vec::new();
    let mut missing = usize::MAX;
    while missing > 0 {
        wait_with_timeout(BACKLOG_TIMEOUT, "more messages to arrive", || {
            inbox = stack.run_json_list(&["inbox"]);
            let (stored, delivered) =
                (collect_ids(&inbox, |_| true), collect_ids(&inbox, |row| row["state"] == "delivered"));
            let now_missing = (&session_ids - &delivered).len() + (&bulk_ids - &stored).len();
            now_missing < std::mem::replace(&mut missing, now_missing)
        });
    }
    drop(load);
    let (inbox, profiles) = (stack.run_json_list(&["inbox"]), stack.run_json_list(&["trust", "list"]));

    let stored = collect_ids(&inbox, |_| true);
    assert_eq!(stored.len(), inbox.len(), "a message is stored twice");
    assert!(limited_sender.lock().acked.is_subset(&stored));
    assert_eq!(
        inbox.iter().filter(|row| row["route"] == "sealed" && row["level"] == "verified").count(),
        BUDGET
    );
    let duplicate_count = check_pastes(&stack, &inbox, &session_ids);

    let profiles: BTreeMap<_, _> =
        profiles.iter().map(|profile| (profile["fingerprint"].expect_str(), profile)).collect();
    assert!(!levels.is_empty() && !unknown_peers.lock().is_empty());
    levels.iter().for_each(|(peer, level)| assert_eq!(profiles[&**peer]["level"], *level));
    let senders: BTreeSet<_> = inbox.iter().map(|row| row["from"].expect_str()).collect();
    for unknown_peer in unknown_peers.lock().iter() {
        assert!(senders.contains(&**unknown_peer) && profiles[&**unknown_peer]["first_contact"] == true);
    }
    println!(
        "{rounds} kills of each service: {} messages stored, {} delivered, {duplicate_count} labelled as possible repeats, {} grant changes and {} first contacts preserved",
        inbox.len(),
        session_ids.len(),
        levels.len(),
        unknown_peers.lock().len(),
    );
}

fn collect_ids(inbox: &[Json], predicate: impl Fn(&Json) -> bool) -> BTreeSet<String> {
    inbox.iter().filter(|row| predicate(row)).map(|row| row["message_id"].expect_str().into()).collect()
}

/// Asserts that each thread's agent received the messages of `inbox` in order, and that every redelivery was
/// labelled. Returns the number of labelled prompts.
fn check_pastes(stack: &Stack, inbox: &[Json], session_ids: &BTreeSet<String>) -> usize {
    let (prompts, mut label_count) = (stack.agent_log.get_events("submit"), 0);
    let (mut actual, mut expected) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for prompt in &prompts {
        let mut lines = prompt["text"].expect_str().lines();
        let (is_labelled, id) = (lines.next().unwrap().contains("possible repeat"), lines.next().unwrap());
        let session_prompts = actual.entry(prompt["session"].expect_str()).or_default();
        label_count += usize::from(is_labelled);
        if !(is_labelled && session_prompts.last() == Some(&id)) {
            session_prompts.push(id);
        }
    }
    for row in inbox.iter().filter(|row| session_ids.contains(row["message_id"].expect_str())) {
        expected.entry(row["detail"].expect_str()).or_default().push(row["message_id"].expect_str());
    }
    assert_eq!(actual, expected);
    label_count
}
