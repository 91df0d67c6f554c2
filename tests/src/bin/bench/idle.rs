//! Startup time and idle memory of `doorkeep up` with its embedded relay.

use std::{
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

use doorkeep_config::token::TokenRole;
use doorkeep_tests::{RUNTIME, ServiceId, Stack, wait_until};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    process::Process,
    resource_usage,
    table::{Samples, print_row, to_millis},
};

const ROUNDS: usize = 5;
const IDLE_DELAY: Duration = Duration::from_millis(500);

pub fn run() {
    let (mut starts, mut memory) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        let stack = Stack::with_embedded_relay("");
        let ingress = RUNTIME.block_on(async {
            stack.create_clients(TokenRole::Operator).create_connection(ServiceId::INGRESS)
        });
        let mut health = HealthClient::new(ingress.unwrap());

        let started = Instant::now();
        let mut command = stack.create_command("doorkeep");
        // `Stack::start_all` polls too coarsely for this measurement.
        let up = Process::start(command.arg("up").stderr(Stdio::null()));
        // Ingress starts last, and is serving once it is connected to both the relay and trust.
        wait_until("`up` to be ready", || {
            let response = RUNTIME.block_on(health.check(HealthCheckRequest::default()));
            response.is_ok_and(|response| response.get_ref().status() == ServingStatus::Serving)
        });
        starts.push(to_millis(started.elapsed()));

        sleep(IDLE_DELAY);
        memory.push(resource_usage::get_resident_mib(up.pid()));
    }
    print_row("`up`, time to ready", &starts, " ms", "first start on a new home");
    print_row("`up`, idle memory", &memory, " MiB", "resident, all four services");
}
