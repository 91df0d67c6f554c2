//! Helpers shared by the interface tests.

use doorkeep_tests::{Cli, Collector, Json, Peer, RUNTIME, ServiceId, Stack, TestMessage, wait_for_value};
use tonic::transport::Channel;

/// Assigns the built-in echo agent to `trusted` peers.
pub const ECHO_AGENT: &str = "session.launch.trusted = 'echo'\n";

/// Returns a stack, not yet started, and the collector that it exports to.
pub fn create_traced_stack(settings: &str) -> (Stack, Collector) {
    let (mut stack, collector) = (Stack::new(settings), Collector::start());
    stack.env = collector.get_env();
    (stack, collector)
}

/// Waits for the verdict on `message`, and returns the output of `why`.
pub fn wait_for_explanation(stack: &Stack, message: &TestMessage) -> Json {
    wait_for_value("a verdict", || {
        let explanation = stack.try_run_json(&["why", &message.id])?;
        explanation["verdict"].is_string().then_some(explanation)
    })
}

/// Sends `message` as plaintext, and returns its trace ID.
pub fn send_plaintext(stack: &Stack, peer: &Peer, message: &TestMessage) -> String {
    stack.relay().send_envelope(peer.encode_plaintext(message));
    wait_for_explanation(stack, message)["trace_id"].expect_str().into()
}

/// Starts a fake agent session with a Telegram binding, and returns its token.
pub fn start_session(stack: &Stack, name: &str) -> String {
    let topic = rand::random::<u32>().to_string();
    stack.run_expecting_success(&[
        "session",
        "start",
        name,
        "--profile",
        "fake_agent",
        "--telegram-topic",
        &topic,
    ]);
    get_last_session_token(stack)
}

/// Returns the token of the most recently started fake agent.
pub fn get_last_session_token(stack: &Stack) -> String {
    stack.agent_log.get_events("start").pop().unwrap()["env"]["DOORKEEP_SESSION_TOKEN"].expect_str().into()
}

/// Returns a channel that sends no token.
pub fn connect_channel(stack: &Stack, service: ServiceId) -> Channel {
    let endpoint = Channel::from_shared(format!("http://{}", stack.get_address(service))).unwrap();
    RUNTIME.block_on(endpoint.connect()).unwrap()
}
