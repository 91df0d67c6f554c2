//! `import instar`.

use std::{env, fs};

use doorkeep_tests::{Cli, Json, Stack, TestMessage, json};
use doorkeep_threadline::Identity;

use crate::support::{find_profile, get_column, send_plaintext, send_sealed};

fn create_instar_directory(stack: &Stack, identity: &Identity, profiles: Json) -> String {
    let directory = stack.get_path(".instar");
    fs::create_dir_all(directory.join("threadline")).unwrap();
    fs::write(directory.join("identity.json"), identity.to_json()).unwrap();
    fs::write(directory.join("threadline/trust-profiles.json"), json!({"profiles": profiles}).to_string())
        .unwrap();
    directory.to_str().unwrap().into()
}

/// Removes everything from the home except its settings.
fn remove_identity(stack: &Stack) {
    for directory in ["ingress", "public"] {
        fs::remove_dir_all(stack.home_directory().join(directory)).unwrap();
    }
}

#[test]
fn import_with_unreviewed_profiles_requires_explicit_option() {
    let mut stack = Stack::new("");
    remove_identity(&stack);
    let (identity, unreviewed) = (Identity::generate(), Identity::generate().fingerprint().to_string());
    let directory = create_instar_directory(
        &stack,
        &identity,
        json!({&unreviewed: {"fingerprint": unreviewed, "level": "verified", "source": "setup-default"}}),
    );
    let refused = stack.run_command(&["import", "instar", &directory]);
    assert!(
        refused.status.code() == Some(1) && String::from_utf8_lossy(&refused.stdout).contains(&unreviewed)
    );
    assert!(stack.run_expecting_failure(&["id"]).contains("is not set up"));

    assert_eq!(
        stack.run_json(&["import", "instar", &directory, "--unreviewed", "pending"])["identity"],
        "imported"
    );
    stack.start_all();
    assert_eq!(stack.load_public_key(), identity.public_key());
    assert_eq!(get_column(&stack.run_json_list(&["trust", "pending"]), "fingerprint"), [&*unreviewed]);
    assert_eq!(stack.run_json(&["trust", "check", &unreviewed])["outcome"], "refuse");

    stack.run_expecting_success(&["import", "instar", &directory, "--unreviewed", "keep"]);
    assert_eq!(stack.run_json(&["trust", "check", &unreviewed])["outcome"], "admit");
    assert_eq!(stack.get_counter("unmarked_setup_default_profiles"), 1);
    assert_eq!(stack.run_json(&["trust", "rollout"])["unreviewed"][0]["fingerprint"], unreviewed);
}

