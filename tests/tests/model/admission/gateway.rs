//! The system under test: three services as separate processes, and their observable state.

use std::array;

use doorkeep_config::token::TokenRole;
use doorkeep_proto::{ingress::v1 as ingress, session::v1 as session, trust::v1 as trust};
use doorkeep_rpc::client::ClientFactory;
use doorkeep_tests::{Json, Peer, RUNTIME, Stack, TestMessage};
use futures_util::TryStreamExt;
use tonic::{Response, Status, Streaming};

use super::reference::{
    Counters, Entry, LEVELS, MESSAGES_PER_HOUR, Message, PEER_COUNT, PROBES_PER_HOUR, Profile, Snapshot,
};

pub struct Gateway {
    pub stack: Stack,
    pub peers: [Peer; PEER_COUNT],
    probe_peer: Peer,
    /// Queries use gRPC, which is much faster than spawning a command for each.
    clients: ClientFactory,
}

impl Gateway {
    pub fn start() -> Self {
        let format_level = |level: usize| {
            let (name, messages, probes) = (LEVELS[level], MESSAGES_PER_HOUR[level], PROBES_PER_HOUR[level]);
            format!(
                "trust.levels.{name} = {{ messages_per_hour = {messages}, probes_per_hour = {probes} }}\n"
            )
        };
        let mut stack = Stack::new(&(0..LEVELS.len()).map(format_level).collect::<String>());
        stack.start_separately();
        let (peers, probe_peer) =
            (array::from_fn(|_| stack.create_unknown_peer()), stack.create_granted_peer("autonomous"));
        Self { clients: stack.create_clients(TokenRole::Operator), stack, peers, probe_peer }
    }

    pub fn send_message(&self, id: usize, message: Message) {
        // A message of type `message` is not acknowledged, so this sends `chat`.
        let kind = if message.operation == "message" { "chat" } else { message.operation };
        let test_message =
            TestMessage { id: id.to_string(), ..TestMessage::with_type(kind, &format_text(id)) };
        let peer = &self.peers[message.peer];
        self.stack.relay().send_envelope(if message.is_sealed {
            peer.encode_sealed(&test_message)
        } else {
            peer.encode_plaintext(&test_message)
        });
    }

    /// Returns once every earlier envelope has been evaluated and acknowledged. Adds one allowed probe.
    pub fn flush_inbound(&self) {
        let ack_count = self.stack.relay().get_messages_for(&self.probe_peer).len();
        self.stack
            .relay()
            .send_envelope(self.probe_peer.encode_plaintext(&TestMessage::with_type("ping", "")));
        self.stack.relay().wait_for_messages(&self.probe_peer, ack_count + 1);
    }

    pub fn get_inbox_counts(&self) -> ingress::InboxCounts {
        let request = ingress::GetStatusRequest {};
        call_unary(async { self.clients.create_ingress_client().unwrap().get_status(request).await })
            .inbox
            .unwrap()
    }

    pub fn get_counters(&self) -> Counters {
        let trust::Counters { allowed, would_refuse, refused, .. } =
            self.get_trust_status().counters.unwrap();
        Counters { allowed, would_refuse, refused }
    }

    pub fn get_snapshot(&self) -> Snapshot {
        let profiles = call_streaming(async {
            self.clients
                .create_trust_client()
                .unwrap()
                .list_profiles(trust::ListProfilesRequest::default())
                .await
        });
        let find_profile = |peer: &Peer| {
            let found = profiles
                .iter()
                .flat_map(|item| &item.profile)
                .find(|item| item.fingerprint == peer.fingerprint)?;
            let held_level = found.held_level().into();
            Some(Profile { held_level, is_first_contact: found.first_contact, messages: found.messages })
        };
        let inbox = call_streaming(async {
            self.clients
                .create_ingress_client()
                .unwrap()
                .list_inbox(ingress::ListInboxRequest::default())
                .await
        });
        let convert_entry = |item: ingress::InboxMessage| Entry {
            id: item.message_id.parse().unwrap(),
            level: item.level().into(),
            state: item.state().into(),
        };
        Snapshot {
            mode: self.get_trust_status().mode().into(),
            profiles: self.peers.each_ref().map(find_profile),
            acks: self.peers.each_ref().map(|peer| self.stack.relay().get_messages_for(peer).len()),
            inbox: inbox.into_iter().flat_map(|item| item.message).map(convert_entry).collect(),
        }
    }

    pub fn list_peers_with_session(&self) -> Vec<usize> {
        let request = session::ListThreadsRequest {};
        let threads =
            call_unary(async { self.clients.create_session_client().unwrap().list_threads(request).await })
                .threads;
        (0..PEER_COUNT)
            .filter(|&peer| threads.iter().any(|item| item.peer == self.peers[peer].fingerprint))
            .collect()
    }

    /// Returns the session name and message ID of each submitted prompt, in order.
    pub fn list_prompts(&self) -> Vec<(String, usize)> {
        let parse_prompt = |event: Json| {
            let id = event["text"].as_str()?.lines().nth(1)?.strip_prefix("number ")?.parse().ok()?;
            Some((event["session"].to_string(), id))
        };
        self.stack
            .agent_log
            .get_events("submit")
            .into_iter()
            .map(|event| parse_prompt(event).unwrap())
            .collect()
    }

    fn get_trust_status(&self) -> trust::GetStatusResponse {
        call_unary(async {
            self.clients.create_trust_client().unwrap().get_status(trust::GetStatusRequest {}).await
        })
    }
}

fn format_text(id: usize) -> String {
    format!("number {id}")
}

fn call_unary<T>(rpc: impl Future<Output = Result<Response<T>, Status>>) -> T {
    RUNTIME.block_on(rpc).unwrap().into_inner()
}

fn call_streaming<T>(rpc: impl Future<Output = Result<Response<Streaming<T>>, Status>>) -> Vec<T> {
    RUNTIME.block_on(call_unary(rpc).try_collect()).unwrap()
}
