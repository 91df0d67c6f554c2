//! Routing each frame from the relay to the component that handles it.

use std::{sync::Arc, time::Duration};

use doorkeep_domain::DAY;
use doorkeep_system::clock::now_monotonic;
use doorkeep_telemetry::LogRateLimiter;
use doorkeep_text::{escape_line, truncate_text};
use doorkeep_threadline::frame::{Frame, FromRelay};

use super::{
    connection::RelayConnection,
    discovery::Discovery,
    envelope_ids::is_message_id,
    intake::{Arrival, Intake},
    rejection::RelayRejection,
    sender::{RelayAck, Sender},
};

const MAX_RETRY_AFTER: Duration = DAY;
const MAX_BAN_MESSAGE_CHARS: usize = 200;
const MAX_ERROR_CODE_CHARS: usize = 64;

/// What a frame requires of the socket that it came on.
pub enum SocketAction {
    SendPong,
    CloseAsDisplaced,
}

pub struct FrameHandler {
    pub connection: Arc<RelayConnection>,
    pub intake: Intake,
    pub sender: Arc<Sender>,
    pub discovery: Arc<Discovery>,
    pub error_log: LogRateLimiter,
}

impl FrameHandler {
    pub async fn handle_frame(&self, json: &str) -> Option<SocketAction> {
        match Frame::parse(json) {
            Ok(Frame::Message(envelope)) => self.intake.enqueue_arrival(Arrival::new(envelope.into())).await,
            Ok(Frame::Control(frame)) => return self.handle_control_frame(frame).await,
            Err(error) => {
                self.connection.record_bad_frame();
                if self.error_log.try_acquire() {
                    // Only the category is logged, because the error's message can quote the frame.
                    tracing::warn!(bytes = json.len(), category = ?error.classify(), "refused a frame that cannot be read");
                }
            }
        }
        None
    }

    async fn handle_control_frame(&self, frame: FromRelay) -> Option<SocketAction> {
        match frame {
            FromRelay::Ping { .. } => {
                // If the ban continues, the relay reports it again in response to the pong.
                self.connection.set_ban(None);
                return Some(SocketAction::SendPong);
            }
            FromRelay::Displaced { .. } => return Some(SocketAction::CloseAsDisplaced),
            FromRelay::Ack { message_id, status, reason, retry_after_sec, .. } => {
                let reason = reason.unwrap_or_default();
                let rejection = RelayRejection::from_reason(&reason);
                let retry_after =
                    retry_after_sec.map(|seconds| Duration::from_secs(seconds).min(MAX_RETRY_AFTER));
                let retry_at = retry_after.map(|delay| now_monotonic() + delay);
                if rejection.is_rate_limit() {
                    self.connection.record_rate_limit_error(rejection, retry_at);
                }
                if is_message_id(&message_id) {
                    let ack = RelayAck { status, rejection, reason, retry_at };
                    self.sender.record_relay_ack(message_id.into(), ack).await;
                }
            }
            FromRelay::DeliveryExpired { message_id, .. } if is_message_id(&message_id) => {
                self.sender.record_expiry(message_id.into()).await;
            }
            FromRelay::DiscoverResult { agents } => self.discovery.publish_result(agents),
            FromRelay::Error { code, message } => {
                if code == "banned" {
                    let message = escape_line(&truncate_text(&message, MAX_BAN_MESSAGE_CHARS)).into_owned();
                    self.connection.set_ban(Some(message));
                }
                if self.error_log.try_acquire() {
                    tracing::warn!(
                        code = &*truncate_text(&code, MAX_ERROR_CODE_CHARS),
                        "the relay reports an error"
                    );
                }
            }
            _ => {}
        }
        None
    }
}
