//! Without hooks, a notice also counts as delivered only after the message is fetched.

use doorkeep_config::token::TokenRole;
use doorkeep_proto::{
    session::v1::{DeliverRequest, Thread},
    trust::v1::{Level, Route},
};
use doorkeep_tests::{Cli, RUNTIME, SessionTestExt, Stack, wait_until};

const NOTICES: &str = "[session.profiles.fake_agent]\ndelivery = 'notice'\n";

#[test]
fn notice_is_unconfirmed_until_fetch() {
    let stack = Stack::start_new(NOTICES);
    let message = stack.send_message(&stack.create_granted_peer("trusted"), "t", "hello");
    stack.wait_for_deferral(&message, "prompt-unconfirmed", "has not confirmed");
    assert!(stack.run_as_agent(&stack.agent_log.wait_for_event("start", 1), &["read"]).status.success());
    stack.wait_for_message_state(&message, "delivered");
    assert_eq!(stack.agent_log.find_prompts("[doorkeep]").len(), 1);
}

#[test]
fn notice_fails_when_idle_program_exceeds_fetch_timeout() {
    let stack = Stack::start_new(&format!("{NOTICES}start_timeout = '3s'"));
    let message = stack.send_message(&stack.create_granted_peer("trusted"), "t", "hello");
    let session = stack.agent_log.wait_for_prompt("doorkeep read")["session"].take();
    stack.wait_for_deferral(&message, "restart-backoff", "did not fetch its message");
    stack.run_expecting_success(&["session", "stop", session.expect_str()]);
    stack.agent_log.wait_for_prompt("possible repeat");
}

#[test]
fn is_fetched_confirms_only_a_pasted_notice() {
    let stack = Stack::start_new(NOTICES);
    let (alice, clients) = (stack.create_granted_peer("trusted"), stack.create_clients(TokenRole::Ingress));
    let thread = Thread {
        peer: alice.fingerprint,
        message_id: "1".into(),
        operation: "message".into(),
        route: Route::Sealed.into(),
        level: Level::Trusted.into(),
        ..Thread::default()
    };
    let deliver_message = |is_fetched| {
        let request = DeliverRequest { thread: Some(thread.clone()), text: "hello".into(), is_fetched };
        let response =
            RUNTIME.block_on(async { clients.create_session_client().unwrap().deliver(request).await });
        response.unwrap().into_inner().hold.map(|hold| hold.cause)
    };
    assert!(deliver_message(true).is_some());
    wait_until("the notice", || deliver_message(false).unwrap().contains("has not confirmed"));
    assert_eq!([deliver_message(true), deliver_message(false)], [None, None]);
}
