//! Throughput as a function of the profile count, sender count, store size and text size.

use std::{fs, time::Duration};

use doorkeep_tests::wait_until;
use doorkeep_threadline::PublicKey;
use rustix::process::Pid;

use crate::{
    collector::Collector,
    gateway::{Gateway, Options, build_grant_request},
    process::{Process, find_baseline_command},
    relay::{Listener, RelayConnection},
    resource_usage,
    table::{Samples, format_rounded, print_row},
    traffic::{Load, Peers, TEXT_BYTES, Traffic, generate_peers},
};

const ROUNDS: usize = 7;

#[derive(Clone, Copy)]
struct Setup {
    name: &'static str,
    profiles: usize,
    senders: usize,
    stored: usize,
    text_bytes: usize,
    is_traced: bool,
    is_multi_process: bool,
}

/// The setup that the others are compared with.
const BASE: Setup = Setup {
    name: "10 profiles",
    profiles: 10,
    senders: 10,
    stored: 0,
    text_bytes: TEXT_BYTES,
    is_traced: false,
    is_multi_process: false,
};

const SETUPS: [Setup; 9] = [
    BASE,
    Setup { name: "separate processes", is_multi_process: true, ..BASE },
    Setup { name: "with a collector", is_traced: true, ..BASE },
    Setup { name: "100,000 profiles", profiles: 100_000, ..BASE },
    Setup { name: "a million stored", stored: 1_000_000, ..BASE },
    Setup { name: "50-byte texts", text_bytes: 50, ..BASE },
    Setup { name: "64 KiB bodies", text_bytes: 65_000, ..BASE },
    Setup { name: "10,000 senders", profiles: 10_000, senders: 10_000, ..BASE },
    Setup { name: "100,000 senders", profiles: 100_000, senders: 100_000, ..BASE },
];

enum Subject {
    Doorkeep(Box<Gateway>),
    Baseline(Process, Box<RelayConnection>),
}

impl Subject {
    fn start_doorkeep(setup: Setup, peers: &Peers, collector: &Collector) -> Self {
        let options = Options {
            collector: setup.is_traced.then_some(collector),
            is_multi_process: setup.is_multi_process,
            settings: "",
        };
        let gateway = Gateway::start_with(&peers[..setup.profiles], options);
        gateway.fill_inbox(setup.stored, &peers[..setup.senders]);
        Self::Doorkeep(gateway.into())
    }

    fn start_baseline(peers: &Peers) -> Option<Self> {
        let (mut command, relay) = (find_baseline_command("BENCH_CLIENT")?, Listener::start());
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, build_grant_request(peers).peers.join("\n")).unwrap();
        let process = Process::start(command.env("RELAY_URL", &relay.url).env("PEERS_FILE", file.path()));
        Some(Self::Baseline(process, relay.into_connection().into()))
    }

    fn get_public_key(&self) -> PublicKey {
        match self {
            Self::Doorkeep(gateway) => gateway.key,
            Self::Baseline(_, connection) => connection.key,
        }
    }

    fn get_pids(&self) -> Vec<Pid> {
        match self {
            Self::Doorkeep(gateway) => gateway.get_pids(),
            Self::Baseline(process, _) => vec![process.pid()],
        }
    }

    fn send_load(&self, load: &Load) -> Duration {
        match self {
            Self::Doorkeep(gateway) => {
                let elapsed = gateway.send_load(load);
                gateway.check_counts();
                elapsed
            }
            Self::Baseline(_, connection) => connection.write_and_wait(&load.frames, load.admitted),
        }
    }
}

pub fn run(traffic: Traffic) {
    let (name, count, setups) = match traffic {
        Traffic::Sealed => ("Sealed admitted", 8_000, &SETUPS[..]),
        Traffic::Plaintext => ("Plaintext admitted", 40_000, &SETUPS[..]),
        // Every unknown sender is distinct, so the setups that vary `senders` do not apply.
        Traffic::UnknownPeers => ("Strangers refused", 100_000, &SETUPS[..7]),
    };
    let peers = generate_peers(setups.iter().map(|setup| setup.profiles).max().unwrap());
    let collector = Collector::start();
    let doorkeep = setups.iter().map(|&setup| (setup, Subject::start_doorkeep(setup, &peers, &collector)));
    let baseline = Subject::start_baseline(&peers[..BASE.profiles])
        .map(|item| (Setup { name: "the other client", ..BASE }, item));
    let mut trials =
        Vec::from_iter(doorkeep.chain(baseline).map(|trial| (trial, Samples::default(), Samples::default())));

    // The setups are interleaved, so that a change in machine load affects all of them. Round 0 is a warm-up.
    for round in 0..=ROUNDS {
        for ((setup, subject), per_second, cpu_micros) in &mut trials {
            let count = count.min(count * TEXT_BYTES / setup.text_bytes);
            let load = traffic.build_load_with_size(
                setup.text_bytes,
                count,
                &peers[..setup.senders],
                subject.get_public_key(),
            );
            let get_cpu_time =
                || subject.get_pids().into_iter().map(resource_usage::get_cpu_time).sum::<Duration>();
            let (cpu_before, elapsed) = (get_cpu_time(), subject.send_load(&load));
            if round > 0 {
                per_second.push(count as f64 / elapsed.as_secs_f64());
                cpu_micros.push((get_cpu_time() - cpu_before).as_micros() as f64 / count as f64);
            }
        }
    }
    wait_until("spans at the collector", || collector.get_span_count() > 0);

    for ((setup, subject), per_second, cpu_micros) in &trials {
        let (ratio, cpu) = (per_second.median() / trials[0].1.median(), format_rounded(cpu_micros.median()));
        let peak_mib: f64 = subject.get_pids().into_iter().map(resource_usage::get_peak_mib).sum();
        let notes = format!("{ratio:.2}x; {cpu} µs of CPU each; peak {peak_mib:.0} MiB");
        print_row(&format!("{name}, {}", setup.name), per_second, "/s", &notes);
    }
}
