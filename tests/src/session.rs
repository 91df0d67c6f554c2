//! Operations on the sessions of a stack.

use std::{
    borrow::Borrow,
    process::{Command, Output},
};

use doorkeep_config::{ServiceId, token::TokenRole};
use doorkeep_proto::session::v1::{RefreshRequest, RefreshResponse};
use tonic::Status;

use crate::{
    cli::Cli,
    http_client::HttpResponse,
    json::Json,
    peer::{Peer, TestMessage},
    runtime::RUNTIME,
    stack::Stack,
    wait::{wait_for_value, wait_until},
};

/// The tmux name of the session that [`SessionTestExt::start_operator_session`] starts.
pub const OPERATOR_SESSION: &str = "echo-jev";

/// Returns the tmux target of the active pane of `session`.
pub fn format_pane_target(session: &str) -> String {
    format!("={session}:")
}

pub trait SessionTestExt: Borrow<Stack> + Cli {
    /// Starts a fake agent that is bound to the Telegram topic `topic`, and returns its `start` event.
    fn start_topic_session(&self, name: &str, topic: &str) -> Json {
        self.run_expecting_success(&[
            "session",
            "start",
            name,
            "--profile",
            "fake_agent",
            "--telegram-topic",
            topic,
        ]);
        self.borrow().agent_log.get_events("start").pop().unwrap()
    }

    /// Starts the session "Jev" on topic 42, and returns its `start` event.
    fn start_operator_session(&self) -> Json {
        self.start_topic_session("Jev", "42")
    }

    /// Starts the session for thread "t" of a new `trusted` peer. Returns the peer and the tmux name.
    fn start_peer_session(&self) -> (Peer, String) {
        let peer = self.borrow().create_granted_peer("trusted");
        let prompt = self.deliver_message(&peer, "t", &format!("I am {}", peer.fingerprint));
        (peer, prompt["session"].expect_str().into())
    }

    /// Sends a sealed message from `peer`, and returns its ID.
    fn send_message(&self, peer: &Peer, thread: &str, text: &str) -> String {
        let message = TestMessage::new(text).with_thread(thread);
        self.borrow().relay().send_envelope(peer.encode_sealed(&message));
        message.id
    }

    /// Sends a message, waits until its state is `delivered`, and returns the agent's `submit` event.
    #[track_caller]
    fn deliver_message(&self, peer: &Peer, thread: &str, text: &str) -> Json {
        self.wait_for_message_state(&self.send_message(peer, thread, text), "delivered");
        self.borrow().agent_log.wait_for_prompt(text)
    }

    #[track_caller]
    fn wait_for_message_state(&self, message_id: &str, state: &str) -> Json {
        wait_for_value(&format!("message state {state}"), || {
            find_inbox_entry(self.borrow(), message_id).filter(|entry| entry["state"] == state)
        })
    }

    /// Waits until the inbox entry has `reason` and a `detail` that contains `cause`, and asserts that it
    /// stays `waiting`.
    #[track_caller]
    fn wait_for_deferral(&self, message_id: &str, reason: &str, cause: &str) -> Json {
        wait_for_value(&format!("a deferral with reason {reason} and cause {cause:?}"), || {
            let entry = find_inbox_entry(self.borrow(), message_id)?;
            assert_eq!(entry["state"], "waiting");
            (entry["defer_reason"] == reason && entry["detail"].expect_str().contains(cause)).then_some(entry)
        })
    }

    #[track_caller]
    fn get_session(&self, tmux_name: &str) -> Json {
        let sessions = self.run_json_list(&["session", "list"]);
        sessions.into_iter().find(|session| session["tmux_session"] == tmux_name).unwrap()
    }

    #[track_caller]
    fn wait_for_session_status(&self, tmux_name: &str, status: &str) -> Json {
        wait_for_value(&format!("{tmux_name} to be {status}"), || {
            Some(self.get_session(tmux_name)).filter(|session| session["status"] == status)
        })
    }

    /// Sends `line` and Enter as keystrokes, like an attached user.
    fn type_line(&self, session: &str, line: &str) {
        let (target, keys) = (format_pane_target(session), format!("{line}\r"));
        self.borrow().run_tmux_expecting_success(&["send-keys", "-t", &target, "-l", &keys]);
    }

    #[track_caller]
    fn wait_for_screen_text(&self, session: &str, text: &str) {
        let target = format_pane_target(session);
        wait_until(&format!("{text:?} on the screen"), || {
            self.borrow().run_tmux_expecting_success(&["capture-pane", "-p", "-t", &target]).contains(text)
        });
    }

    /// Keeps the agent of `session` busy until the test calls `create_file("done")`.
    fn start_busy_turn(&self, session: &str) {
        self.type_line(session, &format!("work until {}", self.borrow().get_path("done").display()));
        self.wait_for_screen_text(session, "WORKING");
    }

    /// Returns a `doorkeep` command with the environment of the agent in `start_event`, and without a home.
    fn create_agent_command(&self, start_event: &Json) -> Command {
        let mut command = self.borrow().create_command("doorkeep");
        command.envs(
            start_event["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.expect_str())),
        );
        command.env("DOORKEEP_HOME", self.borrow().get_path("no-home"));
        command
    }

    /// Runs [`Self::create_agent_command`] with `args` until it exits.
    fn run_as_agent(&self, start_event: &Json, args: &[&str]) -> Output {
        self.create_agent_command(start_event).args(args).output().unwrap()
    }

    /// Sends a POST request to the session service with the operator's token.
    fn post_session_api(&self, path: &str, body: &Json) -> HttpResponse {
        let (route, token) = (format!("POST {path}"), self.get_operator_token());
        self.borrow().send_http_request(ServiceId::SESSION, &route, &token, &body.to_string())
    }

    /// Sends a GET request to the session service with the operator's token.
    fn get_session_api(&self, path: &str) -> HttpResponse {
        let (route, token) = (format!("GET {path}"), self.get_operator_token());
        self.borrow().send_http_request(ServiceId::SESSION, &route, &token, "")
    }

    fn refresh_over_grpc(&self, request: RefreshRequest) -> Result<RefreshResponse, Status> {
        let clients = self.borrow().create_clients(TokenRole::Operator);
        RUNTIME.block_on(async {
            Ok(clients.create_session_client().unwrap().refresh(request).await?.into_inner())
        })
    }

    /// Runs `session refresh` with `args`, and returns the refresh ID without waiting for completion.
    #[track_caller]
    fn schedule_refresh(&self, args: &[&str]) -> String {
        self.run_json(&[&["session", "refresh"], args].concat())["refresh_id"].expect_str().into()
    }

    /// Waits until the refresh has a final state, and returns it.
    #[track_caller]
    fn wait_for_refresh(&self, refresh_id: &str) -> Json {
        let path = format!("/sessions/refreshes/{refresh_id}");
        // Polls, because `?wait=true` would hang the test if the refresh never finished.
        wait_for_value("a refresh to finish", || {
            Some(self.get_session_api(&path).body).filter(|refresh| refresh["state"] != "accepted")
        })
    }
}

impl SessionTestExt for Stack {}

fn find_inbox_entry(stack: &Stack, message_id: &str) -> Option<Json> {
    stack.run_json_list(&["inbox"]).into_iter().find(|entry| entry["message_id"] == message_id)
}
