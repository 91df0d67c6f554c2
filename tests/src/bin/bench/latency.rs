//! The time from a message's frame to its ack.

use std::time::Duration;

use crate::{
    gateway::Gateway,
    table::{Samples, format_rounded, print_row, to_millis},
    traffic::{Traffic, generate_peers},
};

const MESSAGE_COUNT: usize = 2000;

pub fn run() {
    for (name, traffic) in [("sealed", Traffic::Sealed), ("plaintext", Traffic::Plaintext)] {
        let peers = generate_peers(10);
        let gateway = Gateway::start(&peers);
        let loads = Vec::from_iter((0..MESSAGE_COUNT).map(|_| traffic.build_load(1, &peers, gateway.key)));
        let latencies: Samples = loads.iter().map(|load| to_millis(gateway.send_load(load))).collect();
        gateway.check_counts();
        let notes = format!("p99 {} ms", format_rounded(latencies.quantile(0.99)));
        print_row(&format!("Frame to ack, one at a time, {name}"), &latencies, " ms", &notes);
    }
}

/// A granted peer sends 500 messages per second, among 50,000 per second from unknown peers.
pub fn run_with_flood() {
    const UNKNOWN_PEERS_PER_MESSAGE: usize = 100;
    let peers = generate_peers(10);
    let gateway = Gateway::start(&peers);
    let build_slice = |_| Traffic::UnknownPeers.build_load(UNKNOWN_PEERS_PER_MESSAGE, &peers, gateway.key);
    // The first load fills the pending list, whose size is then constant.
    gateway.send_load(&Traffic::UnknownPeers.build_load(50_000, &peers, gateway.key));
    let latencies =
        gateway.send_paced(&Vec::from_iter((0..MESSAGE_COUNT).map(build_slice)), Duration::from_millis(2));
    gateway.check_counts();
    let latencies: Samples = latencies.into_iter().map(to_millis).collect();
    let notes = format!("p99 {} ms; none lost", format_rounded(latencies.quantile(0.99)));
    print_row("Frame to ack, among 50,000 strangers a second", &latencies, " ms", &notes);
}
