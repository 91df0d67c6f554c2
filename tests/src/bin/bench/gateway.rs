//! Doorkeep connected to the benchmark's relay, with its limits raised.

use std::{cell::Cell, time::Duration};

use doorkeep_config::token::TokenRole;
use doorkeep_proto::trust::v1::{GrantRequest, Level};
use doorkeep_rpc::client::ClientFactory;
use doorkeep_tests::{Cli, RUNTIME, ServiceId, Stack};
use doorkeep_threadline::PublicKey;
use rustix::process::Pid;

use crate::{
    collector::Collector,
    relay::{Listener, RelayConnection},
    resource_usage,
    traffic::{Load, Peers, Traffic},
};

const RAISED_LIMITS: &str = "
[trust.levels.verified]
messages_per_hour = 1_000_000_000
messages_per_day = 1_000_000_000

[session]
turns_per_thread_per_hour = 1_000_000
turns_per_hour = 1_000_000
";

const SERVICES: [ServiceId; 3] = [ServiceId::SESSION, ServiceId::TRUST, ServiceId::INGRESS];
/// The number of messages per batch in `Gateway::fill_inbox`.
const FILL_BATCH_SIZE: usize = 50_000;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub collector: Option<&'a Collector>,
    /// Runs each service as a separate process.
    pub is_multi_process: bool,
    pub settings: &'a str,
}

pub struct Gateway {
    pub stack: Stack,
    pub key: PublicKey,
    pub operator: ClientFactory,
    connection: RelayConnection,
    admitted: Cell<usize>,
    refused: Cell<usize>,
}

impl Gateway {
    /// Delivery starts paused.
    pub fn start(granted: &Peers) -> Self {
        Self::start_with(granted, Options::default())
    }

    pub fn start_with(granted: &Peers, Options { collector, is_multi_process, settings }: Options) -> Self {
        let relay = Listener::start();
        let mut stack =
            Stack::with_embedded_relay(&format!("relay.url = '{}'\n{RAISED_LIMITS}{settings}", relay.url));
        // An empty value overrides a collector endpoint inherited from the environment.
        let endpoint = collector.map_or_default(|collector| collector.url.clone());
        stack.env.push(("OTEL_EXPORTER_OTLP_ENDPOINT".into(), endpoint));
        if is_multi_process {
            SERVICES.into_iter().for_each(|service| stack.start_service(service));
            stack.wait_until_connected();
        } else {
            stack.start_all();
        }
        stack.run_expecting_success(&["pause"]);
        let (key, operator) = (stack.load_public_key(), stack.create_clients(TokenRole::Operator));
        grant_peers(&operator, build_grant_request(granted));
        Self {
            stack,
            key,
            operator,
            connection: relay.into_connection(),
            admitted: 0.into(),
            refused: 0.into(),
        }
    }

    /// Sends `load`, and returns the time from the first frame to the last ack.
    pub fn send_load(&self, load: &Load) -> Duration {
        self.add_expected_counts(load);
        self.connection.write_and_wait(&load.frames, load.admitted)
    }

    /// See [`RelayConnection::write_paced`].
    pub fn send_paced(&self, loads: &[Load], interval: Duration) -> Vec<Duration> {
        loads.iter().for_each(|load| self.add_expected_counts(load));
        self.connection.write_paced(&Vec::from_iter(loads.iter().map(|load| &load.frames)), interval)
    }

    pub fn fill_inbox(&self, messages: usize, senders: &Peers) {
        for _ in 0..messages / FILL_BATCH_SIZE {
            self.send_load(&Traffic::Plaintext.build_load(FILL_BATCH_SIZE, senders, self.key));
        }
    }

    /// Allows the gateway to send envelopes other than the expected acks.
    pub fn ignore_envelopes(&self) {
        self.connection.ignore_ack_count();
    }

    fn add_expected_counts(&self, load: &Load) {
        self.admitted.update(|count| count + load.admitted);
        self.refused.update(|count| count + load.refused);
    }

    pub fn get_pids(&self) -> Vec<Pid> {
        let mut pids = SERVICES.map(|service| self.stack.get_pid(service)).to_vec();
        pids.dedup();
        pids
    }

    pub fn get_cpu_time(&self) -> Duration {
        self.get_pids().into_iter().map(resource_usage::get_cpu_time).sum()
    }

    /// Asserts that the verdict counters match the loads sent so far, and that every admitted message is stored.
    pub fn check_counts(&self) {
        let (status, admitted, refused) =
            (self.stack.run_json(&["status"]), self.admitted.get(), self.refused.get());
        assert_eq!(status["counters"]["evaluated"], admitted + refused, "{status}");
        assert_eq!(status["counters"]["allowed"], admitted, "{status}");
        assert_eq!(status["counters"]["refused"], refused, "{status}");
        assert_eq!(status["inbox"]["admitted"], admitted, "{status}");
    }
}

/// Returns a request that pins each peer's key at `verified`.
pub fn build_grant_request(peers: &Peers) -> GrantRequest {
    let peers = peers.iter().map(|peer| peer.public_key().to_string()).collect();
    GrantRequest { peers, level: Level::Verified.into(), ..GrantRequest::default() }
}

fn grant_peers(operator: &ClientFactory, request: GrantRequest) {
    let (operator, peers) = (operator.with_deadline(Duration::from_mins(1)), request.peers.len());
    let granted =
        RUNTIME.block_on(async { operator.create_trust_client().unwrap().grant(request).await }).unwrap();
    assert_eq!(granted.get_ref().newly_pinned, peers as u64);
}
