//! Replays the transcripts recorded from instar's relay. Ids, times and the wording of errors may differ.

use std::{collections::HashMap, env, fs, path::Path, thread};

use doorkeep_threadline::BASE64;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{Message, protocol::CloseFrame};

use crate::{
    client::{Client, Key, get_reason_prefix, get_string},
    process::Relay,
};

/// Shorter than in the recording, which takes five seconds to time out.
const HEARTBEAT_MS: u64 = 400;

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn recorded_transcripts_replay() {
    let directory =
        env::var("DOORKEEP_VECTORS").expect("DOORKEEP_VECTORS must name the directory of the vectors");
    let read_list = |file: &str, list: &str| {
        let mut json: Value =
            serde_json::from_slice(&fs::read(Path::new(&directory).join(file)).unwrap()).unwrap();
        serde_json::from_value::<Vec<Value>>(json[list].take()).unwrap()
    };
    let keys: Vec<Key> = read_list("identities.json", "identities").iter().map(parse_key).collect();
    let transcripts = read_list("relay-transcripts.json", "transcripts");
    assert!(!transcripts.is_empty());
    thread::scope(|scope| {
        for transcript in &transcripts {
            let builder = thread::Builder::new().name(get_string(&transcript["name"]));
            builder.spawn_scoped(scope, || replay_transcript(transcript, &keys)).unwrap();
        }
    });
}

/// Rewrites a recording where Doorkeep intentionally differs from instar.
fn apply_intended_differences(name: &str, events: &mut Vec<Value>) {
    let build_recv_event = |conn: &str, frame: Value| json!({"conn": conn, "dir": "recv", "frame": frame});
    let build_ack = |id: &str, status: &str| json!({"type": "ack", "messageId": id, "status": status});
    let last_sent = events.iter().rfind(|event| event["dir"] == "send").map(|event| event["frame"].clone());
    let mut replace_end = |count: usize, end: Vec<Value>| {
        events.truncate(events.len() - count);
        events.extend(end);
    };
    let invalid_frame = json!({"type": "error", "code": "invalid_frame"});
    match name {
        // instar cancels the timeout at a failed login, so an unauthenticated client can stay connected.
        "auth_fail_then_retry_and_no_timeout" => {
            let closed = json!({"conn": "alice", "event": "closed", "code": 4008});
            replace_end(
                0,
                vec![
                    build_recv_event("alice", json!({"type": "auth_error", "code": "auth_timeout"})),
                    closed,
                ],
            );
        }
        // In instar, one agent can make another's message ids count as duplicates.
        "duplicate_id" => {
            replace_end(
                1,
                vec![
                    build_recv_event("alice", last_sent.unwrap()),
                    build_recv_event("bob", build_ack("d1", "delivered")),
                ],
            );
        }
        // Doorkeep has no limit for new agents: a gateway's acks alone would exceed it.
        "new_agent_limit" => {
            replace_end(
                1,
                vec![
                    build_recv_event("bob", last_sent.unwrap()),
                    build_recv_event("alice", build_ack("n11", "delivered")),
                ],
            );
        }
        // These frames crash instar.
        "message_without_envelope" => replace_end(1, vec![build_recv_event("alice", invalid_frame)]),
        "json_null_before_auth" => replace_end(1, vec![build_recv_event("c1", invalid_frame)]),
        // instar does not record the id of a queued message, and delivers this one three times.
        "duplicate_id_while_offline" => {
            let mut duplicate = build_recv_event("alice", build_ack("d2", "rejected"));
            duplicate["frame"]["reason"] = "Duplicate message ID".into();
            replace_end(2, vec![duplicate.clone()]);
            let second_queued =
                events.iter().rposition(|event| event["frame"]["status"] == "queued").unwrap();
            events[second_queued] = duplicate;
            let second_delivered =
                events.iter().rposition(|event| event["frame"]["status"] == "delivered").unwrap();
            events.drain(second_delivered - 1..=second_delivered);
        }
        // instar announces a private agent, carol, and does not announce that bob closed his socket.
        "subscribe_presence" => {
            let is_presence = |event: &Value| event["frame"]["type"] == "presence_change";
            let bob = events.iter().find(|event| is_presence(event)).unwrap()["frame"]["agentId"].clone();
            events.retain(|event| !is_presence(event) || event["frame"]["agentId"] == bob);
            let closed = events.iter().position(|event| event["event"] == "closed").unwrap();
            let offline = json!({"type": "presence_change", "agentId": bob, "status": "offline"});
            events.insert(closed + 1, build_recv_event("alice", offline));
        }
        // The port serves more than WebSockets, so an unknown path is 404 and not 400.
        "wrong_path" => replace_end(3, vec![json!({"conn": "alice", "event": "refused", "path": "/"})]),
        _ => {}
    }
}

