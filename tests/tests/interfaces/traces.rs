//! Each message and each refresh has one complete trace, and read-only requests have none.

use std::collections::BTreeSet;

use doorkeep_tests::{Cli, Json, ServiceId, Span, Stack, TestMessage, wait_until};

use crate::support::{
    ECHO_AGENT, create_traced_stack, get_last_session_token, send_plaintext, start_session,
    wait_for_explanation,
};

const MESSAGE_SPANS: [&str; 7] = ["receive", "verdict", "commit", "ack", "deliver", "tmux paste", "reply"];

/// Formats each distinct span as `service: parent > name`.
fn format_span_tree(trace: &[Span]) -> BTreeSet<String> {
    let get_short_name = |span: &Span| span.name.rsplit("Service/").next().unwrap().to_owned();
    let format_span = |span: &Span| {
        let parent =
            trace.iter().find(|item| item.id == span.parent).map(|item| get_short_name(item) + " > ");
        format!("{}: {}{}", span.service, parent.unwrap_or_default(), get_short_name(span))
    };
    trace.iter().map(format_span).collect()
}

#[track_caller]
fn assert_span_tree(trace: &[Span], expected: &[&str]) {
    assert_eq!(format_span_tree(trace), expected.iter().map(|line| line.to_string()).collect());
}

#[track_caller]
fn find_span<'a>(trace: &'a [Span], name: &str) -> &'a Span {
    let found: Vec<_> = trace.iter().filter(|span| span.name == name).collect();
    assert_eq!(found.len(), 1, "spans named {name}");
    found[0]
}

fn assert_complete_message_trace(start: fn(&mut Stack)) {
    let (mut stack, collector) = create_traced_stack(ECHO_AGENT);
    start(&mut stack);
    let alice = stack.create_granted_peer("trusted");
    // The number of delivery attempts for the first message depends on its session's startup time.
    collector.wait_for_trace(
        &send_plaintext(&stack, &alice, &TestMessage::new("first")),
        &[&MESSAGE_SPANS[..], &["tmux start"]].concat(),
    );
    let message = TestMessage::new("second");
    let id = send_plaintext(&stack, &alice, &message);
    let trace = collector
        .wait_for_trace(&id, &[&MESSAGE_SPANS[..], &["doorkeep.trust.v1.TrustService/PlanSend"]].concat());

    let mut span_tree = format_span_tree(&trace);
    let paste_spans = ["doorkeep-session: Deliver > tmux paste", "doorkeep-session: receive > tmux paste"];
    assert!(paste_spans.iter().any(|line| span_tree.remove(*line)), "{span_tree:#?}");
    assert_eq!(
        Vec::from_iter(span_tree),
        [
            "doorkeep-relay-ingress: receive",
            "doorkeep-relay-ingress: receive > ack",
            "doorkeep-relay-ingress: receive > commit",
            "doorkeep-relay-ingress: receive > deliver",
            "doorkeep-relay-ingress: receive > reply",
            "doorkeep-session: deliver > Deliver",
            "doorkeep-trust: deliver > Recheck",
            "doorkeep-trust: receive > verdict",
            "doorkeep-trust: reply > PlanSend",
        ]
    );
    let verdict = ["verdict", "mode", "level", "rule"]
        .map(|key| find_span(&trace, "verdict").get_attribute(&format!("doorkeep.{key}")));
    assert_eq!(verdict, ["admit", "enforce", "trusted", "table"]);
    assert_eq!(find_span(&trace, "receive").get_attribute("messaging.message.id"), message.id);
    assert_eq!(find_span(&trace, "receive").get_attribute("doorkeep.peer"), alice.fingerprint);
    assert_eq!(
        find_span(&trace, "reply").get_attribute("messaging.message.id"),
        stack.run_json_list(&["outbox"])[1]["message_id"].expect_str()
    );
    let call = find_span(&trace, "doorkeep.trust.v1.TrustService/PlanSend");
    assert_eq!(
        ["rpc.system.name", "rpc.method", "rpc.status_code"].map(|key| call.get_attribute(key)),
        ["grpc", &call.name, "OK"]
    );
}

#[test]
fn message_has_one_complete_trace_in_single_process() {
    assert_complete_message_trace(Stack::start_all);
}

