//! The handle through which the router and the registry signal one logged-in connection.

use doorkeep_domain::PeerId;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_tungstenite::tungstenite::Utf8Bytes;
use tokio_util::sync::CancellationToken;

use crate::{refusal_recorder::RefusalRecorder, wire::Refusal};

pub struct ClientHandle {
    pub peer: PeerId,
    /// Notified when there is a control frame or a message to write.
    pub output_ready: Notify,
    /// Cancelled when `peer` logs in on another connection.
    pub displaced: CancellationToken,
    control_frames: Mutex<ControlBuffer>,
    control_frames_taken: Notify,
    max_buffer_bytes: usize,
    refusals: RefusalRecorder,
}

/// Unwritten frames that the relay generated, such as acks. Unlike messages, they are dropped with
/// the connection.
#[derive(Default)]
struct ControlBuffer {
    frames: Vec<Utf8Bytes>,
    byte_count: usize,
}

impl ClientHandle {
    pub fn new(peer: PeerId, max_buffer_bytes: usize, refusals: RefusalRecorder) -> Self {
        Self {
            peer,
            output_ready: Notify::new(),
            displaced: CancellationToken::new(),
            control_frames: Mutex::default(),
            control_frames_taken: Notify::new(),
            max_buffer_bytes,
            refusals,
        }
    }

    /// Buffers `frame`, or drops it if the buffer exceeds `max_buffer_bytes`. Other clients can cause
    /// control frames too, so closing the connection on overflow would let them disconnect this one.
    pub fn send_control_frame(&self, frame: impl Into<Utf8Bytes>) {
        let (frame, mut buffer) = (frame.into(), self.control_frames.lock());
        if buffer.byte_count > self.max_buffer_bytes {
            return self.refusals.record_refusal(Refusal::NoticeDropped, self.peer);
        }
        buffer.byte_count += frame.len();
        buffer.frames.push(frame);
        self.output_ready.notify_one();
    }

    pub fn take_control_frames(&self) -> Vec<Utf8Bytes> {
        self.control_frames_taken.notify_waiters();
        std::mem::take(&mut *self.control_frames.lock()).frames
    }

    /// Waits until the buffer is at most half full. This applies backpressure to a client that sends
    /// without reading the responses, before any of them is dropped.
    pub async fn wait_for_buffer_capacity(&self) {
        while self.control_frames.lock().byte_count > self.max_buffer_bytes / 2 {
            self.control_frames_taken.notified().await;
        }
    }
}
