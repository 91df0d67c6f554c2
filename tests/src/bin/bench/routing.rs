//! Throughput of a relay between two clients.

use std::time::Instant;

use doorkeep_tests::{Peer, ServiceId, Stack, TestMessage};
use doorkeep_threadline::{
    Identity,
    client::{self, LoginMetadata, Message, Socket},
    frame,
};
use futures_util::{SinkExt, StreamExt};
use tokio::sync::Semaphore;

use crate::{
    process::{Process, find_baseline_command, find_free_address},
    table::{Samples, print_row},
    traffic::TEXT_BYTES,
};

const ROUNDS: usize = 5;
const BURST_SIZE: usize = 100;
const BURST_COUNT: usize = 500;
const BURSTS_IN_FLIGHT: usize = 4;

pub fn run() {
    // The rate limiter stays enabled, with a limit that is never reached.
    let mut stack = Stack::with_embedded_relay("relay.limits.messages_per_minute = 1_000_000_000");
    stack.start_service(ServiceId::RELAY);
    let address = find_free_address();
    let baseline = find_baseline_command("BENCH_RELAY").map(|mut command| {
        Process::start_listening(command.env("PORT", address.port().to_string()), address)
    });
    let mut trials = vec![("Routed by the relay", stack.get_address(ServiceId::RELAY), Samples::default())];
    trials.extend(baseline.as_ref().map(|_| ("Routed by the other relay", address, Samples::default())));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for _ in 0..ROUNDS {
        for (_, address, rates) in &mut trials {
            rates.push(runtime.block_on(measure_throughput(&format!("ws://{address}/v1/connect"))));
        }
    }
    for (name, _, rates) in &trials {
        print_row(name, rates, "/s", &format!("{:.2}x", rates.median() / trials[0].2.median()));
    }
}

async fn measure_throughput(url: &str) -> f64 {
    let reader = Identity::generate();
    let (writer, text) = (Peer::new(reader.public_key()), "x".repeat(TEXT_BYTES));
    let log_in = async |identity| {
        client::log_in(url, identity, LoginMetadata::new_unlisted("bench"), None).await.unwrap()
    };
    let (mut inbound, (mut outbound, mut acks)): (Socket, _) =
        (log_in(&reader).await, log_in(&writer.identity).await.split());
    let build_burst = |_| {
        Vec::from_iter(
            (0..BURST_SIZE)
                .map(|_| frame::build_message_frame(&writer.encode_plaintext(&TestMessage::new(&text)))),
        )
    };
    let (bursts, in_flight_permits) =
        (Vec::from_iter((0..BURST_COUNT).map(build_burst)), Semaphore::new(BURSTS_IN_FLIGHT));

    let started = Instant::now();
    let write = async {
        for burst in bursts {
            in_flight_permits.acquire().await.unwrap().forget();
            let frames = burst.into_iter().map(|frame| Ok(Message::text(frame)));
            outbound.send_all(&mut futures_util::stream::iter(frames)).await.unwrap();
        }
    };
    let read = async {
        for count in 1..=BURST_SIZE * BURST_COUNT {
            assert!(inbound.next().await.unwrap().unwrap().len() > TEXT_BYTES);
            in_flight_permits.add_permits(count.is_multiple_of(BURST_SIZE).into());
        }
    };
    let read_acks = async {
        for _ in 0..BURST_SIZE * BURST_COUNT {
            let ack = acks.next().await.unwrap().unwrap().into_text().unwrap();
            assert!(ack.contains("delivered"), "{ack}");
        }
    };
    tokio::join!(write, read, read_acks);
    (BURST_SIZE * BURST_COUNT) as f64 / started.elapsed().as_secs_f64()
}
