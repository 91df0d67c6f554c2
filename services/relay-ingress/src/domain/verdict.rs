//! Trust's verdict on a message.

use doorkeep_domain::Timestamp;
use doorkeep_policy::{Level, Mode, Outcome, Reason, Rule, Source};
use doorkeep_proto::{from_proto_timestamp, trust::v1 as proto};

/// It wraps the protobuf message, because that is also what the inbox stores and the API returns.
/// An outcome or a level that is not set reads as the one that allows least.
#[derive(Clone, Copy, Debug)]
pub struct Verdict(proto::Verdict);

/// Who last set the sender's level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grantor {
    Operator,
    Invite,
    Import,
}

impl Verdict {
    pub fn get_outcome(&self) -> Outcome {
        self.0.outcome().to_domain().unwrap_or(Outcome::Refuse)
    }

    pub fn is_admitted(&self) -> bool {
        self.get_outcome() == Outcome::Admit
    }

    pub fn get_rule(&self) -> Option<Rule> {
        self.0.rule().to_domain()
    }

    /// Why the message is refused or, if only the mode admitted it, why `enforce` would refuse it.
    pub fn get_reason(&self) -> Option<Reason> {
        self.0.reason().to_domain()
    }

    /// The code of [`Self::get_reason`], for logs and `detail`.
    pub fn get_reason_code(&self) -> &'static str {
        self.0.reason().into()
    }

    pub fn get_mode(&self) -> Mode {
        self.0.mode().to_domain().unwrap_or(Mode::Enforce)
    }

    /// The level at which an admitted message is handled.
    pub fn get_level(&self) -> Level {
        to_level(self.0.level())
    }

    /// The effective level of the sender's profile.
    pub fn get_held_level(&self) -> Level {
        to_level(self.0.held_level())
    }

    /// The level on the sender's profile, which may have expired.
    pub fn get_granted_level(&self) -> Level {
        to_level(self.0.granted_level())
    }

    /// The lowest level that allows the operation, if the held level does not.
    pub fn get_needed_level(&self) -> Option<Level> {
        self.0.needed_level().to_domain()
    }

    /// `None` if the sender has no profile.
    pub fn get_source(&self) -> Option<Source> {
        self.0.source().to_domain()
    }

    pub fn get_grantor(&self) -> Option<Grantor> {
        match self.0.grantor() {
            proto::Grantor::Unspecified => None,
            proto::Grantor::Operator => Some(Grantor::Operator),
            proto::Grantor::Invite => Some(Grantor::Invite),
            proto::Grantor::Import => Some(Grantor::Import),
        }
    }

    pub fn get_grant_time(&self) -> Option<Timestamp> {
        self.0.granted_at.map(from_proto_timestamp)
    }

    /// Whether the sender holds no grant, even if the mode admitted its message.
    pub fn is_from_stranger(&self) -> bool {
        self.0.is_from_stranger()
    }

    /// Whether the same sender and message id have been charged before.
    pub fn is_duplicate(&self) -> bool {
        self.0.repeat
    }

    pub fn is_traced(&self) -> bool {
        self.0.traced
    }

    pub fn as_proto(&self) -> &proto::Verdict {
        &self.0
    }
}

impl From<proto::Verdict> for Verdict {
    fn from(verdict: proto::Verdict) -> Self {
        Self(verdict)
    }
}

fn to_level(level: proto::Level) -> Level {
    level.to_domain().unwrap_or(Level::Untrusted)
}
