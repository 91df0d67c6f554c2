//! Trace sampling, and isolation of the gateway from collector failures.

use std::net::TcpListener;

use doorkeep_tests::{Cli, ServiceId, Stack, TestMessage, wait_until};

use crate::support::{create_traced_stack, send_plaintext};

#[test]
fn unknown_peer_flood_does_not_displace_granted_peer_traces() {
    const ROUNDS: usize = 20;
    const UNKNOWN_MESSAGES_PER_ROUND: usize = 250;
    let (mut stack, collector) = create_traced_stack("");
    stack.start_all();
    stack.run_expecting_success(&["pause"]);
    let (alice, unknown_peer) = (stack.create_granted_peer("trusted"), stack.create_unknown_peer());
    for _ in 0..ROUNDS {
        (0..UNKNOWN_MESSAGES_PER_ROUND).for_each(|_| {
            stack.relay().send_envelope(unknown_peer.encode_plaintext(&TestMessage::new("spam")))
        });
        stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("hello")));
    }
    stack.relay().wait_for_messages(&alice, ROUNDS);
    for message in stack.run_json_list(&["inbox"]) {
        collector.wait_for_trace(message["trace_id"].expect_str(), &["receive", "verdict", "commit", "ack"]);
    }
    let refused =
        collector.get_spans().into_iter().filter(|span| span.get_attribute("doorkeep.verdict") == "refuse");
    let (roots, verdicts): (Vec<_>, Vec<_>) = refused.partition(|span| span.parent.is_empty());
    assert!((500..=2000).contains(&roots.len()), "{} traces of unknown peers", roots.len());
    assert_eq!(roots.len(), verdicts.len());
    assert_eq!(stack.get_counter("refused"), (ROUNDS * UNKNOWN_MESSAGES_PER_ROUND) as u64);
}

#[test]
fn ratio_sampler_keeps_complete_traces() {
    let (mut stack, collector) = create_traced_stack("");
    stack.set_env("OTEL_TRACES_SAMPLER", "traceidratio");
    stack.set_env("OTEL_TRACES_SAMPLER_ARG", "0.5");
    stack.start_all();
    stack.run_expecting_success(&["pause"]);
    let alice = stack.create_granted_peer("autonomous");
    (0..64).for_each(|_| stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("hello"))));
    stack.relay().wait_for_messages(&alice, 64);

    // The sampler decides by the lower 64 bits of the trace ID.
    let ids = stack
        .run_json_list(&["inbox"])
        .into_iter()
        .map(|message| message["trace_id"].expect_str().to_owned());
    let (sampled, dropped): (Vec<_>, Vec<_>) = ids.partition(|id| id.as_bytes()[16] < b'8');
    sampled
        .iter()
        .for_each(|id| drop(collector.wait_for_trace(id, &["receive", "verdict", "commit", "ack"])));
    assert!(!sampled.is_empty() && !dropped.is_empty());
    assert!(collector.get_spans().iter().all(|span| !dropped.contains(&span.trace)));
}

#[test]
fn traces_can_be_turned_off() {
    for (name, value, has_metrics) in [
        ("OTEL_TRACES_SAMPLER", "always_off", true),
        ("OTEL_TRACES_EXPORTER", "none", true),
        ("OTEL_SDK_DISABLED", "true", false),
    ] {
        let (mut stack, collector) = create_traced_stack("");
        stack.set_env(name, value);
        stack.start_all();
        assert_eq!(
            send_plaintext(&stack, &stack.create_granted_peer("trusted"), &TestMessage::new("hello")).len(),
            32
        );
        stack.agent_log.wait_for_prompt("hello");
        wait_until("metrics", || {
            collector.get_metric("doorkeep.verdicts{doorkeep.verdict=admit}").is_some() == has_metrics
        });
        // Shutdown flushes the remaining spans.
        stack.stop_service(ServiceId::INGRESS);
        assert_eq!(collector.get_spans().len(), 0, "{name}");
        assert_eq!(collector.get_raw_exports().is_empty(), !has_metrics, "{name}");
    }
}

fn assert_delivery_with_collector(url: &str) -> Stack {
    let (mut stack, _) = create_traced_stack("");
    stack.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", url);
    // With these values, any code that blocked on the exporter or its queue would time the test out.
    stack.set_env("OTEL_EXPORTER_OTLP_TIMEOUT", "600000");
    stack.set_env("OTEL_BSP_MAX_QUEUE_SIZE", "8");
    stack.start_all();
    let alice = stack.create_granted_peer("autonomous");
    (0..100).for_each(|number| {
        stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new(&format!("note {number}."))))
    });
    stack.relay().wait_for_messages(&alice, 100);
    stack.agent_log.wait_for_prompt("note 2.");
    stack
}

#[test]
fn stalled_collector_blocks_neither_delivery_nor_shutdown() {
    let stalled_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_delivery_with_collector(&format!("http://{}", stalled_listener.local_addr().unwrap()))
        .stop_service(ServiceId::INGRESS);
}

#[test]
fn unreachable_collector_is_logged_and_does_not_block_delivery() {
    let bound_but_not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    bound_but_not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut stack =
        assert_delivery_with_collector(&format!("http://{}", bound_but_not_listening.local_addr().unwrap()));
    wait_until("a warning", || stack.read_log().contains("cannot export traces"));
    stack.stop_service(ServiceId::INGRESS);
    assert!(stack.read_log().matches("cannot export traces").count() <= 3, "once for each service");
}
