//! Helpers shared by the gateway tests.

use doorkeep_tests::{Cli, Json, Peer, Stack, TestMessage, wait_for_value};

/// Sends `envelope`, and returns the output of `why` once its verdict is committed.
#[track_caller]
pub fn send_and_explain(stack: &Stack, message: &TestMessage, envelope: String) -> Json {
    stack.relay().send_envelope(envelope);
    wait_for_value("a verdict", || {
        let explanation = stack.try_run_json(&["why", &message.id])?;
        let is_committed =
            !explanation["events"].expect_array().first()?.expect_str().starts_with("not in the inbox");
        (explanation["verdict"].is_string() && is_committed).then_some(explanation)
    })
}

/// Returns `admit`, `consume`, or the refusal reason.
#[track_caller]
pub fn get_verdict(explanation: Json) -> String {
    explanation[if explanation["verdict"] == "refuse" { "reason" } else { "verdict" }].expect_str().into()
}

#[track_caller]
pub fn send_plaintext(stack: &Stack, peer: &Peer, message: TestMessage) -> String {
    get_verdict(send_and_explain(stack, &message, peer.encode_plaintext(&message)))
}

#[track_caller]
pub fn send_sealed(stack: &Stack, peer: &Peer, message: TestMessage) -> String {
    get_verdict(send_and_explain(stack, &message, peer.encode_sealed(&message)))
}

/// Returns once every earlier envelope has been processed and acknowledged. Adds one profile and one allowed
/// probe.
pub fn flush_inbound(stack: &Stack) {
    let probe_peer = stack.create_granted_peer("verified");
    stack.relay().send_envelope(probe_peer.encode_plaintext(&TestMessage::with_type("ping", "")));
    stack.relay().wait_for_messages(&probe_peer, 1);
}

/// Returns `field` of each row as a string.
pub fn get_column(rows: &[Json], field: &str) -> Vec<String> {
    rows.iter().map(|row| row[field].as_str().map_or_else(|| row[field].to_string(), Into::into)).collect()
}

#[track_caller]
pub fn find_profile(stack: &Stack, fingerprint: &str) -> Option<Json> {
    stack.run_json_list(&["trust", "list"]).into_iter().find(|profile| profile["fingerprint"] == fingerprint)
}

/// Writes `content` to a peer file, and returns its path.
pub fn write_peer_file(stack: &Stack, content: &str) -> String {
    let path = stack.get_path("peers.csv");
    std::fs::write(&path, content).unwrap();
    path.to_str().unwrap().into()
}
