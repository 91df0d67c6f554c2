//! Metrics over OTLP.

use doorkeep_tests::{Cli, ServiceId, TestMessage, wait_until};

use crate::support::{create_traced_stack, send_plaintext, start_session};

#[test]
fn metrics_track_verdicts_queues_relay_sessions_and_refreshes() {
    let (mut stack, collector) = create_traced_stack("");
    stack.start_separately();
    let wait_for_metric =
        |series: &str, value: f64| wait_until(series, || collector.get_metric(series) == Some(value));
    wait_for_metric("doorkeep.relay.connected", 1.0);
    wait_for_metric("doorkeep.intake.depth", 0.0);
    wait_for_metric("doorkeep.dropped", 0.0);

    stack.run_expecting_success(&["pause"]);
    let alice = stack.create_granted_peer("trusted");
    for peer in [&alice, &alice, &stack.create_unknown_peer()] {
        send_plaintext(&stack, peer, &TestMessage::new("hello"));
    }
    wait_for_metric("doorkeep.verdicts{doorkeep.verdict=admit}", 2.0);
    wait_for_metric("doorkeep.verdicts{doorkeep.reason=insufficient_trust,doorkeep.verdict=refuse}", 1.0);
    wait_for_metric("doorkeep.admission.duration", 2.0);
    wait_for_metric("doorkeep.inbox.depth", 2.0);

    start_session(&stack, "Jev");
    wait_for_metric("doorkeep.sessions", 1.0);
    stack.run_expecting_success(&["session", "refresh", "echo-jev", "--wait"]);
    wait_for_metric("doorkeep.refreshes{doorkeep.state=succeeded}", 1.0);

    stack.relay().set_rejection(Some("Rate limited"));
    stack.run_expecting_success(&["send", &alice.fingerprint, "hello"]);
    wait_for_metric("doorkeep.outbox.depth", 1.0);

    stack.stop_service(ServiceId::TRUST);
    stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("hello")));
    wait_for_metric("doorkeep.held.depth", 1.0);

    stack.relay().send_frame(r#"{"type": "displaced", "reason": "another login"}"#.into());
    wait_for_metric("doorkeep.relay.connected", 0.0);
}