#[test]
fn message_has_one_complete_trace_across_processes() {
    assert_complete_message_trace(Stack::start_separately);
}

#[test]
fn refusal_trace_has_only_receive_and_verdict_spans() {
    let (mut stack, collector) = create_traced_stack("");
    stack.start_all();
    let trace = collector.wait_for_trace(
        &send_plaintext(&stack, &stack.create_unknown_peer(), &TestMessage::new("hi")),
        &["receive", "verdict"],
    );
    assert_span_tree(&trace, &["doorkeep-relay-ingress: receive", "doorkeep-trust: receive > verdict"]);
    for span in &trace {
        assert_eq!(
            [span.get_attribute("doorkeep.verdict"), span.get_attribute("doorkeep.reason")],
            ["refuse", "insufficient_trust"]
        );
    }
}

#[test]
fn messages_in_one_batch_have_separate_traces() {
    let (mut stack, collector) = create_traced_stack("");
    stack.start_separately();
    let alice = stack.create_granted_peer("trusted");
    // Envelopes held during an outage are evaluated in one RPC.
    stack.stop_service(ServiceId::TRUST);
    let messages = ["a", "b", "c", "d", "e"].map(TestMessage::new);
    messages.iter().for_each(|message| stack.relay().send_envelope(alice.encode_plaintext(message)));
    wait_until("the last to be held", || stack.run_command(&["why", &messages[4].id]).status.success());
    stack.start_service(ServiceId::TRUST);

    for message in &messages {
        let trace = collector.wait_for_trace(
            wait_for_explanation(&stack, message)["trace_id"].expect_str(),
            &MESSAGE_SPANS[..6],
        );
        assert_eq!(find_span(&trace, "receive").get_attribute("messaging.message.id"), message.id);
        assert_eq!(find_span(&trace, "receive").get_attribute("doorkeep.held"), "true");
        assert_eq!(find_span(&trace, "verdict").parent, find_span(&trace, "receive").id);
    }
}

#[test]
fn trace_continues_across_pause_and_restart() {
    let (mut stack, collector) = create_traced_stack(ECHO_AGENT);
    stack.start_all();
    stack.run_expecting_success(&["pause"]);
    let id = send_plaintext(&stack, &stack.create_granted_peer("trusted"), &TestMessage::new("later"));
    assert_eq!(collector.wait_for_trace(&id, &MESSAGE_SPANS[..4]).len(), 4);
    stack.stop_service(ServiceId::INGRESS);
    stack.start_all();
    stack.run_expecting_success(&["resume"]);
    find_span(&collector.wait_for_trace(&id, &MESSAGE_SPANS), "receive");
}

#[test]
fn long_deferral_traces_delivery_but_not_polling() {
    let (mut stack, collector) = create_traced_stack("");
    stack.start_all();
    let (alice, release) = (stack.create_granted_peer("trusted"), stack.get_path("release"));
    send_plaintext(&stack, &alice, &TestMessage::new(&format!("work until {}", release.display())));
    stack.agent_log.wait_for_prompt("work until");
    let id = send_plaintext(&stack, &alice, &TestMessage::new("next"));
    let count_spans =
        |trace: &[Span], name: &str| trace.iter().filter(|span| span.name.ends_with(name)).count();
    wait_until("three attempts", || count_spans(&collector.wait_for_trace(&id, &[]), "deliver") == 3);
    std::fs::write(release, "").unwrap();

    wait_until("the last attempt", || count_spans(&collector.wait_for_trace(&id, &[]), "deliver") == 4);
    let trace = collector.wait_for_trace(&id, &["tmux paste"]);
    assert_eq!(trace.iter().filter(|span| span.get_attribute("doorkeep.state") == "delivered").count(), 1);
    assert_eq!(count_spans(&trace, "/Deliver"), 3);
}

