//! Conversions between protobuf types and domain types.

use std::time::Duration;

use doorkeep_domain::{self as domain, Timestamp};
use doorkeep_policy as policy;

use crate::{session::v1 as session, trust::v1 as wire};

pub fn to_proto_timestamp(time: Timestamp) -> prost_types::Timestamp {
    let millis = time.as_millis();
    prost_types::Timestamp {
        seconds: millis.div_euclid(1000),
        nanos: millis.rem_euclid(1000) as i32 * 1_000_000,
    }
}

pub fn from_proto_timestamp(time: prost_types::Timestamp) -> Timestamp {
    Timestamp::from_millis(
        time.seconds.saturating_mul(1000).saturating_add(i64::from(time.nanos) / 1_000_000),
    )
}

/// Truncates to milliseconds. A negative duration converts to zero.
pub fn from_proto_duration(prost_types::Duration { seconds, nanos }: prost_types::Duration) -> Duration {
    from_proto_timestamp(prost_types::Timestamp { seconds, nanos }).duration_since(Timestamp::EPOCH)
}

/// Pairs a protobuf enum with a Rust enum of the same name. The protobuf zero has no counterpart.
macro_rules! map_enum {
    ($proto:ident, $rust:ident::$name:ident: $($variant:ident),+) => {
        impl From<$rust::$name> for $proto::$name {
            fn from(value: $rust::$name) -> Self {
                match value {
                    $($rust::$name::$variant => Self::$variant,)+
                }
            }
        }

        impl $proto::$name {
            /// Returns the number of `value` in a message's field.
            pub fn to_number(value: $rust::$name) -> i32 {
                Self::from(value).into()
            }

            pub fn to_domain(self) -> Option<$rust::$name> {
                match self {
                    Self::Unspecified => None,
                    $(Self::$variant => Some($rust::$name::$variant),)+
                }
            }
        }
    };
}

map_enum!(wire, policy::Level: Untrusted, Verified, Trusted, Autonomous);
map_enum!(wire, policy::Mode: Enforce, DryRun, Off);
map_enum!(wire, policy::Route: Plaintext, Sealed);
map_enum!(wire, policy::Source: UserGranted, PairedMachineGranted, SetupDefault, MutualVerified);
map_enum!(wire, policy::Outcome: Admit, Consume, Refuse);
map_enum!(wire, policy::Rule: Form, Ack, Pairing, Credential, Downgrade, Probe, Table, Budget, Mode);
map_enum!(wire, policy::Reason: Malformed, WrongRecipient, BodyTooLarge, BadMessageId, ThreadIdTooLong, UnknownKey, BadSeal, Stale,
    PlaintextCredential, CredentialNotVerified, Downgrade, UntrustedProbe, OperationBlocked, Revoked,
    InsufficientTrust, ProbeRateLimited, RateLimitedHourly, RateLimitedDaily, SharedBudgetSpent
);

map_enum!(
    session, domain::DeferReason: Queued, Paused, ServiceUnavailable, InvalidProfile, SessionLimit, ThreadTurnLimit,
    SenderTurnLimit, TotalTurnLimit, SessionStarting, SessionRefreshing, SessionStale, RestartBackoff,
    SessionExited, SessionNotReady, SessionBusy, DialogOpen, InputPending, PromptUnconfirmed
);

impl wire::Verdict {
    /// Whether the sender holds no grant, whatever the mode made of its message.
    pub fn is_from_stranger(&self) -> bool {
        self.held_level() <= wire::Level::Untrusted
    }
}
