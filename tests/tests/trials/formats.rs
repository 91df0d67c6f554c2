//! Homes and backup archives that released versions wrote. See `tests/fixtures/README.md`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use doorkeep_tests::{
    Cli, Json, Peer, RUNTIME, ServiceId, Stack, TestMessage, json, wait_for_value, wait_until,
};
use doorkeep_threadline::{
    Identity,
    client::{self, Client, LoginMetadata},
};

use crate::support::{set_clock, wait_for_inbox_count};

/// Fields of `session list` that depend on the home's path, or on whether the tmux session still exists.
const VOLATILE_SESSION_FIELDS: [&str; 4] = ["status", "ended_at", "detail", "workspace"];

struct Fixture {
    directory: PathBuf,
    expected: Json,
    stack: Stack,
}

impl Fixture {
    /// The stack has no home yet, and its clock is set to the time of the recording.
    fn load(name: &str) -> Self {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name);
        let expected: Json =
            serde_json::from_slice(&fs::read(directory.join("expected.json")).unwrap()).unwrap();
        let mut stack = Stack::with_embedded_relay("");
        fs::remove_dir_all(stack.home_directory()).unwrap();
        let offset = expected["recorded_at"].as_i64().unwrap() + 5 - jiff::Timestamp::now().as_second();
        set_clock(&mut stack, &format!("{offset:+}"));
        Self { directory, expected, stack }
    }

    fn start_stack(&mut self) {
        // The stored settings must parse before the stack replaces their ports.
        assert_eq!(self.stack.run_json(&["id"]), self.expected["outputs"]["id"]);
        self.stack.write_settings(
            "name = 'doorkeep'\nsession.launch = { verified = 'echo', trusted = 'echo', autonomous = 'echo' }",
        );
        self.stack.start_all();
    }

    fn get_peer(&self, name: &str) -> Peer {
        let seed = self.expected["peer_seeds"][name].as_u64().unwrap() as u8;
        Peer::with_identity(Identity::from_seed([seed; 32]), self.stack.load_public_key())
    }

    fn connect_peer(&self, peer: &Peer) -> Client {
        let url = format!("ws://{}/v1/connect", self.stack.get_address(ServiceId::RELAY));
        Client(
            RUNTIME
                .block_on(client::log_in(&url, &peer.identity, LoginMetadata::new_unlisted("peer"), None))
                .unwrap(),
        )
    }

    /// Sends a plaintext message, and returns the reason of its verdict.
    fn get_refusal_reason(&self, name: &str) -> Json {
        let (peer, message) = (self.get_peer(name), TestMessage::new("hello"));
        let mut client = self.connect_peer(&peer);
        RUNTIME.block_on(client.send_envelope(&peer.encode_plaintext(&message))).unwrap();
        wait_until("a verdict", || self.stack.run_command(&["why", &message.id]).status.success());
        self.stack.run_json(&["why", &message.id])["reason"].take()
    }

    fn assert_outputs_match(&self) {
        for (command, expected) in self.expected["outputs"].as_object().unwrap() {
            let mut expected = expected.clone();
            let mut actual = self.stack.run_json(&Vec::from_iter(command.split(' ')));
            match (command.as_str(), &mut expected, &mut actual) {
                ("session list", Json::Array(sessions), _) => {
                    for session in sessions {
                        let Json::Object(fields) = session else { panic!("{session} is not an object") };
                        fields.retain(|name, _| !VOLATILE_SESSION_FIELDS.contains(&&**name));
                    }
                }
                ("trust audit", Json::Array(expected), Json::Array(actual)) => {
                    actual.truncate(expected.len())
                }
                _ => {}
            }
            assert_json_subset(&actual, &expected, command);
        }
    }

    /// Checks the stored state that no command prints.
    fn assert_state_is_usable(&self) {
        let stack = &self.stack;
        assert_eq!(self.get_refusal_reason("spent"), "rate_limited_hourly");
        assert_eq!(self.get_refusal_reason("sealed"), "downgrade");
        assert_eq!(self.get_refusal_reason("expired"), "insufficient_trust");

        let inbox = stack.run_json_list(&["inbox"]);
        let withheld = inbox.iter().find(|message| message["state"] == "withheld").unwrap();
        assert_eq!(withheld["withhold_reason"], "trust-changed");

        let offline = self.get_peer("offline");
        let queued = RUNTIME.block_on(self.connect_peer(&offline).receive_envelope()).unwrap();
        assert_eq!(offline.decode_envelope(&queued).unwrap().body.text.unwrap(), "Queued on the relay");

        let exhausted = self.get_peer("spent");
        let mut client = self.connect_peer(&exhausted);
        let replay = TestMessage { id: "spent-0".into(), ..TestMessage::new("a replay") };
        RUNTIME.block_on(client.send_envelope(&exhausted.encode_plaintext(&replay))).unwrap();
        assert!(
            exhausted
                .decode_envelope(&RUNTIME.block_on(client.receive_envelope()).unwrap())
                .unwrap()
                .is_ack()
        );
        assert_eq!(stack.get_status()["inbox"]["admitted"], 16);

        stack.run_expecting_success(&["resume"]);
        wait_for_inbox_count(stack, "waiting", 0);
        let replies = wait_for_value("three replies", || {
            Some(stack.run_json_list(&["outbox"]).split_off(16)).filter(|replies| replies.len() == 3)
        });
        let mut replies = Vec::from_iter(replies.iter().map(|reply| reply["text"].expect_str()));
        replies.sort_unstable();
        assert_eq!(replies, ["Echo: (a credential)", "Echo: Waiting, first", "Echo: Waiting, second"]);
    }

    /// Returns whether a new gateway can pair through the fixture's unused invite.
    fn accept_open_invite(&self) -> bool {
        let mut guest = Stack::with_embedded_relay(&format!(
            "relay.url = 'ws://{}/v1/connect'",
            self.stack.get_address(ServiceId::RELAY)
        ));
        guest.env = self.stack.env.clone();
        guest.start_all();
        let code = self.expected["open_invite"].expect_str();
        guest.run_command(&["invite", "accept", code, "--level", "verified", "--wait", "30s"]);
        guest.run_json_list(&["invite", "list"])[0]["state"] == "paired"
    }
}

