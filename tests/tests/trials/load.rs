//! Load generators for peers and the operator. They retry across crashes and record what was acknowledged.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use doorkeep_tests::{Peer, RUNTIME, ServiceId, Stack, TestMessage, find_binary};
use doorkeep_threadline::client::{self, Client, ClientError, LoginMetadata};
use parking_lot::Mutex;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

const RETRY_DELAY: Duration = Duration::from_millis(50);
const RESEND_INTERVAL: Duration = Duration::from_millis(500);
/// The resend interval doubles up to this value while nothing is acknowledged. Without backoff, resends would
/// permanently overload a slow gateway.
const MAX_RESEND_INTERVAL: Duration = Duration::from_secs(16);
const MAX_UNACKED: usize = 50;

/// The acknowledged and unacknowledged messages of one sender. A message's ID is also its text.
#[derive(Default)]
pub struct SenderState {
    pub acked: BTreeSet<String>,
    pub unacked: BTreeMap<String, String>,
    last_acked: Option<String>,
}

pub struct Load {
    relay_url: String,
    is_draining: Arc<AtomicBool>,
    tasks: Vec<tokio::task::JoinHandle<()>>,
}

impl Load {
    pub fn new(stack: &Stack) -> Self {
        let relay_url = format!("ws://{}/v1/connect", stack.get_address(ServiceId::RELAY));
        Self { relay_url, is_draining: Arc::default(), tasks: Vec::new() }
    }

    /// Stops new messages and commands. Senders still resend unacknowledged messages.
    pub fn start_draining(&self) {
        self.is_draining.store(true, Relaxed);
    }

    /// Sends a sealed message every `send_interval`, alternating between two thread IDs.
    pub fn spawn_sender(&mut self, peer: Peer, send_interval: Duration) -> Arc<Mutex<SenderState>> {
        let state = Arc::<Mutex<SenderState>>::default();
        let (url, shared, is_draining) = (self.relay_url.clone(), state.clone(), self.is_draining.clone());
        self.tasks.push(RUNTIME.spawn(async move {
            loop {
                if let Ok(socket) =
                    client::log_in(&url, &peer.identity, LoginMetadata::new_unlisted("sender"), None).await
                {
                    run_sender(Client(socket), &peer, send_interval, &shared, &is_draining).await.ok();
                }
                sleep(RETRY_DELAY).await;
            }
        }));
        state
    }

    /// Sends one message from each of a series of new peers. Returns the fingerprints that were acknowledged.
    pub fn spawn_unknown_senders(&mut self, stack: &Stack) -> Arc<Mutex<Vec<String>>> {
        let acked = Arc::<Mutex<Vec<String>>>::default();
        let (url, shared, recipient) = (self.relay_url.clone(), acked.clone(), stack.load_public_key());
        self.tasks.push(RUNTIME.spawn(async move {
            loop {
                let peer = Peer::new(recipient);
                let exchange = async {
                    let mut client = Client(
                        client::log_in(&url, &peer.identity, LoginMetadata::new_unlisted("unknown"), None)
                            .await
                            .ok()?,
                    );
                    client.send_envelope(&peer.encode_plaintext(&TestMessage::new("hello"))).await.ok()?;
                    client.receive_envelope().await.ok()
                };
                if let Ok(Some(_)) = timeout(RESEND_INTERVAL, exchange).await {
                    shared.lock().push(peer.fingerprint);
                }
                sleep(4 * RETRY_DELAY).await;
            }
        }));
        acked
    }

    /// Grants new peers and revokes every second one. The thread returns the levels that were set
    /// successfully.
    pub fn spawn_operator(&self, stack: &Stack) -> JoinHandle<BTreeMap<String, &'static str>> {
        let (home, is_draining) = (stack.home_directory(), self.is_draining.clone());
        let run_trust_command = move |args: &[&str]| {
            thread::sleep(RETRY_DELAY);
            let mut command = Command::new(find_binary("doorkeep"));
            command.arg("--home").arg(&home).arg("trust").args(args).output().unwrap().status.success()
        };
        thread::spawn(move || {
            let mut levels = BTreeMap::new();
            for number in (1_u64..).take_while(|_| !is_draining.load(Relaxed)) {
                let peer = format!("{number:032x}");
                if !run_trust_command(&["grant", &peer, "--level", "trusted"]) {
                    continue;
                }
                if number % 2 == 0 {
                    levels.insert(peer, "trusted");
                } else if run_trust_command(&["revoke", &peer]) {
                    levels.insert(peer, "untrusted");
                }
            }
            levels
        })
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.start_draining();
        self.tasks.iter().for_each(|task| task.abort());
    }
}

async fn run_sender(
    mut client: Client,
    peer: &Peer,
    send_interval: Duration,
    state: &Mutex<SenderState>,
    is_draining: &AtomicBool,
) -> Result<(), ClientError> {
    let [mut send_timer, mut resend_timer] = [send_interval, RESEND_INTERVAL].map(interval);
    send_timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    resend_timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut resend_interval, mut acked_at_resend) = (RESEND_INTERVAL, 0);
    loop {
        let envelopes: Vec<String> = tokio::select! {
            envelope = client.receive_envelope() => {
                let ack = peer.decode_envelope(&envelope?).and_then(|received| received.body.ack);
                let acked_ids = ack.filter(|ack| ack.state.as_deref() == Some("queued")).map(|ack| ack.ref_message_ids);
                state.lock().record_acks(acked_ids.unwrap_or_default());
                continue;
            }
            _ = send_timer.tick() => {
                // `is_draining` is read under the lock, so the state is complete for any reader after
                // `start_draining`.
                let mut state = state.lock();
                if is_draining.load(Relaxed) { Vec::new() } else { Vec::from_iter(state.create_envelope(peer)) }
            }
            // The last acknowledged message is resent too, as a replay.
            _ = resend_timer.tick() => {
                let state = state.lock();
                let has_progressed = std::mem::replace(&mut acked_at_resend, state.acked.len()) < state.acked.len();
                resend_interval = if has_progressed { RESEND_INTERVAL } else { MAX_RESEND_INTERVAL.min(2 * resend_interval) };
                resend_timer.reset_after(resend_interval);
                state.unacked.values().chain(&state.last_acked).cloned().collect()
            }
        };
        for envelope in envelopes {
            client.send_envelope(&envelope).await?;
        }
    }
}

impl SenderState {
    fn create_envelope(&mut self, peer: &Peer) -> Option<String> {
        if self.unacked.len() >= MAX_UNACKED {
            return None;
        }
        let number = self.acked.len() + self.unacked.len();
        let id = format!("{}-{number}", peer.fingerprint);
        let mut message = TestMessage::new(&id).with_thread(&(number % 2).to_string());
        (message.id, message.body.accepts_status_acks) = (id, true);
        let envelope = peer.encode_sealed(&message);
        self.unacked.insert(message.id, envelope.clone());
        Some(envelope)
    }

    fn record_acks(&mut self, ids: Vec<String>) {
        for id in ids {
            self.last_acked = self.unacked.remove(&id).or(self.last_acked.take());
            self.acked.insert(id);
        }
    }
}
