//! Reading and writing one WebSocket until it fails or the service stops.

use std::time::Duration;

use doorkeep_threadline::{
    client::{self, Message, Socket},
    frame,
};
use futures_util::{
    FutureExt, SinkExt, StreamExt,
    stream::{self, SplitSink, SplitStream},
};
use tokio::{sync::Notify, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    connection::{ConnectionFailure, OutgoingFrames},
    frames::{FrameHandler, SocketAction},
};

/// After this long without a frame, a ping is sent. After as long again, the socket counts as half open.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a shutdown keeps the socket open for pending acks.
const ACK_DRAIN_TIMEOUT: Duration = Duration::from_secs(4);
/// The most frames that are read before a yield, or written before a flush.
const FRAME_BATCH_SIZE: usize = 256;

pub enum CloseReason {
    Failed(ConnectionFailure),
    Stopped,
}

/// Requests from the reading half to the writing half.
#[derive(Default)]
struct Heartbeat {
    ping_requested: Notify,
    pong_requested: Notify,
}

/// After `stop` is cancelled, it closes the socket when `close_requested` is too, or after [`ACK_DRAIN_TIMEOUT`].
pub async fn run_socket(
    socket: Socket,
    frames: &mut OutgoingFrames,
    handler: &FrameHandler,
    stop: &CancellationToken,
    close_requested: &CancellationToken,
) -> CloseReason {
    let ((sink, stream), heartbeat) = (socket.split(), Heartbeat::default());
    let close_signal = async {
        stop.cancelled().await;
        timeout(ACK_DRAIN_TIMEOUT, close_requested.cancelled()).await.ok();
    };
    let mut reader = std::pin::pin!(read_frames(stream, handler, &heartbeat));
    let reason = tokio::select! {
        failure = &mut reader => return CloseReason::Failed(failure),
        reason = write_frames(sink, frames, &heartbeat, close_signal) => reason,
    };
    // The relay counts what it has already written as delivered, and will not send it again.
    match timeout(CLOSE_TIMEOUT, reader).await {
        Ok(failure @ ConnectionFailure::Displaced) => CloseReason::Failed(failure),
        _ => reason,
    }
}

async fn read_frames(
    mut stream: SplitStream<Socket>,
    handler: &FrameHandler,
    heartbeat: &Heartbeat,
) -> ConnectionFailure {
    let mut has_pinged = false;
    for frame_number in 1.. {
        if frame_number % FRAME_BATCH_SIZE == 0 {
            tokio::task::yield_now().await;
        }
        // Setting a timer costs more than reading a frame that is already buffered.
        let next = match stream.next().now_or_never() {
            Some(next) => next,
            None => match timeout(IDLE_TIMEOUT, stream.next()).await {
                Ok(next) => next,
                Err(_) if std::mem::replace(&mut has_pinged, true) => break,
                Err(_) => {
                    heartbeat.ping_requested.notify_one();
                    continue;
                }
            },
        };
        has_pinged = false;
        let json = match &next {
            Some(Ok(Message::Text(text))) => text.as_str(),
            Some(Ok(Message::Binary(bytes))) => str::from_utf8(bytes).unwrap_or_default(),
            Some(Ok(Message::Close(Some(close)))) if u16::from(close.code) == frame::CLOSE_DISPLACED => {
                return ConnectionFailure::Displaced;
            }
            Some(Ok(Message::Close(_))) | None => return ConnectionFailure::Closed,
            Some(Ok(_)) => continue,
            Some(Err(error)) => {
                return ConnectionFailure::Socket { description: client::describe_socket_error(error) };
            }
        };
        match handler.handle_frame(json).await {
            Some(SocketAction::SendPong) => heartbeat.pong_requested.notify_one(),
            Some(SocketAction::CloseAsDisplaced) => return ConnectionFailure::Displaced,
            None => {}
        }
    }
    ConnectionFailure::ReadTimeout
}

async fn write_frames(
    mut sink: SplitSink<Socket, Message>,
    frames: &mut OutgoingFrames,
    heartbeat: &Heartbeat,
    close_signal: impl Future<Output = ()>,
) -> CloseReason {
    let (mut acks, mut close_signal) = (Vec::new(), std::pin::pin!(close_signal));
    loop {
        let (first_frame, is_closing) = tokio::select! {
            biased;
            () = heartbeat.pong_requested.notified() => (Some(client::build_pong()), false),
            () = heartbeat.ping_requested.notified() => (Some(Message::Ping(Default::default())), false),
            () = &mut close_signal => {
                acks.extend(std::iter::from_fn(|| frames.acks.try_recv().ok()));
                (None, true)
            }
            // A message may reply to one whose ack is still queued, and must not be written before it.
            _ = frames.acks.recv_many(&mut acks, FRAME_BATCH_SIZE) => (None, false),
            message = frames.messages.recv() => (message.map(Message::text), false),
        };
        let batch = first_frame.into_iter().chain(acks.drain(..).map(Message::text));
        let batch = batch.chain(is_closing.then_some(Message::Close(None)));
        let write_timeout = if is_closing { CLOSE_TIMEOUT } else { WRITE_TIMEOUT };
        let failure = match timeout(write_timeout, sink.send_all(&mut stream::iter(batch.map(Ok)))).await {
            _ if is_closing => return CloseReason::Stopped,
            Ok(Ok(())) => continue,
            Ok(Err(error)) => {
                ConnectionFailure::Socket { description: client::describe_socket_error(&error) }
            }
            Err(_) => ConnectionFailure::WriteTimeout,
        };
        return CloseReason::Failed(failure);
    }
}
