//! The state of the relay connection, and the queues of frames to write. It outlasts each socket.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_system::clock::now_monotonic;
use doorkeep_threadline::frame;
use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    rate_limiter::{OutboundRateLimiter, TrafficClass},
    rejection::RelayRejection,
};

const MAX_QUEUED_MESSAGES: usize = 64;
const MAX_QUEUED_ACKS: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConnectionState {
    Connecting,
    Connected,
    Reconnecting(ConnectionFailure),
    /// Another login has taken over the identity. No attempt is made until a restart.
    Displaced,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConnectionFailure {
    #[error("{description}")]
    Socket { description: String },
    #[error("{description}")]
    Login { description: String },
    #[error("the relay closed the connection")]
    Closed,
    #[error("read timeout: the relay did not answer a ping")]
    ReadTimeout,
    #[error("write timeout: the relay has stopped reading")]
    WriteTimeout,
    #[error("this identity logged in to the relay from somewhere else; stop that one, then restart")]
    Displaced,
    /// `message` is the relay's, truncated and escaped.
    #[error("the relay has banned this agent: {message}")]
    Banned { message: String },
}

pub struct ConnectionStatus {
    pub url: String,
    pub state: ConnectionState,
    /// Why it is not connected, or else the ban that it is under.
    pub failure: Option<ConnectionFailure>,
    pub is_listed: bool,
    pub bad_frame_count: u64,
    pub dropped_ack_count: u64,
}

/// The receiving ends of the frame queues.
pub struct OutgoingFrames {
    pub messages: mpsc::Receiver<String>,
    pub acks: mpsc::Receiver<String>,
}

pub struct RelayConnection {
    pub(super) url: String,
    pub(super) is_listed: bool,
    /// Cancelled during a shutdown, once the last ack is queued.
    pub(super) close_requested: CancellationToken,
    state: watch::Sender<ConnectionState>,
    messages: mpsc::Sender<String>,
    acks: mpsc::Sender<String>,
    rate_limiter: Option<OutboundRateLimiter>,
    /// The monotonic time, in milliseconds, until which the relay has said that it rejects every envelope.
    blocked_until: AtomicI64,
    /// A ban leaves the socket open. The relay reports it in response to every frame, each pong included.
    ban: Mutex<Option<ConnectionFailure>>,
    bad_frame_count: AtomicU64,
    dropped_ack_count: AtomicU64,
}

impl RelayConnection {
    pub(super) fn new(
        url: String,
        rate_limiter: Option<OutboundRateLimiter>,
        is_listed: bool,
    ) -> (Self, OutgoingFrames) {
        let (messages, queued_messages) = mpsc::channel(MAX_QUEUED_MESSAGES);
        let (acks, queued_acks) = mpsc::channel(MAX_QUEUED_ACKS);
        let connection = Self {
            url,
            is_listed,
            close_requested: CancellationToken::new(),
            state: watch::Sender::new(ConnectionState::Connecting),
            messages,
            acks,
            rate_limiter,
            blocked_until: AtomicI64::new(0),
            ban: Mutex::default(),
            bad_frame_count: AtomicU64::new(0),
            dropped_ack_count: AtomicU64::new(0),
        };
        (connection, OutgoingFrames { messages: queued_messages, acks: queued_acks })
    }

    pub fn get_status(&self) -> ConnectionStatus {
        let state = self.state.borrow().clone();
        let failure = match &state {
            ConnectionState::Reconnecting(failure) => Some(failure.clone()),
            ConnectionState::Displaced => Some(ConnectionFailure::Displaced),
            ConnectionState::Connecting | ConnectionState::Connected => self.ban.lock().clone(),
        };
        ConnectionStatus {
            url: self.url.clone(),
            state,
            failure,
            is_listed: self.is_listed,
            bad_frame_count: self.bad_frame_count.load(Ordering::Relaxed),
            dropped_ack_count: self.dropped_ack_count.load(Ordering::Relaxed),
        }
    }

    pub fn is_connected(&self) -> bool {
        *self.state.borrow() == ConnectionState::Connected
    }

    pub fn watch_state(&self) -> watch::Receiver<ConnectionState> {
        self.state.subscribe()
    }

    /// Returns the previous state.
    pub(super) fn replace_state(&self, state: ConnectionState) -> ConnectionState {
        self.state.send_replace(state)
    }

    pub(super) fn has_rate_limiter(&self) -> bool {
        self.rate_limiter.is_some()
    }

    pub(super) async fn send_frame(&self, frame: String) {
        self.messages.send(frame).await.ok();
    }

    /// Returns whether the ack was queued. A sender that misses an ack sends again, and is answered then.
    pub(super) async fn send_ack(&self, envelope: &str, class: TrafficClass, recipient: PeerId) -> bool {
        // Rate-limited acks that accumulated without a connection would all be written at once.
        let is_queued = (self.rate_limiter.is_none() || self.is_connected())
            && self.try_acquire_send(class, recipient).await
            && self.enqueue_ack(frame::build_message_frame(envelope)).await;
        self.dropped_ack_count.fetch_add((!is_queued).into(), Ordering::Relaxed);
        is_queued
    }

    /// Counts one envelope to `recipient`, unless that would exceed the relay's rate limits.
    pub(super) async fn try_acquire_send(&self, class: TrafficClass, recipient: PeerId) -> bool {
        if now_monotonic() < self.get_blocked_until() {
            return false;
        }
        let Some(rate_limiter) = &self.rate_limiter else { return true };
        rate_limiter.try_acquire(class, recipient).await
    }

    /// Waits until a login is within the relay's rate limits, and counts it.
    pub(super) async fn acquire_login(&self) {
        if let Some(rate_limiter) = &self.rate_limiter {
            rate_limiter.acquire_login().await;
        }
    }

    /// Waits for the end of a `retryAfterSec`, and then for a connection.
    pub(super) async fn wait_until_writable(&self) {
        sleep(self.get_blocked_until().duration_since(now_monotonic())).await;
        self.watch_state().wait_for(|state| *state == ConnectionState::Connected).await.ok();
    }

    pub(super) fn get_blocked_until(&self) -> Timestamp {
        Timestamp::from_millis(self.blocked_until.load(Ordering::Relaxed))
    }

    /// This can happen despite the rate limiter: other clients at the same address share some limits.
    pub(super) fn record_rate_limit_error(&self, rejection: RelayRejection, retry_at: Option<Timestamp>) {
        self.blocked_until.fetch_max(retry_at.unwrap_or_default().as_millis(), Ordering::Relaxed);
        if let Some(rate_limiter) = &self.rate_limiter {
            rate_limiter.record_rate_limit_error(rejection);
        }
    }

    pub(super) fn set_ban(&self, message: Option<String>) {
        *self.ban.lock() = message.map(|message| ConnectionFailure::Banned { message });
    }

    pub(super) fn record_bad_frame(&self) {
        self.bad_frame_count.fetch_add(1, Ordering::Relaxed);
    }

    /// If the queue is full, waits for capacity until the connection is lost.
    async fn enqueue_ack(&self, frame: String) -> bool {
        let frame = match self.acks.try_send(frame) {
            Err(mpsc::error::TrySendError::Full(frame)) => frame,
            result => return result.is_ok(),
        };
        let is_lost =
            |state: &_| matches!(state, ConnectionState::Reconnecting(_) | ConnectionState::Displaced);
        let mut state = self.watch_state();
        tokio::select! {
            result = self.acks.send(frame) => result.is_ok(),
            _ = state.wait_for(is_lost) => false,
        }
    }
}
