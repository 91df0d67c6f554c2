//! The reasons for refusing a connection, a frame or a message, with their wire codes and texts.

use doorkeep_threadline::frame::FromRelay;

/// A variant's snake-case name is the `reason` attribute of `doorkeep.relay.refusals`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    NotAWebSocket,
    TooManyPendingLogins,
    LoginRate,
    LoginTimeout,
    BadKey,
    WrongAgentId,
    BadSignature,
    BadMetadata,
    #[strum(serialize = "challenge_spent")]
    ChallengeUsed,
    RelayFull,
    NotLoggedIn,
    InvalidFrame,
    FrameTooLarge,
    DiscoveryRate,
    TooManySubscriptions,
    SenderMismatch,
    EnvelopeTooLarge,
    BadRecipient,
    MessageRate,
    Duplicate,
    QueueFull,
    StorageFailed,
    Unresponsive,
    NoticeDropped,
}

impl Refusal {
    /// These texts are part of the wire protocol: clients match a prefix to decide whether to retry.
    pub fn get_message(self) -> &'static str {
        match self {
            Self::NotAWebSocket => "This path takes WebSocket connections only",
            Self::TooManyPendingLogins => "Too many connections are waiting to log in",
            Self::LoginRate => "Too many logins from this address",
            Self::LoginTimeout => "The login took too long",
            Self::BadKey => "publicKey is not the base64 of a sound 32-byte Ed25519 key",
            Self::WrongAgentId => "agentId is not the hex of the key's first 16 bytes",
            Self::BadSignature => "signature is not the base64 of a signature over the nonce's text",
            Self::BadMetadata => "metadata is too large or malformed",
            Self::ChallengeUsed => "The challenge is spent; connect again",
            Self::RelayFull => "Too many agents are logged in",
            Self::NotLoggedIn => "Log in first",
            Self::InvalidFrame => "The frame is malformed, or of a type that is not expected",
            Self::FrameTooLarge => "The frame is too large",
            Self::DiscoveryRate => "Too many discover requests this minute",
            Self::TooManySubscriptions => "Too many subscriptions",
            Self::SenderMismatch => "Sender fingerprint mismatch",
            Self::EnvelopeTooLarge => "Envelope too large (over 256 KiB)",
            Self::BadRecipient => "Failed to send to recipient (not a fingerprint)",
            Self::MessageRate => "Rate limited (too many messages this minute)",
            Self::Duplicate => "Duplicate message ID (accepted before)",
            Self::QueueFull => "Offline queue full",
            Self::StorageFailed => "Offline queue full (it cannot be written)",
            Self::Unresponsive => "The connection stopped answering",
            Self::NoticeDropped => "The connection is too far behind to be sent a notice",
        }
    }

    pub fn to_auth_error_frame(self) -> FromRelay {
        FromRelay::AuthError { code: self.get_code().into(), message: self.get_message().into() }
    }

    pub fn to_error_frame(self) -> FromRelay {
        FromRelay::Error { code: self.get_code().into(), message: self.get_message().into() }
    }

    fn get_code(self) -> &'static str {
        match self {
            Self::LoginRate | Self::DiscoveryRate | Self::TooManySubscriptions => "rate_limited",
            Self::LoginTimeout => "auth_timeout",
            Self::RelayFull => "internal_error",
            Self::BadKey
            | Self::WrongAgentId
            | Self::BadSignature
            | Self::BadMetadata
            | Self::ChallengeUsed
            | Self::NotLoggedIn => "auth_failed",
            _ => "invalid_frame",
        }
    }
}
