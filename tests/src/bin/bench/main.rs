//! The benchmark: `cargo build --release --workspace && target/release/bench [SCENARIO...]`.
//! docs/performance.md says what each figure means.

mod collector;
mod commands;
mod gateway;
mod grants;
mod idle;
mod latency;
mod mcp;
mod process;
mod rates;
mod relay;
mod resource_usage;
mod routing;
mod sessions;
mod table;
mod traffic;
mod verdicts;

use std::process::ExitCode;

use traffic::Traffic;

const SCENARIOS: [(&str, fn()); 11] = [
    ("sealed", || rates::run(Traffic::Sealed)),
    ("plaintext", || rates::run(Traffic::Plaintext)),
    ("refused", || rates::run(Traffic::UnknownPeers)),
    ("routing", routing::run),
    ("verdicts", verdicts::run),
    ("latency", latency::run),
    ("flood", latency::run_with_flood),
    ("idle", idle::run),
    ("sessions", sessions::run),
    ("grants", grants::run),
    ("wide", commands::run),
];

fn main() -> ExitCode {
    let (names, selected) = (SCENARIOS.map(|(name, _)| name), std::env::args().skip(1).collect::<Vec<_>>());
    if selected.iter().any(|name| !names.contains(&name.as_str())) {
        eprintln!("Usage: bench [SCENARIO...]\nScenarios: {}. The default is all.", names.join(", "));
        return ExitCode::from(2);
    }
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, so its results are not representative. Build with --release.");
    }
    table::print_header();
    for (name, run) in SCENARIOS {
        if selected.is_empty() || selected.iter().any(|selected| selected == name) {
            run();
        }
    }
    ExitCode::SUCCESS
}
