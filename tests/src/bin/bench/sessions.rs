//! Latency of starting, refreshing and delivering to sessions of the fake agent, with 100 sessions running.

use std::{io::Read, thread::sleep, time::Duration};

use doorkeep_proto::session::v1::{
    GetRefreshRequest, RefreshRequest, RefreshState, StartSessionRequest, start_session_request::Binding,
};
use doorkeep_rpc::client::SessionClient;
use doorkeep_tests::{Cli, RUNTIME, find_binary, wait_for_value, wait_until};
use pty_process::blocking as pty;

use crate::{
    gateway::{Gateway, Options},
    table::{Samples, format_rounded, measure_millis, print_row, to_millis},
    traffic::{Peers, Traffic, generate_peers},
};

const SESSION_COUNT: usize = 100;
const SANDBOXES: [&str; 2] = ["bubblewrap", "landlock"];
const ROUNDS: usize = 21;
const IDLE_SECONDS: u32 = 3;
/// A program counts as busy for 50 ms after a prompt. A shorter interval would add that delay to the next
/// sample.
const PROMPT_INTERVAL: Duration = Duration::from_millis(100);

pub fn run() {
    let peer = generate_peers(1);
    let format_profile = |item| {
        format!(
            "{item} = {{ command = [FAKE_AGENT], ready = 'READY', write = ['../agent.jsonl'], sandbox = '{item}' }}\n"
        )
    };
    let settings = &format!("[session.profiles]\n{}", SANDBOXES.map(format_profile).concat());
    let gateway = Gateway::start_with(&peer, Options { settings, ..Options::default() });
    let (stack, mut client) =
        (&gateway.stack, RUNTIME.block_on(async { gateway.operator.create_session_client().unwrap() }));
    stack.run_expecting_success(&["resume"]);

    let agent_startup = Samples::from_iter((0..ROUNDS).map(|_| measure_agent_startup())).median();
    let startup_note = format!("less the program's own {} ms", format_rounded(agent_startup));
    let mut names = Vec::new();
    let starts = (0..SESSION_COUNT).map(|number| {
        measure_millis(|| names.push(start_session(&gateway, number, "fake_agent"))) - agent_startup
    });
    print_row("New session", &starts.collect(), " ms", &startup_note);
    let refreshes = names[..ROUNDS]
        .iter()
        .map(|name| measure_millis(|| refresh_session(&mut client, name)) - agent_startup);
    print_row("Refresh", &refreshes.collect(), " ms", &startup_note);

    assert_eq!(stack.run_json_list(&["session", "list"]).len(), SESSION_COUNT);
    let lists =
        (0..ROUNDS).map(|_| measure_millis(|| drop(stack.run_expecting_success(&["session", "list"]))));
    print_row("`session list`, 100 sessions", &lists.collect(), " ms", "the whole command");
    let measure_check = |name: &String| {
        measure_millis(|| drop(stack.run_expecting_success(&["session", "refresh", name, "--check"])))
    };
    let checks = names[..ROUNDS].iter().map(measure_check);
    print_row("`session refresh --check`, 100 sessions", &checks.collect(), " ms", "the whole command");

    // The first message starts the peer's session.
    measure_delivery(&gateway, &peer);
    let deliveries = (0..ROUNDS).map(|_| measure_delivery(&gateway, &peer));
    print_row("Text into a running session", &deliveries.collect(), " ms", "frame to Enter; no submit pause");
    gateway.check_counts();

    let idle_cpu = (0..IDLE_SECONDS).map(|_| {
        let before = gateway.get_cpu_time();
        sleep(Duration::from_secs(1));
        to_millis(gateway.get_cpu_time() - before)
    });
    print_row("`up`, idle CPU, 100 sessions", &idle_cpu.collect(), " ms/s", "counted in steps of 10 ms");

    let mut numbers = SESSION_COUNT..;
    for sandbox in SANDBOXES {
        let starts = numbers
            .by_ref()
            .take(ROUNDS)
            .map(|item| measure_millis(|| drop(start_session(&gateway, item, sandbox))) - agent_startup);
        print_row(&format!("New session, confined by {sandbox}"), &starts.collect(), " ms", &startup_note);
    }
}

/// Returns the milliseconds until the fake agent first writes to a bare pseudoterminal.
fn measure_agent_startup() -> f64 {
    let ((mut screen, terminal), mut child) = (pty::open().unwrap(), None);
    let command = pty::Command::new(find_binary("fake_agent")).arg("/dev/null");
    let elapsed = measure_millis(|| {
        child = Some(command.spawn(terminal).unwrap());
        screen.read_exact(&mut [0]).unwrap();
    });
    child.map(|mut child| child.kill().and_then(|()| child.wait()));
    elapsed
}

/// Starts a session, and returns its tmux name.
pub fn start_session(gateway: &Gateway, number: usize, profile: &str) -> String {
    let request = StartSessionRequest {
        name: format!("Bench {number}"),
        profile: profile.into(),
        binding: Some(Binding::TelegramTopic((number + 1).to_string())),
        ..StartSessionRequest::default()
    };
    let started = RUNTIME
        .block_on(async { gateway.operator.create_session_client().unwrap().start_session(request).await });
    started.unwrap().into_inner().session.unwrap().tmux_session
}

fn refresh_session(client: &mut SessionClient, name: &str) {
    let request = RefreshRequest { tmux_session: name.into(), ..RefreshRequest::default() };
    let accepted = RUNTIME.block_on(client.refresh(request)).unwrap().into_inner().refresh.unwrap();
    let request = GetRefreshRequest { refresh_id: accepted.refresh_id, wait: true };
    let ended = RUNTIME.block_on(client.get_refresh(request)).unwrap().into_inner().refresh.unwrap();
    assert_eq!(ended.state(), RefreshState::Succeeded, "{}", ended.cause);
}

/// Returns the milliseconds from writing a frame until the fake agent logs the submitted prompt.
fn measure_delivery(gateway: &Gateway, peer: &Peers) -> f64 {
    let (stack, load) = (&gateway.stack, Traffic::Plaintext.build_load(1, peer, gateway.key));
    sleep(PROMPT_INTERVAL);
    let previous_count = stack.agent_log.get_events("submit").len();
    let sent_at = jiff::Timestamp::now().as_microsecond();
    gateway.send_load(&load);
    let submit =
        wait_for_value("the prompt", || stack.agent_log.get_events("submit").into_iter().nth(previous_count));
    wait_until("the delivery to be recorded", || stack.run_json(&["status"])["inbox"]["waiting"] == 0);
    (submit["at_micros"].as_i64().unwrap() - sent_at) as f64 / 1000.0
}
