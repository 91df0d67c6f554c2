//! A low-overhead mock relay. It writes prebuilt frames in large chunks, and acknowledges the gateway's acks
//! without parsing them.

use std::{
    io::Write,
    net::{TcpListener, TcpStream},
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use doorkeep_threadline::{
    BASE64, PublicKey,
    frame::{self, AckStatus, FromRelay},
};
use parking_lot::Mutex;
use tokio_tungstenite::tungstenite::{
    self, Message, WebSocket,
    protocol::frame::{
        Frame,
        coding::{Data, OpCode},
    },
};

const CHUNK_BYTES: usize = 256 << 10;
const TIMEOUT: Duration = Duration::from_mins(1);

/// Envelopes encoded as WebSocket frames. Each chunk ends on a frame boundary.
#[derive(Default)]
pub struct Frames {
    chunks: Vec<Vec<u8>>,
}

impl Frames {
    pub fn push(&mut self, envelope: &str) {
        if self.chunks.last().is_none_or(|chunk| chunk.len() >= CHUNK_BYTES) {
            self.chunks.push(Vec::new());
        }
        append_frame(self.chunks.last_mut().unwrap(), frame::build_message_frame(envelope));
    }
}

/// The relay before the gateway has logged in.
pub struct Listener {
    pub url: String,
    login: JoinHandle<(WebSocket<TcpStream>, PublicKey)>,
}

impl Listener {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("ws://{}/v1/connect", listener.local_addr().unwrap());
        Self { url, login: thread::spawn(move || log_in(listener.accept().unwrap().0)) }
    }

    pub fn into_connection(self) -> RelayConnection {
        let (socket, key) = self.login.join().unwrap();
        let (stream, pending) = (socket.get_ref().try_clone().unwrap(), Arc::<Mutex<PendingAcks>>::default());
        let ((finished_sender, finished), shared) = (mpsc::channel(), pending.clone());
        thread::spawn(move || read_acks(socket, &shared, &finished_sender));
        RelayConnection { key, stream, pending, finished }
    }
}

pub struct RelayConnection {
    /// The public key of the client that logged in.
    pub key: PublicKey,
    stream: TcpStream,
    pending: Arc<Mutex<PendingAcks>>,
    finished: mpsc::Receiver<Instant>,
}

#[derive(Default)]
struct PendingAcks {
    /// The number of acks still expected from the gateway.
    ack_count: usize,
    acked_at: Vec<Instant>,
    /// Encoded acks to write to the gateway. A relay acknowledges every envelope, and reading those acks is
    /// part of the measured work.
    relay_acks: Vec<u8>,
}

impl RelayConnection {
    /// Returns the time from writing the first frame to reading the last of `ack_count` acks.
    pub fn write_and_wait(&self, frames: &Frames, ack_count: usize) -> Duration {
        self.expect_acks(ack_count);
        let started = Instant::now();
        self.write_frames(frames);
        self.wait_for_last_ack() - started
    }

    /// Writes one element of `slices` every `interval`, regardless of the gateway's progress. Each produces
    /// one ack. Returns the latency of each ack from the scheduled write time.
    pub fn write_paced(&self, slices: &[&Frames], interval: Duration) -> Vec<Duration> {
        self.expect_acks(slices.len());
        let started = Instant::now();
        let due = (0..).map(|index| started + interval * index);
        for (frames, due) in slices.iter().zip(due.clone()) {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            self.write_frames(frames);
        }
        self.wait_for_last_ack();
        self.pending.lock().acked_at.iter().zip(due).map(|(acked_at, due)| *acked_at - due).collect()
    }

    pub fn ignore_ack_count(&self) {
        self.pending.lock().ack_count = usize::MAX;
    }

    fn expect_acks(&self, ack_count: usize) {
        let mut pending = self.pending.lock();
        (pending.ack_count, pending.acked_at) = (ack_count, Vec::with_capacity(ack_count));
    }

    fn write_frames(&self, frames: &Frames) {
        for chunk in &frames.chunks {
            self.flush_relay_acks();
            (&self.stream).write_all(chunk).unwrap();
        }
    }

    fn wait_for_last_ack(&self) -> Instant {
        let finished = self.finished.recv_timeout(TIMEOUT).expect("the gateway sends all expected acks");
        self.flush_relay_acks();
        finished
    }

    fn flush_relay_acks(&self) {
        let relay_acks = std::mem::take(&mut self.pending.lock().relay_acks);
        (&self.stream).write_all(&relay_acks).unwrap();
    }
}

fn log_in(stream: TcpStream) -> (WebSocket<TcpStream>, PublicKey) {
    stream.set_nodelay(true).unwrap();
    stream.set_write_timeout(Some(TIMEOUT)).unwrap();
    let mut socket = tungstenite::accept(stream).unwrap();
    let challenge = FromRelay::Challenge { nonce: BASE64.encode_to_string(rand::random::<[u8; 32]>()) };
    socket.send(Message::text(challenge.to_json())).unwrap();
    let auth: serde_json::Value = serde_json::from_slice(&socket.read().unwrap().into_data()).unwrap();
    let key = BASE64.decode_to_vec(auth["publicKey"].as_str().unwrap()).unwrap();
    let auth_ok = FromRelay::AuthOk { session_id: "bench".into(), heartbeat_interval: 60_000 };
    socket.send(Message::text(auth_ok.to_json())).unwrap();
    (socket, const_hex::encode(key).parse().unwrap())
}

fn read_acks(
    mut socket: WebSocket<TcpStream>,
    pending: &Mutex<PendingAcks>,
    finished_sender: &mpsc::Sender<Instant>,
) {
    while let Ok(message) = socket.read() {
        let Message::Text(text) = message else { continue };
        let Some((_, envelope)) = text.split_once(r#""envelope":"#) else { continue };
        let id = envelope.split_once(r#""messageId":""#).and_then(|(_, rest)| rest.split_once('"'));
        let message_id = id.expect("an envelope has an id").0.into();
        let relay_ack = FromRelay::Ack {
            message_id,
            status: AckStatus::Delivered,
            reason: None,
            ttl: None,
            retry_after_sec: None,
        };
        let mut pending = pending.lock();
        append_frame(&mut pending.relay_acks, relay_ack.to_json());
        pending.ack_count =
            pending.ack_count.checked_sub(1).expect("the gateway sends no more acks than expected");
        pending.acked_at.push(Instant::now());
        if pending.ack_count == 0 {
            finished_sender.send(Instant::now()).ok();
        }
    }
}

fn append_frame(bytes: &mut Vec<u8>, json: String) {
    Frame::message(json, OpCode::Data(Data::Text), true).format(bytes).unwrap();
}
