//! The `dry-run` and `off` modes, and the state that they store.

use doorkeep_tests::{Cli, ServiceId, Stack, TestMessage, json};

use crate::support::{find_profile, get_column, send_plaintext, send_sealed};

#[test]
fn dry_run_admits_unknown_peer_and_enforce_ignores_its_first_contact_profile() {
    let mut stack = Stack::start_new("development_agent = true");
    let unknown_peer = stack.create_unknown_peer();
    assert_eq!(
        ["one", "two"].map(|text| send_plaintext(&stack, &unknown_peer, TestMessage::new(text))),
        ["admit", "admit"]
    );
    assert_eq!(get_column(&stack.run_json_list(&["inbox"]), "level"), ["verified", "verified"]);
    let first_contact = find_profile(&stack, &unknown_peer.fingerprint).unwrap();
    assert_eq!(
        [&first_contact["level"], &first_contact["source"], &first_contact["first_contact"]],
        [&json!("verified"), &json!("setup-default"), &json!(true)]
    );

    let get_health = |token: &str| stack.send_http_request(ServiceId::TRUST, "GET /health", token, "").body;
    assert_eq!(get_health(""), json!({"status": "ok"}));
    let expected = json!({
        "enabled": true, "dryRun": true, "evaluated": 2, "allowed": 0, "wouldRefuse": 2, "refused": 0,
        "firstContactProfiles": 1, "lookupErrors": 0, "profilesCreatedUntrusted": 0, "unmarkedSetupDefaultProfiles": 0,
    });
    assert_eq!(get_health(&stack.get_operator_token())["threadline"]["relayUnknownSenderTrust"], expected);

    stack.run_expecting_success(&["mode", "enforce"]);
    stack.stop_service(ServiceId::TRUST);
    stack.start_all();
    assert_eq!(stack.get_counter("would_refuse"), 2);
    assert_eq!(send_plaintext(&stack, &unknown_peer, TestMessage::new("three")), "insufficient_trust");
    stack.run_expecting_success(&["trust", "grant", &unknown_peer.fingerprint, "--level", "verified"]);
    assert_eq!(send_plaintext(&stack, &unknown_peer, TestMessage::new("four")), "admit");
    assert_eq!(find_profile(&stack, &unknown_peer.fingerprint).unwrap()["first_contact"], false);
}

#[test]
fn off_mode_counts_nothing_and_disables_only_level_table_and_budgets() {
    let stack = Stack::start_new("");
    stack.run_expecting_success(&["mode", "off"]);
    let (unknown_peer, revoked) = (stack.create_unknown_peer(), stack.create_unknown_peer());
    stack.run_expecting_success(&["trust", "revoke", &revoked.fingerprint]);
    assert_eq!(send_plaintext(&stack, &unknown_peer, TestMessage::with_type("spawn", "go")), "admit");
    assert_eq!(
        send_plaintext(&stack, &unknown_peer, TestMessage::with_type("credential-share", "secret")),
        "plaintext_credential"
    );
    assert_eq!(send_plaintext(&stack, &revoked, TestMessage::new("hello")), "revoked");
    assert_eq!(stack.get_counter("evaluated"), 0);
    assert_eq!(
        send_sealed(&stack, &stack.create_granted_peer("verified"), TestMessage::with_type("spawn", "go")),
        "insufficient_trust"
    );
}

#[test]
fn unknown_peers_share_budget_separate_from_granted_peers() {
    let stack = Stack::start_new("development_agent = true\ntrust.levels.autonomous.messages_per_hour = 2");
    let verdicts =
        [(); 3].map(|()| send_plaintext(&stack, &stack.create_unknown_peer(), TestMessage::new("hello")));
    assert_eq!(verdicts, ["admit", "admit", "shared_budget_spent"]);
    assert_eq!(stack.run_json_list(&["trust", "list"]).len(), 2);
    assert_eq!(
        send_plaintext(&stack, &stack.create_granted_peer("verified"), TestMessage::new("hello")),
        "admit"
    );
}

#[test]
fn unknown_peers_cannot_fill_inbox() {
    let stack = Stack::start_new("development_agent = true\ningress.max_waiting = 10");
    stack.run_expecting_success(&["pause"]);
    (0..10).for_each(|_| {
        stack.relay().send_envelope(stack.create_unknown_peer().encode_plaintext(&TestMessage::new("hello")))
    });
    assert_eq!(
        send_plaintext(&stack, &stack.create_granted_peer("verified"), TestMessage::new("hello")),
        "admit"
    );
    assert_eq!(stack.run_json_list(&["inbox"]).len(), 2);
}