#[test]
fn refresh_has_complete_trace() {
    let (mut stack, collector) = create_traced_stack("");
    stack.start_all();
    start_session(&stack, "Jev");
    let refresh = stack.run_json(&["session", "refresh", "echo-jev", "--wait"]);
    let trace = collector.wait_for_trace(refresh["trace_id"].expect_str(), &["refresh"]);
    assert_span_tree(
        &trace,
        &[
            "doorkeep-session: Refresh",
            "doorkeep-session: Refresh > refresh",
            "doorkeep-session: refresh > tmux stop",
            "doorkeep-session: refresh > tmux start",
        ],
    );
    assert_eq!(find_span(&trace, "refresh").get_attribute("doorkeep.state"), "succeeded");
    assert!(stack.read_log().contains(&trace[0].trace));
}

#[test]
fn only_messages_and_changes_start_traces() {
    let (mut stack, collector) = create_traced_stack(ECHO_AGENT);
    stack.start_all();
    let alice = stack.create_granted_peer("trusted");
    collector.wait_for_trace(&send_plaintext(&stack, &alice, &TestMessage::new("hello")), &MESSAGE_SPANS);
    for query in
        [&["status"][..], &["inbox"], &["trust", "list"], &["health", "trust"], &["health", "ingress"]]
    {
        stack.run_expecting_success(query);
    }
    stack.send_http_request(ServiceId::TRUST, "GET /health", &stack.get_operator_token(), "");
    stack.send_http_request(ServiceId::SESSION, "GET /sessions", &stack.get_operator_token(), "");
    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    wait_until("the session to stop", || stack.run_json_list(&["session", "list"])[0]["status"] == "stopped");
    // Each service exports in order, so any unexpected trace arrives before this one.
    collector.wait_for_trace(
        &send_plaintext(&stack, &stack.create_granted_peer("trusted"), &TestMessage::new("last")),
        &MESSAGE_SPANS,
    );

    let roots = collector.get_spans().into_iter().filter(|span| span.parent.is_empty());
    let mut roots: Vec<_> =
        roots.map(|span| span.name.replace("doorkeep.trust.v1.TrustService/", "")).collect();
    roots.sort();
    assert_eq!(roots, ["Grant", "Grant", "Revoke", "receive", "receive"]);
}

#[test]
fn spans_and_logs_contain_no_text_thread_id_or_token() {
    let (mut stack, collector) = create_traced_stack(ECHO_AGENT);
    stack.set_env("RUST_LOG", "trace");
    stack.start_all();
    let build_secret_message = || TestMessage::new("SECRET text").with_thread("SECRET thread");
    let (alice, bob) = (stack.create_granted_peer("trusted"), stack.create_granted_peer("verified"));
    send_plaintext(&stack, &stack.create_unknown_peer(), &build_secret_message());
    collector.wait_for_trace(&send_plaintext(&stack, &bob, &build_secret_message()), &["tmux paste"]);
    let mut tokens =
        vec![stack.get_operator_token(), get_last_session_token(&stack), start_session(&stack, "Jev")];
    let body = r#"{"sessionName": "echo-jev", "followUpPrompt": "SECRET prompt"}"#;
    assert_eq!(
        stack.send_http_request(ServiceId::SESSION, "POST /sessions/refresh", &tokens[2], body).status,
        202
    );
    stack.agent_log.wait_for_prompt("SECRET prompt");
    tokens.push(get_last_session_token(&stack));
    stack.run_expecting_success(&["send", &bob.fingerprint, "SECRET outbound", "--thread", "SECRET thread"]);
    let sealed = build_secret_message();
    stack.relay().send_envelope(alice.encode_sealed(&sealed));
    collector.wait_for_trace(wait_for_explanation(&stack, &sealed)["trace_id"].expect_str(), &MESSAGE_SPANS);
    stack.stop_service(ServiceId::INGRESS);

    let home = doorkeep_config::Home::new(&stack.home_directory()).unwrap();
    tokens.push(home.load_token(doorkeep_config::token::TokenRole::Ingress).unwrap().reveal().into());
    let payload =
        serde_json::from_str::<Json>(&bob.encode_plaintext(&build_secret_message())).unwrap()["payload"]
            .take();
    assert!(!stack.read_log().contains(" h2::"), "libraries log their frames");
    for output in [collector.get_raw_exports(), stack.read_log()] {
        assert!(output.contains("insufficient_trust"));
        for secret in tokens.iter().map(String::as_str).chain(["SECRET", payload.expect_str()]) {
            assert!(!output.contains(secret), "{secret} leaked");
        }
    }
}
