use doorkeep_threadline::{BASE64, Identity, client::log_in};
use serde_json::{Value, json};

use crate::{
    client::{Client, generate_keys},
    process::Relay,
};

fn get_auth_error_code(relay: &Relay, auth: impl FnOnce(&str) -> Value) -> Value {
    let mut client = relay.connect();
    let nonce = client.read_challenge();
    client.send_frame(&auth(&nonce));
    client.expect_frame("auth_error")["code"].take()
}

fn set_field(mut frame: Value, field: &str, value: impl Into<Value>) -> Value {
    frame[field] = value.into();
    frame
}

#[tokio::test]
async fn threadline_client_logs_in() {
    let relay = Relay::start("");
    let url = format!("ws://{}/v1/connect", relay.address);
    assert!(
        log_in(
            &url,
            &Identity::generate(),
            doorkeep_threadline::client::LoginMetadata::new_unlisted("us"),
            None
        )
        .await
        .is_ok()
    );
}

#[test]
fn login_as_another_agent_is_refused() {
    let (relay, [alice, mallory]) = (Relay::start(""), generate_keys());
    let mut victim = relay.log_in(&alice);
    let replayed = alice.build_auth(&relay.connect().read_challenge());

    assert_eq!(
        get_auth_error_code(&relay, |nonce| set_field(mallory.build_auth(nonce), "agentId", &*alice.id)),
        "auth_failed"
    );
    let forged =
        |nonce: &str| set_field(alice.build_auth(nonce), "signature", mallory.sign_base64(nonce.as_bytes()));
    assert_eq!(get_auth_error_code(&relay, forged), "auth_failed");
    assert_eq!(get_auth_error_code(&relay, |_| replayed), "auth_failed");
    victim.assert_no_pending_frames();
}

#[test]
fn small_order_key_is_refused() {
    // With the identity point as the key, the signature (identity point, 0) verifies for every message.
    let encode_identity_point =
        |length: usize| BASE64.encode_to_string([vec![1], vec![0; length - 1]].concat());
    let auth = json!({
        "type": "auth",
        "agentId": format!("01{}", "00".repeat(15)),
        "publicKey": encode_identity_point(32),
        "signature": encode_identity_point(64),
    });
    assert_eq!(get_auth_error_code(&Relay::start(""), |_| auth), "auth_failed");
}

#[test]
fn failed_login_invalidates_the_challenge_and_keeps_the_timeout() {
    let (relay, [alice, bob]) = (Relay::start("login_timeout = '1s'"), generate_keys());
    let (mut logged_in, mut client) = (relay.log_in(&bob), relay.connect());
    let nonce = client.read_challenge();
    for auth in [alice.build_auth("another nonce"), alice.build_auth(&nonce)] {
        client.send_frame(&auth);
        assert_eq!(client.expect_frame("auth_error")["code"], "auth_failed");
    }
    client.send_frame(&alice.build_message(&bob, "too early"));
    assert_eq!(client.expect_frame("error")["code"], "auth_failed");

    assert_eq!(client.expect_frame("auth_error")["code"], "auth_timeout");
    assert_eq!(client.expect_frame("closed")["code"], 4008);
    logged_in.assert_no_pending_frames();
}

#[test]
fn metadata_is_limited() {
    let (relay, [alice]) = (Relay::start("metadata_bytes = 200"), generate_keys());
    for metadata in [json!({"bio": "x".repeat(200)}), json!({"name": 7}), json!(["a", "b", []])] {
        assert_eq!(
            get_auth_error_code(&relay, |nonce| set_field(alice.build_auth(nonce), "metadata", metadata)),
            "auth_failed"
        );
    }
    relay.log_in(&alice);
}

#[test]
fn connections_that_have_not_logged_in_are_limited() {
    let (relay, [alice]) = (Relay::start("pending_logins = 1"), generate_keys());
    let _logged_in = relay.log_in(&alice);
    let _pending = relay.connect();
    assert_eq!(Client::connect(relay.address, "/v1/connect").err(), Some(503));
}

#[test]
fn logins_from_one_address_are_limited() {
    let (relay, [alice]) = (Relay::start("logins_per_minute = 1"), generate_keys());
    relay.log_in(&alice).log_out();
    let mut client = relay.connect();
    assert_eq!(client.expect_frame("auth_error")["code"], "rate_limited");
    assert_eq!(client.expect_frame("closed")["code"], 4029);
}

#[test]
fn second_login_displaces_the_first_even_at_the_agent_limit() {
    let (relay, [alice, bob, carol]) = (Relay::start("agents = 2"), generate_keys());
    let (mut first, mut sender) = (relay.log_in(&alice), relay.log_in(&bob));
    assert_eq!(get_auth_error_code(&relay, |nonce| carol.build_auth(nonce)), "internal_error");

    let mut second = relay.log_in(&alice);
    first.expect_frame("displaced");
    assert_eq!(first.expect_frame("closed")["code"], 4001);
    assert_eq!(sender.send_and_read_ack(&bob.build_message(&alice, "m")), "delivered");
    assert_eq!(second.read_message_id(), "m");
}

#[test]
fn connection_stays_open_until_pings_go_unanswered() {
    let (relay, [alice]) = (Relay::start("heartbeat = '100ms'"), generate_keys());
    let mut client = relay.log_in(&alice);
    for _ in 0..5 {
        client.expect_frame("ping");
        client.send_frame(&json!({"type": "pong"}));
    }
    let last_frame = (0..10).map(|_| client.read_frame()).find(|frame| frame["type"] != "ping");
    assert_eq!(last_frame, Some(json!({"type": "closed", "code": 4000})));
}
