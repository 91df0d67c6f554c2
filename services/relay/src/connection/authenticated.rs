//! A connection after its login: the read loop, the write loop and the heartbeat, run concurrently.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use doorkeep_system::clock::now;
use doorkeep_threadline::frame::{Frame, FromRelay};
use futures_util::{
    SinkExt, StreamExt,
    stream::{self, SplitSink, SplitStream},
};
use tokio::{
    task::yield_now,
    time::{sleep, timeout},
};
use tokio_tungstenite::tungstenite::{Message, Utf8Bytes};

use crate::{
    client_handle::ClientHandle,
    connection::{
        close_reason::CloseReason,
        socket::{Socket, check_read_result},
    },
    journal,
    queue::FrameBatch,
    state::RelayState,
    wire::{FromClient, Refusal, format_timestamp, parse_frame},
};

/// The bytes that a connection reads before it yields to other tasks.
const READ_QUANTUM_BYTES: usize = 64 * 1024;
/// The bytes written between flushes. It exceeds the read quantum, so that a backlog can shrink.
const WRITE_BATCH_BYTES: usize = 4 * READ_QUANTUM_BYTES;
/// A smaller frame counts as this many bytes of the read quantum, for its fixed processing cost.
const MIN_FRAME_COST_BYTES: usize = 256;
const MAX_UNANSWERED_PINGS: u8 = 3;

pub struct AuthenticatedConnection<'a> {
    relay: &'a RelayState,
    client: &'a ClientHandle,
    unanswered_pings: AtomicU8,
}

impl<'a> AuthenticatedConnection<'a> {
    pub fn new(relay: &'a RelayState, client: &'a ClientHandle) -> Self {
        Self { relay, client, unanswered_pings: AtomicU8::new(0) }
    }

    pub async fn run_until_closed(&self, socket: &mut Socket) -> CloseReason {
        let (sink, source) = socket.split();
        tokio::select! {
            // After a shutdown or a displacement this connection must not access the mailbox, so
            // those two are polled first.
            biased;
            () = self.relay.stop.cancelled() => CloseReason::Shutdown,
            () = self.client.displaced.cancelled() => CloseReason::Displaced,
            () = self.ping_until_timeout() => CloseReason::HeartbeatTimeout,
            Err(reason) = self.run_read_loop(source) => reason,
            Err(reason) = self.run_write_loop(sink) => reason,
        }
    }

    /// Removes the client from the router, and returns the control frames to write before the close.
    pub async fn unregister_client(&self, reason: CloseReason) -> Vec<Utf8Bytes> {
        if reason == CloseReason::Shutdown {
            // The last commit produces the acks of the messages that were still buffered.
            self.relay.journal.finished.cancelled().await;
        }
        self.relay.router.lock().unregister_client(self.client, now());
        if let Some(refusal) = reason.to_refusal() {
            self.relay.refusals.record_refusal(refusal, self.client.peer);
        }
        tracing::debug!(agent = %self.client.peer, ?reason, "connection closed");

        let mut final_frames = self.client.take_control_frames();
        if reason == CloseReason::Displaced {
            let reason = "This agent logged in on another connection".into();
            final_frames.push(FromRelay::Displaced { reason }.to_json().into());
        }
        final_frames
    }

    async fn ping_until_timeout(&self) {
        loop {
            sleep(self.relay.limits.heartbeat).await;
            if self.unanswered_pings.fetch_add(1, Relaxed) >= MAX_UNANSWERED_PINGS {
                return;
            }
            self.client
                .send_control_frame(FromRelay::Ping { timestamp: format_timestamp(now()).into() }.to_json());
        }
    }

    async fn run_read_loop(&self, mut source: SplitStream<&mut Socket>) -> Result<!, CloseReason> {
        loop {
            let mut read_bytes = 0;
            while read_bytes < READ_QUANTUM_BYTES {
                let message = check_read_result(source.next().await)?;
                read_bytes += message.len().max(MIN_FRAME_COST_BYTES);
                if let Some(frame) = parse_frame(&message) {
                    self.handle_frame(frame)?;
                }
                self.client.wait_for_buffer_capacity().await;
            }
            journal::wait_for_commit_capacity(self.relay).await;
            yield_now().await;
        }
    }

    fn handle_frame(&self, frame: Result<Frame<FromClient>, Refusal>) -> Result<(), CloseReason> {
        let (mut router, peer) = (self.relay.router.lock(), self.client.peer);
        let result = match frame {
            Ok(Frame::Message(envelope)) => {
                router.route_envelope(peer, envelope, self.relay.retention_clock.now())
            }
            Ok(Frame::Control(control)) => match control {
                FromClient::Pong {} => {
                    self.unanswered_pings.store(0, Relaxed);
                    Ok(())
                }
                FromClient::Discover { filter } => {
                    router.registry.discover_agents(self.client, filter.unwrap_or_default(), now())
                }
                FromClient::Subscribe { agent_ids } => router.registry.add_subscriptions(peer, agent_ids),
                FromClient::Presence { status } if status == "offline" => return Err(CloseReason::LoggedOut),
                FromClient::Presence { .. } | FromClient::Ack {} => Ok(()),
                FromClient::Auth(_) => Err(Refusal::InvalidFrame),
            },
            Err(refusal) => Err(refusal),
        };
        if let Err(refusal) = result {
            self.relay.refusals.record_refusal(refusal, peer);
            self.client.send_control_frame(refusal.to_error_frame().to_json());
        }
        Ok(())
    }

    async fn run_write_loop(&self, mut sink: SplitSink<&mut Socket, Message>) -> Result<!, CloseReason> {
        loop {
            let messages = self.load_next_batch().await?;
            let mut frames = self.client.take_control_frames();
            if frames.is_empty() && messages.is_empty() {
                self.client.output_ready.notified().await;
                continue;
            }
            let mut serials = Vec::with_capacity(messages.len());
            for (serial, frame) in messages {
                match frame {
                    Some(frame) => {
                        serials.push(serial);
                        frames.push(frame);
                    }
                    None => self.relay.router.lock().expire_message(self.client.peer, serial),
                }
            }
            // `send_all` buffers every frame, and flushes once.
            let mut batch = stream::iter(frames.into_iter().map(Message::Text).map(Ok));
            let result = timeout(self.relay.limits.write_timeout, sink.send_all(&mut batch)).await;
            result.map_err(|_| CloseReason::WriteTimeout)?.map_err(|_| CloseReason::Disconnected)?;
            self.relay.router.lock().record_deliveries(self.client.peer, &serials);
        }
    }

    /// Returns the client's oldest messages. A frame is `None` if its message expired during the load.
    async fn load_next_batch(&self) -> Result<FrameBatch, CloseReason> {
        let batch = self.relay.router.lock().queue.peek_batch(self.client.peer, WRITE_BATCH_BYTES);
        self.relay.store.load_frames(batch).await.map_err(|error| {
            if self.relay.storage_error_log.try_acquire() {
                tracing::error!(%error, "cannot read the offline queue");
            }
            CloseReason::StorageFailed
        })
    }
}
