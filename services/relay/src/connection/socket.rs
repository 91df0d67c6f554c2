//! The WebSocket: its buffer sizes, its read errors and its closing handshake.

use doorkeep_config::RelayLimits;
use doorkeep_threadline::frame::MAX_FRAME_BYTES;
use futures_util::SinkExt;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{self, AsyncWriteExt};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message, Utf8Bytes,
        error::ProtocolError,
        protocol::{Role, WebSocketConfig},
    },
};

use crate::{connection::close_reason::CloseReason, registry::MAX_DISCOVERED_AGENTS};

const READ_BUFFER_BYTES: usize = 16 * 1024;
const WRITE_BUFFER_BYTES: usize = 64 * 1024;

pub type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub async fn open_socket(stream: Upgraded, limits: &RelayLimits) -> Socket {
    let max_discovery_bytes = limits.metadata_bytes.saturating_mul(MAX_DISCOVERED_AGENTS);
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .write_buffer_size(WRITE_BUFFER_BYTES)
        // tungstenite replies to each ping. Without this limit, its pongs to a client that does not
        // read would be buffered without a bound.
        .max_write_buffer_size(max_discovery_bytes.saturating_add(2 * MAX_FRAME_BYTES))
        .max_frame_size(Some(MAX_FRAME_BYTES))
        .max_message_size(Some(MAX_FRAME_BYTES));
    Socket::from_raw_socket(TokioIo::new(stream), Role::Server, Some(config)).await
}

/// Returns the message in `result`, or the reason to close the connection.
pub fn check_read_result(result: Option<Result<Message, Error>>) -> Result<Message, CloseReason> {
    match result {
        Some(Err(Error::Capacity(_))) => Err(CloseReason::FrameTooLarge),
        Some(Err(Error::Protocol(ProtocolError::ResetWithoutClosingHandshake))) => {
            Err(CloseReason::Disconnected)
        }
        Some(Err(Error::Protocol(_) | Error::Utf8(_))) => Err(CloseReason::ProtocolError),
        None | Some(Err(_) | Ok(Message::Close(_))) => Err(CloseReason::Disconnected),
        Some(Ok(message)) => Ok(message),
    }
}

/// Writes `final_frames` and the close frame, unless the client has disconnected, and reads to the end
/// of the stream. The caller sets the timeout.
pub async fn close_socket(
    mut socket: Socket,
    final_frames: Vec<Utf8Bytes>,
    reason: CloseReason,
) -> Result<(), Error> {
    if let Some(close_frame) = reason.to_close_frame() {
        for message in final_frames.into_iter().map(Message::Text).chain([Message::Close(Some(close_frame))])
        {
            socket.feed(message).await?;
        }
    }
    socket.flush().await?;
    // Closing with unread input resets the TCP connection, which discards the unsent output.
    let stream = socket.get_mut();
    stream.shutdown().await?;
    io::copy(stream, &mut io::sink()).await?;
    Ok(())
}
