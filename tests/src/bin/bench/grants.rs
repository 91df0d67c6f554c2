//! 100,000 grants from a file while a peer keeps sending.

use std::{fs, thread};

use crate::{
    gateway::{Gateway, build_grant_request},
    table::{Samples, measure_millis, print_row, to_millis},
    traffic::{Traffic, generate_peers},
};

const GRANT_COUNT: usize = 100_000;
const GRANT_ROUNDS: usize = 3;

pub fn run() {
    let (sender, keys) =
        (generate_peers(1), build_grant_request(&generate_peers(GRANT_COUNT)).peers.join("\n"));
    let (mut grants, mut max_latencies) = (Samples::default(), Samples::default());
    for _ in 0..GRANT_ROUNDS {
        let gateway = Gateway::start(&sender);
        let (file, mut grant) =
            (gateway.stack.get_path("peers.txt"), gateway.stack.create_command("doorkeep"));
        fs::write(&file, &keys).unwrap();
        grant.args(["trust", "grant", "--level", "verified", "--file"]).arg(file);
        let run_grant =
            move || assert_eq!(grant.output().unwrap().stdout, b"Granted verified to 100000 peers.\n");
        let granting = thread::spawn(move || measure_millis(run_grant));
        let mut latencies = Samples::default();
        while !granting.is_finished() {
            latencies.push(to_millis(gateway.send_load(&Traffic::Plaintext.build_load(
                1,
                &sender,
                gateway.key,
            ))));
        }
        grants.push(granting.join().unwrap());
        max_latencies.push(latencies.quantile(1.0));
    }
    print_row("100,000 grants from a file", &grants, " ms", "the whole command; each pins a key");
    print_row("Longest wait for an ack meanwhile", &max_latencies, " ms", "one message at a time");
}
