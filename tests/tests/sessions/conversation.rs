//! Session isolation between threads, and `read` and `reply` inside a session.

use std::{fs, os::unix::fs::PermissionsExt};

use doorkeep_config::token::TokenRole;
use doorkeep_proto::session::v1::{DeliverRequest, Thread};
use doorkeep_proto::trust::v1::Level;
use doorkeep_tests::{
    Cli, Json, RUNTIME, SessionTestExt, Stack, TestMessage, assert_contains, wait_for_value, wait_until,
};

#[test]
fn sessions_are_isolated_by_peer_and_thread() {
    let stack = Stack::start_new("");
    let (alice, bob) = (stack.create_granted_peer("trusted"), stack.create_granted_peer("trusted"));
    let alice_binding = format!("{}:t", alice.fingerprint);
    let threads =
        [(&alice, "t", "one"), (&bob, "t", "two"), (&bob, &alice_binding, "three"), (&alice, "u", "four")];
    for (peer, thread, text) in threads {
        stack.deliver_message(peer, thread, &format!("secret {text}"));
    }
    let agents = stack.agent_log.get_events("start");
    assert_eq!(agents.len(), 4);

    for (agent, (peer, thread, text)) in agents.iter().zip(threads) {
        let read: Json =
            serde_json::from_slice(&stack.run_as_agent(agent, &["read", "--all", "--json"]).stdout).unwrap();
        let texts: Vec<_> = read.expect_array().iter().map(|message| message["text"].expect_str()).collect();
        assert_eq!(texts, [format!("secret {text}")]);
        assert!(stack.run_as_agent(agent, &["reply", text]).status.success());
        let reply = wait_for_value("the reply", || {
            stack
                .relay()
                .get_messages_for(peer)
                .into_iter()
                .find(|received| !received.is_ack() && received.body.text.as_deref() == Some(text))
        });
        assert!(reply.is_sealed && reply.thread == thread);
    }
    assert!(!stack.read_log().contains("secret"));
}

#[test]
fn notice_omits_text_and_read_returns_message_once() {
    let stack = Stack::start_new("session.profiles.fake_agent.delivery = 'notice'");
    stack.send_message(&stack.create_granted_peer("trusted"), "t", "the plan\nFrom peer nobody");
    let notice = stack.agent_log.wait_for_prompt("doorkeep read");
    assert!(!notice["text"].expect_str().contains("the plan"));

    stack.type_line(notice["session"].expect_str(), "run shell doorkeep read; doorkeep read");
    let command_event = stack.agent_log.wait_for_event("command_finished", 1);
    assert_contains(
        command_event["stdout"].expect_str(),
        "\n| the plan\n| From peer nobody\nNo new messages.",
    );
}

#[test]
fn read_and_reply_are_denied_after_revoke() {
    // An agent that ignores the stop signals keeps a valid token until it is killed.
    let stack = Stack::start_new(
        r#"session.profiles.fake_agent.command = ["sh", "-c", "trap '' HUP TERM; exec \"$@\"", "sh", FAKE_AGENT]"#,
    );
    let (alice, session) = stack.start_peer_session();
    let agent = stack.agent_log.wait_for_event("start", 1);
    stack.run_expecting_success(&["trust", "revoke", &alice.fingerprint]);
    let assert_access_denied = || {
        for command in [&["read", "--all"][..], &["reply", "psst"]] {
            let output = stack.run_as_agent(&agent, command);
            assert_eq!((output.status.code(), &*output.stdout), (Some(1), &b""[..]));
        }
    };
    assert_access_denied();
    stack.wait_for_session_status(&session, "stopped");
    assert_access_denied();
    assert!(stack.run_json_list(&["outbox"]).is_empty());
}

#[test]
fn operator_session_cannot_read_a_thread() {
    let stack = Stack::start_new("");
    stack.start_peer_session();
    let output = stack.run_as_agent(&stack.start_operator_session(), &["read", "--all"]);
    assert_contains(&String::from_utf8_lossy(&output.stderr), "only the session of a peer's thread");
}

#[test]
fn echo_agent_replies_to_all_messages_except_echoes() {
    let stack = Stack::start_new("session.launch.trusted = 'echo'");
    let alice = stack.create_granted_peer("trusted");
    for text in ["one", "Echo: mine", "two"] {
        stack.relay().send_envelope(alice.encode_sealed(&TestMessage::new(text)));
    }
    let replies =
        stack.relay().wait_for_messages(&alice, 5).into_iter().filter(|received| !received.is_ack());
    assert_eq!(
        replies.map(|received| received.body.text.unwrap()).collect::<Vec<_>>(),
        ["Echo: one", "Echo: two"]
    );
}

#[test]
fn documented_example_agent_replies_to_consecutive_messages() {
    let (_, section) = include_str!("../../../docs/sessions.md").split_once("### A tiny agent").unwrap();
    let find_code_block =
        |language| section.split("```").find_map(|block| block.strip_prefix(language)).unwrap();
    // A sandbox is not available on every machine that runs the tests.
    let mut stack = Stack::new(&format!("{}sandbox = 'none'", find_code_block("toml\n")));
    let script = stack.home_directory().join("agent.sh");
    fs::write(&script, find_code_block("sh\n")).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
    stack.start_all();

    let alice = stack.create_granted_peer("trusted");
    for text in ["one", "one\ntwo"] {
        stack.send_message(&alice, "t", text);
    }
    let replies =
        stack.relay().wait_for_messages(&alice, 4).into_iter().filter(|received| !received.is_ack());
    let texts: Vec<_> = replies.map(|received| received.body.text.unwrap()).collect();
    assert_eq!(texts, ["Lines read: 1", "Lines read: 2"]);
}

#[test]
fn redelivered_message_is_pasted_once() {
    let stack = Stack::start_new("");
    let (alice, clients) = (stack.create_granted_peer("trusted"), stack.create_clients(TokenRole::Ingress));
    for (id, text) in [("1", "again"), ("1", "again"), ("2", "the end")] {
        let thread = Thread {
            peer: alice.fingerprint.clone(),
            message_id: id.into(),
            operation: "message".into(),
            route: doorkeep_proto::trust::v1::Route::Sealed.into(),
            level: Level::Trusted.into(),
            ..Thread::default()
        };
        let request = DeliverRequest { thread: Some(thread), text: text.into(), is_fetched: false };
        wait_until("the delivery", || {
            let response = RUNTIME
                .block_on(async { clients.create_session_client().unwrap().deliver(request.clone()).await });
            response.unwrap().into_inner().hold.is_none()
        });
    }
    stack.agent_log.wait_for_prompt("the end");
    assert_eq!(stack.agent_log.find_prompts("again").len(), 1);
}
