//! Verdict queries: `Simulate`, `Submit`, `why` and `watch`.

use std::{fs, process::Child};

use doorkeep_config::token::TokenRole;
use doorkeep_proto::{
    ingress::v1::{Plaintext, SubmitRequest, submit_request::Input},
    trust::v1::{Outcome, Reason, SimulateRequest},
};
use doorkeep_tests::{Cli, Json, RUNTIME, ServiceId, Stack, TestMessage, wait_for_value, wait_until};

use crate::support::{create_traced_stack, send_plaintext, wait_for_explanation};

#[test]
fn simulate_predicts_verdict_without_side_effects() {
    let stack = Stack::start_new("trust.levels.verified.messages_per_hour = 1");
    let (alice, unknown_peer) = (stack.create_granted_peer("verified"), stack.create_unknown_peer());
    let trust =
        RUNTIME.block_on(async { stack.create_clients(TokenRole::Operator).create_trust_client().unwrap() });
    let simulate_verdict = |sender: &str| {
        let request = SimulateRequest { sender: sender.into(), ..Default::default() };
        let verdict =
            RUNTIME.block_on(trust.clone().simulate(request)).unwrap().into_inner().verdict.unwrap();
        (verdict.outcome(), verdict.reason())
    };
    let get_state =
        || (stack.run_json(&["status"])["counters"].take(), stack.run_json_list(&["trust", "list"]));

    // In `dry-run` mode a real message would create a profile.
    stack.run_expecting_success(&["mode", "dry-run"]);
    let before = get_state();
    for _ in 0..3 {
        assert_eq!(simulate_verdict(&alice.fingerprint), (Outcome::Admit, Reason::Unspecified));
        assert_eq!(simulate_verdict(&unknown_peer.fingerprint), (Outcome::Admit, Reason::InsufficientTrust));
    }
    assert_eq!(get_state(), before);

    stack.run_expecting_success(&["mode", "enforce"]);
    send_plaintext(&stack, &alice, &TestMessage::new("the budget is whole"));
    stack.agent_log.wait_for_prompt("the budget is whole");
    assert_eq!(simulate_verdict(&alice.fingerprint), (Outcome::Refuse, Reason::RateLimitedHourly));
}

#[test]
fn submit_runs_full_admission_pipeline() {
    let (mut stack, collector) = create_traced_stack("");
    stack.start_all();
    let alice = stack.create_granted_peer("trusted");
    let ingress = RUNTIME
        .block_on(async { stack.create_clients(TokenRole::Operator).create_ingress_client().unwrap() });
    let submit_input = |input| {
        RUNTIME.block_on(ingress.clone().submit(SubmitRequest { input: Some(input) })).unwrap().into_inner()
    };

    let sealed = submit_input(Input::EnvelopeJson(alice.encode_sealed(&TestMessage::new("hello"))));
    assert_eq!(sealed.verdict.unwrap().outcome(), Outcome::Admit);
    collector
        .wait_for_trace(&sealed.trace_id, &["receive", "verdict", "commit", "ack", "deliver", "tmux paste"]);
    let plaintext =
        Plaintext { from: alice.fingerprint.clone(), text: "forged".into(), ..Default::default() };
    assert_eq!(submit_input(Input::Plaintext(plaintext)).verdict.unwrap().reason(), Reason::Downgrade);
    assert_eq!(submit_input(Input::EnvelopeJson("{".into())).verdict.unwrap().reason(), Reason::Malformed);
    assert_eq!(stack.run_json_list(&["inbox"]).len(), 1);
}

#[test]
fn why_explains_verdict_and_its_remedy_works() {
    let stack = Stack::start_new("");
    let (peer, refused, admitted) = (
        stack.create_unknown_peer(),
        TestMessage::with_type("task-request", "a"),
        TestMessage::with_type("task-request", "b"),
    );
    let trace_id = send_plaintext(&stack, &peer, &refused);
    let explanation = wait_for_explanation(&stack, &refused);
    assert_eq!(
        [&explanation["verdict"], &explanation["reason"], &explanation["rule"]],
        ["refuse", "insufficient_trust", "table"]
    );
    let remedy = explanation["remedy"].expect_str();
    let text = stack.run_expecting_success(&["why", &refused.id]);
    assert!(text.contains(&trace_id) && text.contains(remedy), "{text}");

    stack.run_expecting_success(&remedy.split(' ').skip(1).collect::<Vec<_>>());
    send_plaintext(&stack, &peer, &admitted);
    wait_until("the delivery", || {
        stack.run_expecting_success(&["why", &admitted.id]).contains("delivered to echo-peer-")
    });
    assert!(stack.run_expecting_success(&["why", &admitted.id]).contains("the operator set trusted at"));
    assert!(stack.run_expecting_failure(&["why", "unknown"]).contains("no message with that id"));
}

/// Runs `doorkeep` with `args` and its output redirected to `file`. Returns once it has subscribed.
fn spawn_watch(stack: &Stack, file: &str, args: &[&str]) -> Child {
    let stderr_file = stack.get_path(&format!("{file}.notes"));
    let [out, err] = [&stack.get_path(file), &stderr_file].map(|path| fs::File::create(path).unwrap());
    let child = stack.create_command("doorkeep").args(args).stdout(out).stderr(err).spawn().unwrap();
    wait_until("the watch to start", || fs::read_to_string(&stderr_file).unwrap().contains("Watching"));
    child
}

#[test]
fn watch_streams_verdicts_until_trust_stops() {
    let mut stack = Stack::start_new("");
    let watchers =
        [spawn_watch(&stack, "words", &["watch"]), spawn_watch(&stack, "json", &["watch", "--json"])];
    let (alice, messages) =
        (stack.create_granted_peer("trusted"), [TestMessage::new("a"), TestMessage::new("b")]);
    let traces = [
        send_plaintext(&stack, &stack.create_unknown_peer(), &messages[0]),
        send_plaintext(&stack, &alice, &messages[1]),
    ];
    let read_file = |file| fs::read_to_string(stack.get_path(file)).unwrap();
    let [text, json] = ["words", "json"].map(|file| {
        wait_for_value("two lines", || Some(read_file(file)).filter(|text| text.matches('\n').count() == 2))
    });

    let columns: Vec<Vec<_>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    assert!(columns[0].contains(&"refuse") && columns[0].contains(&"insufficient_trust"), "{text}");
    assert!(columns[1].ends_with(&[
        "admit",
        "trusted",
        &alice.fingerprint,
        "plaintext",
        "message",
        &messages[1].id
    ]));
    for (line, trace_id) in json.lines().zip(traces) {
        assert_eq!(serde_json::from_str::<Json>(line).unwrap()["trace_id"], trace_id);
    }
    stack.stop_service(ServiceId::TRUST);
    for mut watcher in watchers {
        assert_eq!(watcher.wait().unwrap().code(), Some(1));
    }
}