/// Later versions may add fields to an object, and nothing else may differ.
#[track_caller]
fn assert_json_subset(actual: &Json, expected: &Json, path: &str) {
    match (actual, expected) {
        (Json::Object(_), Json::Object(fields)) => {
            for (name, value) in fields {
                assert_json_subset(&actual[name.as_str()], value, &format!("{path}.{name}"));
            }
        }
        (Json::Array(actual), Json::Array(expected)) => {
            assert_eq!(actual.len(), expected.len(), "{path}");
            for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
                assert_json_subset(actual, expected, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

#[test]
#[ignore = "a trial"]
fn format_1_home_opens_with_all_data() {
    let mut fixture = Fixture::load("format-1");
    fs::create_dir(fixture.stack.home_directory()).unwrap();
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(fixture.directory.join("home.tar.gz")).arg("-C").arg(fixture.stack.home_directory());
    assert!(tar.status().unwrap().success());
    fixture.start_stack();
    fixture.assert_outputs_match();
    assert_eq!(fixture.stack.get_status()["relay"]["listed"], false);
    fixture.assert_state_is_usable();
    assert!(fixture.accept_open_invite());
}

#[test]
#[ignore = "a trial"]
fn format_1_backup_restores_with_all_data_and_ended_invites() {
    let mut fixture = Fixture::load("format-1");
    let archive = fixture.stack.get_path("backup.tar");
    let gzip = Command::new("gzip").arg("-dc").arg(fixture.directory.join("backup.tar.gz")).output();
    fs::write(&archive, gzip.unwrap().stdout).unwrap();
    fixture.stack.run_expecting_success(&["restore", archive.to_str().unwrap()]);
    fixture.start_stack();
    fixture.expected["outputs"]["invite list"][1]["state"] = json!("revoked");
    fixture.assert_outputs_match();
    assert_eq!(fixture.stack.get_status()["relay"]["listed"], false);
    fixture.assert_state_is_usable();
    assert!(!fixture.accept_open_invite());
}
