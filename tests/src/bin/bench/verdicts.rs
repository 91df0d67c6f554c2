//! Verdict throughput of trust, compared with the Open Policy Agent on the same level table. `Recheck` does
//! the same work as OPA. `Judge` also charges budgets on disk, and updates the counters and the pending list.

use std::{fs, net::SocketAddr, process::Command, time::Instant};

use doorkeep_config::token::TokenRole;
use doorkeep_domain::PeerId;
use doorkeep_proto::trust::v1::{AuthorizationRequest, JudgeRequest, Outcome, RecheckRequest, Route};
use doorkeep_rpc::client::TrustClient;
use doorkeep_telemetry::Trace;
use futures_util::future::join_all;
use rand::seq::IndexedRandom;
use serde_json::{Map, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use uuid::Uuid;

use crate::{
    gateway::Gateway,
    process::{Process, find_baseline_command, find_free_address},
    table::{Samples, print_row},
    traffic::{Peers, generate_peers},
};

const ROUNDS: usize = 5;
const IN_FLIGHT: usize = 64;
const BATCH_SIZE: usize = 64;

pub fn run() {
    let peers = generate_peers(10);
    let (gateway, address) = (Gateway::start(&peers), find_free_address());
    let opa = find_baseline_command("BENCH_OPA").map(|command| start_opa(command, &gateway, &peers, address));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let trust = runtime
        .block_on(async { gateway.stack.create_clients(TokenRole::Ingress).create_trust_client().unwrap() });

    let mut trust_samples = [("Judge", 1), ("Judge", BATCH_SIZE), ("Recheck", 1), ("Recheck", BATCH_SIZE)]
        .map(|item| (item, Samples::default()));
    let mut opa_samples = Samples::default();
    for _ in 0..ROUNDS {
        for ((call, batch), rates) in &mut trust_samples {
            let caller = async |requests| query_trust(trust.clone(), call, requests, *batch).await;
            rates.push(runtime.block_on(measure_rate(&peers, (64 * *batch).max(400), caller)));
        }
        if opa.is_some() {
            opa_samples
                .push(runtime.block_on(measure_rate(&peers, 400, async |requests| {
                    query_opa(address, requests).await
                })));
        }
    }
    for ((call, batch), rates) in &trust_samples {
        let notes = opa.as_ref().map(|_| format!("{:.1}x OPA", rates.median() / opa_samples.median()));
        print_row(
            &format!("Verdicts by `{call}`, {batch} in each call"),
            rates,
            "/s",
            &notes.unwrap_or_default(),
        );
    }
    if opa.is_some() {
        print_row("Verdicts by OPA", &opa_samples, "/s", "");
    }
}

/// Every second request is from an unknown peer. `caller` returns the number of allowed requests.
async fn measure_rate(
    peers: &Peers,
    requests_per_caller: usize,
    caller: impl AsyncFn(Vec<AuthorizationRequest>) -> usize,
) -> f64 {
    let build_request = |index: usize| {
        let peer = peers.choose(&mut rand::rng()).filter(|_| index.is_multiple_of(2));
        AuthorizationRequest {
            sender: peer.map_or(PeerId(rand::random()), |peer| peer.fingerprint()).to_string(),
            message_id: Uuid::new_v4().to_string(),
            operation: "message".into(),
            route: Route::Plaintext.into(),
            traceparent: Trace::generate().to_string(),
            ..AuthorizationRequest::default()
        }
    };
    let request_lists =
        Vec::from_iter((0..IN_FLIGHT).map(|_| Vec::from_iter((0..requests_per_caller).map(build_request))));
    let (started, total) = (Instant::now(), IN_FLIGHT * requests_per_caller);
    let allowed: usize =
        join_all(request_lists.into_iter().map(|requests| caller(requests))).await.into_iter().sum();
    assert_eq!(allowed, total / 2);
    total as f64 / started.elapsed().as_secs_f64()
}

async fn query_trust(
    mut trust: TrustClient,
    call: &str,
    requests: Vec<AuthorizationRequest>,
    batch: usize,
) -> usize {
    let (mut requests, mut allowed) = (requests.into_iter(), 0);
    while requests.len() > 0 {
        let requests = requests.by_ref().take(batch).collect();
        let verdicts = match call {
            "Judge" => trust.judge(JudgeRequest { asks: requests }).await.unwrap().into_inner().verdicts,
            _ => trust.recheck(RecheckRequest { asks: requests }).await.unwrap().into_inner().verdicts,
        };
        allowed += verdicts.iter().filter(|item| item.outcome() == Outcome::Admit).count();
    }
    allowed
}

fn start_opa(mut opa: Command, gateway: &Gateway, peers: &Peers, address: SocketAddr) -> Process {
    let (mut operations, mut levels) = (Map::new(), Map::new());
    for (level, adds) in [
        ("untrusted", ["ping", "health"]),
        ("verified", ["message", "query"]),
        ("trusted", ["task-request", "data-share"]),
        ("autonomous", ["spawn", "delegate"]),
    ] {
        operations.extend(adds.map(|name| (name.into(), true.into())));
        levels.insert(level.into(), operations.clone().into());
    }
    let profiles =
        Map::from_iter(peers.iter().map(|item| (item.fingerprint().to_string(), "verified".into())));
    let files = [gateway.stack.get_path("levels.rego"), gateway.stack.get_path("data.json")];
    fs::write(&files[0], include_str!("levels.rego")).unwrap();
    fs::write(&files[1], json!({"levels": levels, "profiles": profiles}).to_string()).unwrap();
    opa.args([
        "run",
        "--server",
        "--skip-version-check",
        "--optimize-store-for-read-speed",
        "--log-level=error",
    ]);
    Process::start_listening(opa.arg(format!("--addr={address}")).args(files), address)
}

/// Uses raw HTTP on a persistent connection, so that the client takes little CPU time from OPA.
async fn query_opa(address: SocketAddr, requests: Vec<AuthorizationRequest>) -> usize {
    let (mut stream, mut allowed) = (TcpStream::connect(address).await.unwrap(), 0);
    stream.set_nodelay(true).unwrap();
    for AuthorizationRequest { sender, operation, .. } in requests {
        let body = format!(r#"{{"input":{{"sender":"{sender}","operation":"{operation}"}}}}"#);
        let head =
            format!("POST /v1/data/gate/allow HTTP/1.1\r\nHost: opa\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
        let mut response = Vec::with_capacity(512);
        while !response.ends_with(b"}\n") {
            assert!(stream.read_buf(&mut response).await.unwrap() > 0);
        }
        allowed += usize::from(response.ends_with(b"true}\n"));
    }
    allowed
}
