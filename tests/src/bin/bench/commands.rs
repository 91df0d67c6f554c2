//! Latency of commands, HTTP routes and MCP tools, on an empty home and a full one. Each command makes a few
//! RPCs at most.

use std::process::Command;

use doorkeep_tests::{Cli, ServiceId, wait_for_value};
use serde_json::json;

use crate::{
    gateway::Gateway,
    mcp::McpClient,
    sessions,
    table::{Samples, format_rounded, measure_millis, print_row},
    traffic::{Peers, Traffic, generate_peers},
};

const ROUNDS: usize = 5;

/// Each entry is also a row label. The placeholders: `PEER` is a granted peer, `OTHER` is new in each round,
/// `MESSAGE` is the first stored message.
const COMMANDS: [&str; 30] = [
    "id",
    "token operator",
    "status",
    "health trust",
    "doctor",
    "mode enforce",
    "trust grant OTHER --level verified",
    "trust set OTHER --note bench",
    "trust revoke OTHER",
    "trust block OTHER",
    "trust check PEER",
    "trust list --limit 100",
    "trust pending --limit 100",
    "trust audit --limit 100",
    "trust audit PEER",
    "trust rollout",
    "invite create --level verified",
    "invite list",
    "pair words PEER",
    "why MESSAGE",
    "inbox --limit 100",
    "outbox --limit 100",
    "session list",
    "session start OTHER --profile fake_agent",
    "session stop OTHER --forget",
    "session refresh echo-bench-0 --check",
    "trust list",
    "trust export",
    "trust pending",
    "trust audit",
];
const SESSION_COMMANDS: [&str; 2] = ["hook done", "read --all"];
const ROUTES: [(ServiceId, &str); 2] =
    [(ServiceId::TRUST, "GET /health"), (ServiceId::SESSION, "GET /sessions")];

pub fn run() {
    let peers = generate_peers(100_000);
    let [empty, full] = [(1, 1, 0), (peers.len(), 100, 1_000_000)]
        .map(|(profiles, sessions, messages)| measure_commands(&peers[..profiles], sessions, messages));
    for ((name, empty), (_, full)) in empty.iter().zip(&full) {
        print_row(name, full, " ms", &format!("{} ms on an empty home", format_rounded(empty.median())));
    }
}

fn measure_commands(peers: &Peers, sessions: usize, messages: usize) -> Vec<(String, Samples)> {
    let mut gateway = Gateway::start(peers);
    let (stack, peer) = (&gateway.stack, peers[0].fingerprint().to_string());
    stack.run_expecting_success(&["resume"]);
    gateway.send_load(&Traffic::Plaintext.build_load(1, &peers[..1], gateway.key));
    let agent = wait_for_value("the peer's session", || {
        stack.agent_log.get_events("submit").pop().and(stack.agent_log.get_events("start").pop())
    });
    let message = stack.run_json_list(&["inbox"])[0]["message_id"].as_str().unwrap().to_owned();
    stack.run_expecting_success(&["pause"]);
    (0..sessions).for_each(|number| drop(sessions::start_session(&gateway, number, "fake_agent")));
    gateway.fill_inbox(messages, &peers[..peers.len().min(100)]);
    gateway.send_load(&Traffic::UnknownPeers.build_load(peers.len(), peers, gateway.key));

    let create_session_command = || {
        let (mut command, env) = (stack.create_command("doorkeep"), agent["env"].as_object().unwrap());
        command.envs(env.iter().map(|(name, value)| (name, value.as_str().unwrap())));
        command
    };
    let (mut session_mcp, mut operator_mcp) =
        (McpClient::start(create_session_command()), McpClient::start(stack.create_command("doorkeep")));
    let (token, mut rows) = (stack.get_operator_token(), Vec::<(String, Samples)>::new());
    let mut record_sample = |name: String, elapsed| match rows.iter_mut().find(|(known, _)| *known == name) {
        Some((_, samples)) => samples.push(elapsed),
        None => rows.push((name, Samples::from_iter([elapsed]))),
    };
    for other in generate_peers(ROUNDS) {
        let measure_command = |mut command: Command, line: &str| {
            let expanded = line.replace("PEER", &peer).replace("MESSAGE", &message);
            command.args(expanded.replace("OTHER", &other.fingerprint().to_string()).split(' '));
            measure_millis(|| assert!(command.output().unwrap().status.success(), "{line}"))
        };
        COMMANDS.into_iter().for_each(|line| {
            record_sample(format!("`{line}`"), measure_command(stack.create_command("doorkeep"), line))
        });
        SESSION_COMMANDS.into_iter().for_each(|line| {
            record_sample(format!("`{line}`"), measure_command(create_session_command(), line))
        });
        for (service, route) in ROUTES {
            record_sample(
                format!("`{route}`"),
                measure_millis(|| {
                    assert_eq!(stack.send_http_request(service, route, &token, "").status, 200)
                }),
            );
        }
        for tool in ["read", "history"] {
            record_sample(format!("MCP `{tool}`"), measure_millis(|| session_mcp.call_tool(tool, json!({}))));
        }
        for tool in ["inbox", "peers"] {
            record_sample(
                format!("MCP `{tool}`"),
                measure_millis(|| operator_mcp.call_tool(tool, json!({}))),
            );
        }
    }
    // Outbound commands come last, because the mock relay counts each envelope as an ack.
    gateway.ignore_envelopes();
    for (size, text) in
        [("50 bytes", "x".repeat(50)), ("64 KiB", "x".repeat(65_000))].iter().cycle().take(2 * ROUNDS)
    {
        record_sample(
            format!("`send`, {size}"),
            measure_millis(|| drop(stack.run_expecting_success(&["send", &peer, text]))),
        );
        record_sample(
            format!("MCP `reply`, {size}"),
            measure_millis(|| session_mcp.call_tool("reply", json!({"text": text}))),
        );
        let arguments = json!({"to": peer, "text": text, "wait_seconds": 0});
        record_sample(
            format!("MCP `send`, {size}"),
            measure_millis(|| operator_mcp.call_tool("send", arguments)),
        );
    }
    // After `resume`, other peers' sessions evict the session used above.
    for command in ["resume", "pause"].into_iter().cycle().take(2 * ROUNDS) {
        record_sample(
            format!("`{command}`"),
            measure_millis(|| drop(stack.run_expecting_success(&[command]))),
        );
    }
    for _ in 0..ROUNDS {
        gateway.stack.stop_service(ServiceId::INGRESS);
        record_sample(
            "`up` again, until it listens".into(),
            measure_millis(|| gateway.stack.start_all_without_relay()),
        );
    }
    rows
}
