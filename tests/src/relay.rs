//! A mock relay: accepts one gateway's login, forwards the test's frames to it, and records its frames.

use std::sync::Arc;

use doorkeep_threadline::{BASE64, frame};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::JoinHandle,
};
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::{
    json::Json,
    peer::{Peer, ReceivedMessage},
    runtime::RUNTIME,
    wait::wait_for_value,
};

pub struct ScriptedRelay {
    pub url: String,
    state: Arc<Mutex<State>>,
    listener: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    to_gateway: Option<mpsc::UnboundedSender<Message>>,
    login_count: usize,
    envelopes: Vec<String>,
    control_frames: Vec<Json>,
    rejection: Option<String>,
    retry_after_seconds: Option<u64>,
    written_count: usize,
}

impl ScriptedRelay {
    pub fn start() -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("ws://{}/v1/connect", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let listener = RUNTIME.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve_connection(stream, shared.clone()));
            }
        });
        Self { url, state, listener }
    }

    pub fn send_envelope(&self, envelope: String) {
        self.send_frame(Message::text(frame::build_message_frame(&envelope)));
    }

    /// Returns a function that sends an envelope on the current connection, if that is still open.
    pub fn get_sender(&self) -> impl Fn(String) + use<> {
        let to_gateway = self.state.lock().to_gateway.clone().expect("no gateway is logged in");
        move |envelope| drop(to_gateway.send(Message::text(frame::build_message_frame(&envelope))))
    }

    /// Returns the number of envelopes written to a gateway's socket, which a relay counts as delivered.
    pub fn get_written_count(&self) -> usize {
        self.state.lock().written_count
    }

    pub fn send_frame(&self, frame: Message) {
        self.state.lock().to_gateway.as_ref().expect("no gateway is logged in").send(frame).unwrap();
    }

    /// Closes the TCP connection without a WebSocket close frame.
    pub fn close_connection(&self) {
        self.state.lock().to_gateway = None;
    }

    /// Rejects subsequent envelopes from the gateway with `reason`, or accepts them if it is `None`.
    pub fn set_rejection(&self, reason: Option<&str>) {
        self.state.lock().rejection = reason.map(Into::into);
    }

    /// Adds `retryAfterSec` to each subsequent rejection.
    pub fn set_retry_after(&self, seconds: u64) {
        self.state.lock().retry_after_seconds = Some(seconds);
    }

    pub fn get_login_count(&self) -> usize {
        self.state.lock().login_count
    }

    /// Returns the gateway's frames other than `auth` and `message`.
    pub fn get_control_frames(&self) -> Vec<Json> {
        self.state.lock().control_frames.clone()
    }

    /// Returns the accepted messages that the gateway sent to `peer`.
    pub fn get_messages_for(&self, peer: &Peer) -> Vec<ReceivedMessage> {
        self.state.lock().envelopes.iter().filter_map(|envelope| peer.decode_envelope(envelope)).collect()
    }

    /// Waits until the gateway has sent at least `count` messages to `peer`, and returns them.
    #[track_caller]
    pub fn wait_for_messages(&self, peer: &Peer, count: usize) -> Vec<ReceivedMessage> {
        wait_for_value(&format!("{count} messages for a peer"), || {
            Some(self.get_messages_for(peer)).filter(|messages| messages.len() >= count)
        })
    }
}

impl Drop for ScriptedRelay {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn serve_connection(stream: TcpStream, state: Arc<Mutex<State>>) -> Result<(), Error> {
    let encode_frame = |frame: Value| Message::text(frame.to_string());
    stream.set_nodelay(true)?;
    let mut socket = tokio_tungstenite::accept_async(stream).await?;
    socket
        .send(encode_frame(
            json!({"type": "challenge", "nonce": BASE64.encode_to_string(rand::random::<[u8; 32]>())}),
        ))
        .await?;
    socket.next().await.ok_or(Error::ConnectionClosed)??;
    let (to_gateway, mut frames) = mpsc::unbounded_channel();
    to_gateway
        .send(encode_frame(json!({"type": "auth_ok", "sessionId": "scripted", "heartbeatInterval": 60_000})))
        .unwrap();
    let ack_sender = to_gateway.downgrade();
    {
        let mut state = state.lock();
        (state.to_gateway, state.login_count) = (Some(to_gateway), state.login_count + 1);
    }

    let (mut sink, mut stream) = socket.split();
    let write = async {
        while let Some(frame) = frames.recv().await {
            // A write error does not end the loop, so that frames sent just before the gateway exited are still read.
            let is_envelope = frame.to_text().is_ok_and(|json| json.starts_with(r#"{"type":"message""#));
            if sink.feed(frame).await.is_ok() {
                state.lock().written_count += usize::from(is_envelope);
                sink.flush().await.ok();
            }
        }
        Ok(())
    };
    let read = async {
        while let Some(frame) = stream.next().await {
            let Message::Text(frame) = frame? else { continue };
            let (frame, mut state): (Value, _) = (serde_json::from_str(&frame).unwrap(), state.lock());
            if frame["type"] != "message" {
                state.control_frames.push(frame.into());
                continue;
            }
            let status = if state.rejection.is_some() { "rejected" } else { "delivered" };
            let ack = json!({"type": "ack", "messageId": frame["envelope"]["messageId"], "status": status, "reason": state.rejection, "retryAfterSec": state.retry_after_seconds});
            if state.rejection.is_none() {
                state.envelopes.push(frame["envelope"].to_string());
            }
            ack_sender.upgrade().map(|ack_sender| ack_sender.send(encode_frame(ack)));
        }
        Ok(())
    };
    tokio::select! {
        result = write => result,
        result = read => result,
    }
}
