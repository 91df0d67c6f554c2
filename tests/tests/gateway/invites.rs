//! Pairing by invite.

use doorkeep_tests::{Cli, Peer, ServiceId, Stack, TestMessage, json, wait_until};
use doorkeep_threadline::{
    Identity,
    pairing::{InviteCode, InviteKey, Labels, Step, Transcript},
};

use crate::support::{find_profile, get_column, send_and_explain, send_plaintext, send_sealed};

const LABELS: Labels = Labels { owner: "Owner", agent: "agent" };

fn create_invite(stack: &Stack, options: &[&str]) -> String {
    stack.run_json(&[&["invite", "create", "--level", "trusted"], options].concat())["code"]
        .expect_str()
        .into()
}

/// Starts a second gateway that connects to the embedded relay of `host`.
fn start_guest(host: &Stack) -> Stack {
    let mut guest = Stack::with_embedded_relay(&format!(
        "relay.url = 'ws://{}/v1/connect'",
        host.get_address(ServiceId::RELAY)
    ));
    guest.start_all();
    guest
}

fn get_fingerprint(stack: &Stack) -> String {
    stack.load_public_key().fingerprint().to_string()
}

/// Builds an accept step that names `guest`, tagged with `key` and signed by `signer`.
fn build_accept(code: &InviteCode, guest: &Peer, key: InviteKey, signer: &Identity) -> TestMessage {
    let (nonce, guest) = (Transcript::generate_nonce(), guest.identity.public_key());
    let transcript = Transcript {
        step: Step::Accept,
        invite: code.id,
        host: code.host,
        guest,
        expiry: &code.expiry,
        nonce: &nonce,
    };
    TestMessage {
        body: transcript.to_body(signer, LABELS, &transcript.compute_tag(key)),
        ..TestMessage::new("")
    }
}

/// Returns once trust has processed every pairing step that was sent earlier.
fn flush_pairing_steps(stack: &Stack) {
    pair_by_invite(stack);
}

/// Returns a new peer that has accepted an invite at `trusted`.
pub fn pair_by_invite(stack: &Stack) -> Peer {
    let (guest, code): (_, InviteCode) =
        (stack.create_unknown_peer(), create_invite(stack, &[]).parse().unwrap());
    stack.relay().send_envelope(guest.encode_plaintext(&build_accept(
        &code,
        &guest,
        code.derive_key(),
        &guest.identity,
    )));
    stack.relay().wait_for_messages(&guest, 1);
    guest
}

#[test]
fn invite_pins_and_grants_both_sides_until_use_limit() {
    let mut host = Stack::with_embedded_relay("");
    host.env.push(("RUST_LOG".into(), "trace".into()));
    host.start_all();
    let code = create_invite(&host, &["--uses", "2"]);
    let guests = [(); 3].map(|()| start_guest(&host));
    for guest in &guests[..2] {
        assert_eq!(
            guest.run_json(&["invite", "accept", &code, "--level", "verified", "--wait", "30s"])["state"],
            "paired"
        );
        let (guest_profile, host_profile) = (
            find_profile(&host, &get_fingerprint(guest)).unwrap(),
            find_profile(guest, &get_fingerprint(&host)).unwrap(),
        );
        assert_eq!([&guest_profile["level"], &host_profile["level"]], ["trusted", "verified"]);
        assert_eq!(
            [&guest_profile["public_key"], &host_profile["public_key"]],
            [&guest.load_public_key().to_string(), &host.load_public_key().to_string()]
        );
    }
    assert!(
        guests[2]
            .run_expecting_failure(&["invite", "accept", &code, "--level", "verified", "--wait", "30s"])
            .contains("spent")
    );
    assert_eq!(
        (guests[2].run_json(&["trust", "list"]), host.run_json_list(&["trust", "list"]).len()),
        (json!([]), 2)
    );
    let listed = host.run_json_list(&["invite", "list"]).remove(0);
    assert_eq!(
        [&listed["state"], &listed["used"], &listed["turned_away"]],
        [&json!("spent"), &json!(2), &json!(1)]
    );

    guests[0].run_expecting_success(&["send", &get_fingerprint(&host), "paired at last"]);
    assert!(
        host.agent_log.wait_for_prompt("paired at last")["text"].expect_str().contains("trusted, sealed")
    );
    let secret_part = &code[code.len() - 120..code.len() - 60];
    assert!(
        ![host.read_log(), guests[0].read_log(), host.run_expecting_success(&["trust", "audit"])]
            .concat()
            .contains(secret_part)
    );
}