fn replay_transcript(transcript: &Value, keys: &[Key]) {
    let mut events = transcript["events"].as_array().unwrap().clone();
    apply_intended_differences(&get_string(&transcript["name"]), &mut events);
    let relay = Relay::start(&format_limits(&transcript["relay_config"]));
    let mut connections = HashMap::<String, Connection>::new();
    for event in &events {
        let name = event["conn"].as_str().unwrap_or_default().to_owned();
        let connect = || Client::connect(relay.address, &get_string(&event["path"]));
        match event.get("event").unwrap_or(&event["dir"]).as_str().unwrap() {
            "connect" => {
                drop(connections.insert(name, Connection { client: connect().unwrap(), nonces: None }))
            }
            "refused" => assert_eq!(connect().err(), Some(404)),
            "send" => connections.get_mut(&name).unwrap().send_event(event, keys),
            "recv" => connections.get_mut(&name).unwrap().expect_recorded_frame(&event["frame"]),
            "client_close" => connections.get_mut(&name).unwrap().send_close(),
            "closed" => {
                assert_eq!(
                    connections.remove(&name).unwrap().client.expect_frame("closed")["code"],
                    event["code"]
                )
            }
            "relay_stop" => relay.send_sigterm(),
            other => panic!("unknown event {other}"),
        }
    }
    for Connection { client, .. } in connections.values_mut() {
        client.send_frame("an invalid frame, whose error must be the next frame received");
        assert_eq!(client.expect_frame("error")["code"], "invalid_frame");
    }
}

struct Connection {
    client: Client,
    /// The recorded challenge, and the live one.
    nonces: Option<(String, String)>,
}

impl Connection {
    fn send_event(&mut self, event: &Value, keys: &[Key]) {
        let Some(frame) = event.get("frame") else {
            return self.client.send_frame(&get_string(&event["text"]));
        };
        let mut frame = expand_payload(frame);
        if let (Some(signature), Some((recorded, live))) = (frame.get_mut("signature"), &self.nonces) {
            // Signs the live challenge with the key and encoding, valid or not, that signed the recorded one.
            let list_encodings =
                |nonce: &str| [nonce.as_bytes().to_vec(), BASE64.decode_to_vec(nonce).unwrap()];
            for (recorded, live) in list_encodings(recorded).iter().zip(list_encodings(live)) {
                if let Some(key) = keys.iter().find(|key| *signature == key.sign_base64(recorded)) {
                    *signature = key.sign_base64(&live).into();
                }
            }
        }
        let json = frame.to_string();
        let message = if event["binary"] == true { Message::binary(json) } else { Message::text(json) };
        self.client.0.send(message).unwrap();
        if frame["type"] == "subscribe" {
            self.client.assert_no_pending_frames();
        }
    }

    fn expect_recorded_frame(&mut self, recorded: &Value) {
        let received = self.client.read_frame();
        if received["type"] == "challenge" {
            self.nonces = Some((get_string(&recorded["nonce"]), get_string(&received["nonce"])));
        }
        let mut expected = expand_payload(recorded);
        if let Some(fields) = expected.as_object_mut() {
            // Doorkeep does not send instar's `registry_*` fields.
            fields.retain(|name, _| !name.starts_with("registry_"));
            fields.entry("heartbeatInterval").and_modify(|value| *value = shorten_heartbeat(value).into());
        }
        assert_eq!(normalize_frame(received), normalize_frame(expected));
    }

    fn send_close(&mut self) {
        let frame = CloseFrame { code: 1000.into(), reason: "".into() };
        self.client.0.close(Some(frame)).unwrap();
    }
}

fn expand_payload(frame: &Value) -> Value {
    let mut frame = frame.clone();
    if let Some(payload) = frame.pointer_mut("/envelope/payload").filter(|payload| payload.is_object()) {
        *payload = get_string(&payload["$repeat"]).repeat(payload["count"].as_u64().unwrap() as usize).into();
    }
    frame
}

fn normalize_frame(mut frame: Value) -> Value {
    let is_ack = frame["type"] == "ack";
    frame.as_object_mut().unwrap().remove("message");
    for (name, value) in frame.as_object_mut().unwrap() {
        match name.as_str() {
            "reason" if is_ack => *value = get_reason_prefix(value).into(),
            "nonce" | "sessionId" | "reason" => *value = value.is_string().into(),
            "timestamp" | "connectedSince" | "lastSeen" => *value = get_string(value).len().into(),
            "agents" => *value = value.as_array().unwrap().iter().cloned().map(normalize_frame).collect(),
            _ => {}
        }
    }
    frame
}

fn shorten_heartbeat(heartbeat_ms: &Value) -> u64 {
    heartbeat_ms.as_u64().filter(|&ms| ms != 1000).unwrap_or(HEARTBEAT_MS)
}

fn format_limits(config: &Value) -> String {
    let get_setting = |pointer| config.pointer(pointer);
    let lines = [
        get_setting("/authTimeoutMs").map(|ms| format!("login_timeout = '{ms}ms'\n")),
        get_setting("/heartbeatIntervalMs").map(|ms| format!("heartbeat = '{}ms'\n", shorten_heartbeat(ms))),
        get_setting("/maxAgents").map(|count| format!("agents = {count}\n")),
        get_setting("/rateLimitConfig/authAttemptsPerMinute")
            .map(|count| format!("logins_per_minute = {count}\n")),
    ];
    lines.into_iter().flatten().collect()
}

fn parse_key(identity: &Value) -> Key {
    Key::from_seed(const_hex::decode_to_array(get_string(&identity["ed25519_seed_hex"])).unwrap())
}
