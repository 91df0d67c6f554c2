//! Why a connection closes, and the close frame for each reason.

use doorkeep_threadline::frame::CLOSE_DISPLACED;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;

use crate::wire::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloseReason {
    /// The client closed the connection, or a read or write failed.
    Disconnected,
    /// The client sent a `presence` frame with the status `offline`.
    LoggedOut,
    Shutdown,
    Displaced,
    LoginTimeout,
    LoginRate,
    HeartbeatTimeout,
    WriteTimeout,
    FrameTooLarge,
    ProtocolError,
    StorageFailed,
}

impl CloseReason {
    pub fn to_close_frame(self) -> Option<CloseFrame> {
        let (code, reason): (u16, _) = match self {
            Self::Disconnected => return None,
            Self::LoggedOut => (1000, "Agent going offline"),
            Self::Shutdown => (1001, "Server shutting down"),
            Self::ProtocolError => (1002, "Protocol error"),
            Self::FrameTooLarge => (1009, "Frame too large"),
            Self::StorageFailed => (1011, "Storage failed"),
            Self::HeartbeatTimeout => (4000, "Heartbeat timeout"),
            Self::WriteTimeout => (4000, "Write timeout"),
            Self::Displaced => (CLOSE_DISPLACED, "Displaced by new connection"),
            Self::LoginTimeout => (4008, "Auth timeout"),
            Self::LoginRate => (4029, "Rate limited"),
        };
        Some(CloseFrame { code: code.into(), reason: reason.into() })
    }

    /// Returns `None` unless the client violated a limit or the protocol.
    pub fn to_refusal(self) -> Option<Refusal> {
        match self {
            Self::LoginTimeout => Some(Refusal::LoginTimeout),
            Self::LoginRate => Some(Refusal::LoginRate),
            Self::HeartbeatTimeout | Self::WriteTimeout => Some(Refusal::Unresponsive),
            Self::FrameTooLarge => Some(Refusal::FrameTooLarge),
            Self::ProtocolError => Some(Refusal::InvalidFrame),
            Self::Disconnected | Self::LoggedOut | Self::Shutdown | Self::Displaced | Self::StorageFailed => {
                None
            }
        }
    }
}