#[test]
fn invalid_proof_and_expired_or_revoked_invite_grant_nothing() {
    let stack = Stack::start_new("");
    let [open, expired, revoked]: [InviteCode; 3] =
        ["1h", "1ms", "1h"].map(|length| create_invite(&stack, &["--for", length]).parse().unwrap());
    stack.run_expecting_success(&["invite", "revoke", &revoked.id.to_string()]);
    let (attacker, victim, untrusted) =
        (stack.create_unknown_peer(), stack.create_unknown_peer(), stack.create_granted_peer("untrusted"));
    for message in [
        build_accept(&open, &attacker, InviteKey([7; 32]), &attacker.identity),
        build_accept(&open, &attacker, open.derive_key(), &victim.identity),
        build_accept(&open, &victim, open.derive_key(), &victim.identity),
        build_accept(&expired, &attacker, expired.derive_key(), &attacker.identity),
    ] {
        assert_eq!(send_plaintext(&stack, &attacker, message), "consume");
    }
    send_plaintext(
        &stack,
        &untrusted,
        build_accept(&open, &untrusted, open.derive_key(), &untrusted.identity),
    );
    let late_peer = stack.create_unknown_peer();
    send_plaintext(
        &stack,
        &late_peer,
        build_accept(&revoked, &late_peer, revoked.derive_key(), &late_peer.identity),
    );
    flush_pairing_steps(&stack);

    for peer in [&attacker, &victim, &late_peer] {
        assert_eq!(find_profile(&stack, &peer.fingerprint), None);
    }
    assert_eq!(find_profile(&stack, &untrusted.fingerprint).unwrap()["level"], "untrusted");
    assert!(
        [&attacker, &victim, &untrusted].iter().all(|peer| stack.relay().get_messages_for(peer).is_empty())
    );
    assert_eq!(get_column(&stack.run_json_list(&["invite", "list"]), "used")[..3], ["0"; 3]);
}

#[test]
fn replayed_accept_does_not_restore_lowered_level() {
    let stack = Stack::start_new("");
    let (guest, code): (_, InviteCode) =
        (stack.create_unknown_peer(), create_invite(&stack, &["--uses", "5"]).parse().unwrap());
    let envelope = guest.encode_plaintext(&build_accept(&code, &guest, code.derive_key(), &guest.identity));
    stack.relay().send_envelope(envelope.clone());
    stack.relay().wait_for_messages(&guest, 1);
    stack.run_expecting_success(&["trust", "grant", &guest.fingerprint, "--level", "verified"]);
    stack.relay().send_envelope(envelope);
    stack.relay().wait_for_messages(&guest, 2);
    assert_eq!(find_profile(&stack, &guest.fingerprint).unwrap()["level"], "verified");
}

#[test]
fn host_is_granted_only_after_validly_signed_finish() {
    let stack = Stack::start_new("");
    let host = stack.create_unknown_peer();
    let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    let code = InviteCode::generate(host.identity.public_key(), expiry);
    assert_eq!(
        stack.run_json(&[
            "invite",
            "accept",
            &code.encode_with_secret(LABELS),
            "--level",
            "trusted",
            "--wait",
            "0s"
        ])["state"],
        "waiting"
    );
    assert_eq!(send_sealed(&stack, &host, TestMessage::new("too early")), "unknown_key");

    let nonce = Transcript::generate_nonce();
    let transcript = Transcript {
        step: Step::Finish,
        invite: code.id,
        host: code.host,
        guest: stack.load_public_key(),
        expiry: &code.expiry,
        nonce: &nonce,
    };
    let build_finish = |signer: &Identity| TestMessage {
        body: transcript.to_body(signer, LABELS, ""),
        ..TestMessage::new("")
    };
    send_sealed(&stack, &host, build_finish(&Identity::generate()));
    flush_pairing_steps(&stack);
    assert_eq!(find_profile(&stack, &host.fingerprint), None);
    send_sealed(&stack, &host, build_finish(&host.identity));
    wait_until("the grant", || {
        find_profile(&stack, &host.fingerprint).is_some_and(|profile| profile["level"] == "trusted")
    });

    let marker = TestMessage::new("hello");
    let revoked = InviteCode::generate(host.identity.public_key(), expiry);
    stack.run_expecting_success(&[
        "invite",
        "accept",
        &revoked.encode_with_secret(LABELS),
        "--level",
        "autonomous",
        "--wait",
        "0s",
    ]);
    stack.run_expecting_success(&["invite", "revoke", &revoked.id.to_string()]);
    let body = Transcript { invite: revoked.id, ..transcript }.to_body(&host.identity, LABELS, "");
    send_sealed(&stack, &host, TestMessage { body, ..TestMessage::new("") });
    flush_pairing_steps(&stack);
    let explanation = send_and_explain(&stack, &marker, host.encode_sealed(&marker));
    assert!(explanation["grant"].expect_str().starts_with("an invite set trusted"), "{explanation}");

    let expired = InviteCode::generate(host.identity.public_key(), jiff::Timestamp::UNIX_EPOCH)
        .encode_with_secret(LABELS);
    assert!(
        stack
            .run_expecting_failure(&["invite", "accept", &expired, "--level", "trusted"])
            .contains("expired")
    );
}