#[test]
fn import_preserves_first_contacts_operations_and_pins_and_is_idempotent() {
    let stack = Stack::start_new("");
    let (restricted, paired, first_contact, name_keyed) = (
        stack.create_unknown_peer(),
        stack.create_unknown_peer(),
        stack.create_unknown_peer(),
        stack.create_unknown_peer(),
    );
    let profiles = json!({
        "a": {"fingerprint": restricted.fingerprint, "agent": "Nat", "level": "verified", "source": "user-granted",
              "allowedOperations": ["ping", "health", "message", "spawn"]},
        "b": {"fingerprint": paired.fingerprint, "level": "trusted", "source": "mutual-verified",
              "pairingState": "mutual-verified",
              "peerIdentityPub": paired.public_key, "encryptedSeenAt": "2026-10-01T00:00:00Z"},
        "c": {"fingerprint": first_contact.fingerprint, "agent": "Nat", "level": "verified", "source": "setup-default", "relayFirstContact": true},
        &name_keyed.fingerprint: {"level": "autonomous", "source": "user-granted"},
    });
    let directory = create_instar_directory(&stack, &Identity::generate(), profiles);
    let output = stack.run_expecting_success(&["import", "instar", &directory]);
    assert!(
        output.contains("and keeps it")
            && output.contains("Imported 3")
            && output.contains("known only by name"),
        "{output}"
    );

    let send_operation =
        |operation| send_plaintext(&stack, &restricted, TestMessage::with_type(operation, "please"));
    assert_eq!(["spawn", "query"].map(send_operation), ["admit", "operation_blocked"]);
    assert_eq!(
        find_profile(&stack, &restricted.fingerprint).unwrap()["allowed_operations"],
        json!(["spawn"])
    );
    assert_eq!(send_plaintext(&stack, &paired, TestMessage::new("hello")), "downgrade");
    assert_eq!(send_sealed(&stack, &paired, TestMessage::with_type("credential-share", "x")), "admit");
    assert_eq!(
        [&first_contact, &name_keyed].map(|peer| send_plaintext(&stack, peer, TestMessage::new("hello"))),
        ["insufficient_trust"; 2]
    );

    stack.run_expecting_success(&["trust", "revoke", "nat"]);
    assert_eq!(stack.run_json(&["import", "instar", &directory])["imported"], 0);
    assert_eq!(send_operation("message"), "revoked");
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn recorded_instar_state_is_imported() {
    let mut stack = Stack::new("relay.listed = true");
    remove_identity(&stack);
    let directory = env::var("DOORKEEP_VECTORS").unwrap() + "/instar-state";
    let response = stack.run_json(&["import", "instar", &directory, "--unreviewed", "keep"]);
    assert_eq!(
        [&response["fingerprint"], &response["imported"]],
        [&json!("4d4a196ad0bc4a7bdcc1a4b961001a53"), &json!(7)]
    );
    assert_eq!(response["remarks"].expect_array().len(), 3);
    stack.start_all();
    let profiles = stack.run_json_list(&["trust", "list"]);
    assert_eq!(get_column(&profiles, "allowed_operations"), ["[]"; 7]);
    assert_eq!(
        stack.run_json(&["trust", "check", "fp-blocked-op", "--type", "task-request"])["reason"],
        "operation_blocked"
    );
    assert_eq!(
        stack.run_json(&["trust", "check", "fp-mutual", "--type", "credential-share", "--sealed"])["outcome"],
        "admit"
    );
}

/// Formats `held_level`, `source` and whether a key is pinned.
fn describe_profile(profile: &Json) -> String {
    let key = if profile["public_key"] == "" { "unpinned" } else { "pinned" };
    format!("{} {} {key}", profile["held_level"].expect_str(), profile["source"].expect_str())
}

#[test]
fn pairing_states_and_unknown_values_are_imported_without_escalation() {
    const REVOKED: &str = "untrusted user-granted unpinned";
    const NO_GRANT: &str = "untrusted setup-default unpinned";
    const UNREVIEWED: &str = "trusted setup-default unpinned";
    const VERIFIED: &str = "trusted mutual-verified pinned";
    let stack = Stack::start_new("development_agent = true");
    // Each case overrides fields of a completed pairing: (overrides, profile, part of its remark).
    let cases = [
        (json!({"pairingMethod": "invite", "encryptedSeenAt": "2026-10-01T00:00:00Z"}), VERIFIED, ""),
        (json!({"pairingMethod": "sas"}), VERIFIED, ""),
        (
            json!({"pairingState": "verification-failed", "level": "untrusted", "source": "setup-default"}),
            REVOKED,
            "denied",
        ),
        (
            json!({"pairingState": "invite-accepted", "source": "setup-default", "invitePausedReason": "twice"}),
            NO_GRANT,
            "paused",
        ),
        (json!({"pairingState": "verification-failed", "source": "user-granted"}), REVOKED, "denied"),
        (json!({"pairingState": "identity-verified", "invitePausedReason": ""}), NO_GRANT, "paused"),
        (json!({"pairingState": "identity-verified", "pairingMethod": "inherited"}), VERIFIED, ""),
        (json!({"pairingState": "invite-accepted", "source": "setup-default"}), UNREVIEWED, "never finished"),
        (
            json!({"pairingState": "pending-verification", "source": "user-granted"}),
            "trusted user-granted unpinned",
            "never confirmed",
        ),
        (json!({"pairingState": null}), UNREVIEWED, "no pairing verified"),
        (json!({"source": "agent-proposal", "relayFirstContact": true}), "trusted setup-default pinned", ""),
        (json!({"source": "agent-proposal", "level": "untrusted"}), "untrusted user-granted pinned", ""),
        (json!({"source": "oracle"}), NO_GRANT, "unknown source \"oracle\""),
        (json!({"source": "oracle", "level": "untrusted"}), REVOKED, "unknown source"),
        (json!({"level": "root"}), NO_GRANT, "unknown level \"root\""),
        (json!({"level": 3}), NO_GRANT, "invalid type"),
        (json!({"pairingState": "frozen"}), NO_GRANT, "unknown pairingState \"frozen\""),
        (json!({"allowedOperations": ["two words"]}), NO_GRANT, "allowedOperations"),
    ];
    let peers: Vec<_> = cases.iter().map(|_| stack.create_unknown_peer()).collect();
    let entries = peers.iter().zip(&cases).map(|(peer, (overrides, ..))| {
        let entry = json!({
            "fingerprint": peer.fingerprint, "level": "trusted", "source": "mutual-verified",
            "pairingState": "mutual-verified", "peerIdentityPub": peer.public_key,
            "allowedOperations": ["ping", "health", "message"], "blockedOperations": ["query"],
        });
        let fields = [&entry, overrides].into_iter().flat_map(|object| object.as_object().unwrap().clone());
        (peer.fingerprint.clone(), Json::Object(fields.collect()))
    });
    let directory = create_instar_directory(&stack, &Identity::generate(), Json::Object(entries.collect()));
    assert!(stack.run_expecting_failure(&["import", "instar", &directory]).contains("3 profiles above"));
    let response = stack.run_json(&["import", "instar", &directory, "--unreviewed", "keep"]);

    for (peer, (overrides, expected, expected_remark)) in peers.iter().zip(&cases) {
        let imported = find_profile(&stack, &peer.fingerprint).unwrap();
        assert_eq!(describe_profile(&imported), *expected, "{overrides}");
        assert!(imported["blocked_operations"].to_string().contains("query"), "{overrides}");
        let mut remarks = response["remarks"].expect_array().iter().filter_map(Json::as_str);
        let remark = remarks.find(|remark| remark.contains(&peer.fingerprint)).unwrap_or_default();
        assert!(
            remark.contains(expected_remark) && remark.is_empty() == expected_remark.is_empty(),
            "{overrides}: {remark}"
        );
    }
    let send_from = |index: usize| send_plaintext(&stack, &peers[index], TestMessage::new("hello"));
    assert_eq!([0, 1, 2].map(send_from), ["downgrade", "admit", "revoked"]);
    stack.run_expecting_success(&["mode", "enforce"]);
    assert_eq!([3, 12].map(send_from), ["insufficient_trust"; 2]);
}

#[test]
fn ignored_files_and_an_unlisted_home_are_reported() {
    let stack = Stack::new("relay.listed = false");
    remove_identity(&stack);
    let (first, second) = (Identity::generate(), Identity::generate());
    let directory = create_instar_directory(&stack, &first, json!({}));
    let write_file = |name: &str, content: &str| fs::write(format!("{directory}/{name}"), content).unwrap();
    write_file("threadline/identity.json", &second.to_json());
    write_file("threadline/pairing-invites.json", "{}");
    write_file("threadline/nicknames.json", "{}");
    let output = stack.run_expecting_success(&["import", "instar", &directory]);
    let second_identity = format!("a second identity, {}", second.fingerprint());
    for expected in [&*second_identity, "pairing-invites.json", "nicknames.json", "`listed = true`"] {
        assert!(output.contains(expected), "{expected}: {output}");
    }
    assert_eq!(stack.load_public_key(), first.public_key());

    stack.write_settings("relay.listed = true");
    write_file("threadline/identity.json", &first.to_json());
    write_file("identity.json", &second.to_json().replace("\"none\"", "\"xchacha20-poly1305\""));
    let output = stack.run_expecting_success(&["import", "instar", &directory]);
    assert!(
        output.contains("identity.json: its private key is encrypted") && !output.contains("listed"),
        "{output}"
    );
}

#[test]
fn oversized_import_file_is_rejected() {
    let stack = Stack::new("");
    for name in ["identity.json", "threadline/trust-profiles.json"] {
        let directory = create_instar_directory(&stack, &Identity::generate(), json!({}));
        fs::File::create(format!("{directory}/{name}")).unwrap().set_len(1536 << 20).unwrap();
        let error = stack.run_expecting_failure(&["import", "instar", &directory]);
        assert!(error.contains(name) && error.contains("limit of 128 MiB"), "{error:.300}");
    }
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn recorded_instar_pairing_states_are_imported() {
    let pairing_states = [
        ("granted", "trusted user-granted unpinned"),
        ("revoked", "untrusted user-granted unpinned"),
        ("invited", "trusted mutual-verified pinned"),
        ("sas", "trusted mutual-verified pinned"),
        ("inherited", "trusted mutual-verified pinned"),
        ("denied", "untrusted user-granted unpinned"),
        ("paused", "untrusted setup-default unpinned"),
        ("pending", "verified user-granted unpinned"),
        ("accepted", "verified setup-default unpinned"),
    ];
    let proposals = [("granted", "trusted setup-default unpinned")];
    for (name, expected_profiles) in [("pairing-states", &pairing_states[..]), ("agent-proposal", &proposals)]
    {
        let stack = Stack::start_new("");
        let path =
            format!("{}/instar-3218/trust-profiles-{name}.json", env::var("DOORKEEP_VECTORS").unwrap());
        let entries = serde_json::from_slice::<Json>(&fs::read(path).unwrap()).unwrap()["profiles"].take();
        let directory = create_instar_directory(&stack, &Identity::generate(), entries.clone());
        stack.run_expecting_success(&["import", "instar", &directory, "--unreviewed", "keep"]);
        for (agent, expected) in expected_profiles {
            let (peer, _) =
                entries.as_object().unwrap().iter().find(|(_, entry)| entry["agent"] == *agent).unwrap();
            let imported = find_profile(&stack, peer).unwrap();
            assert_eq!(describe_profile(&imported), *expected, "{agent}");
            assert_eq!(imported["sealed_seen"], *agent == "invited", "{agent}");
        }
    }
}
