//! A request for a verdict, and the verdict.

use doorkeep_domain::{MessageId, PeerId, Timestamp};
use doorkeep_policy::{Level, Mode, Outcome, Reason, Route, Rule, Source};

use crate::model::profile::Grantor;

/// The attributes of one message. The service never receives its text.
#[derive(Clone, Debug)]
pub struct VerdictRequest {
    /// `None` only with a `defect`, which refuses the message regardless of its sender.
    pub sender: Option<PeerId>,
    pub message_id: MessageId,
    pub operation: String,
    pub route: Route,
    pub arrived_at: Option<Timestamp>,
    pub defect: Option<Reason>,
    pub traceparent: String,
    /// An earlier response to this request may have been lost.
    pub is_retry: bool,
    /// The message is sealed, and does not show that its sender also seals chat.
    pub may_be_credential: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub outcome: Outcome,
    /// The level at which an admitted message is handled.
    pub level: Level,
    pub held_level: Level,
    pub mode: Mode,
    pub rule: Rule,
    /// Why it is refused or, if only the mode admitted it, why `enforce` would refuse it.
    pub reason: Option<Reason>,
    /// The lowest level that allows the operation, if `held_level` is too low.
    pub required_level: Option<Level>,
    /// `None` if the sender has no profile.
    pub grant: Option<StoredGrant>,
    /// The same sender and message id have been charged before.
    pub is_repeat: bool,
    pub is_traced: bool,
}

/// The level that is stored for a sender, and its origin.
#[derive(Clone, Copy, Debug)]
pub struct StoredGrant {
    pub level: Level,
    pub source: Source,
    pub grantor: Grantor,
    pub granted_at: Timestamp,
}

/// The counter that a verdict increments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VerdictClass {
    Allowed,
    WouldRefuse,
    Refused,
}

impl Verdict {
    pub fn get_class(&self) -> VerdictClass {
        match (self.outcome, self.rule) {
            (Outcome::Refuse, _) => VerdictClass::Refused,
            (_, Rule::Mode) => VerdictClass::WouldRefuse,
            _ => VerdictClass::Allowed,
        }
    }

    /// With the mode off, verdicts on well-formed plaintext are neither counted nor logged.
    pub fn should_count(&self, route: Route) -> bool {
        self.mode != Mode::Off || route == Route::Sealed || self.rule == Rule::Form
    }

    /// Whether the sender has no active grant, regardless of the outcome.
    pub fn is_from_stranger(&self) -> bool {
        self.held_level == Level::Untrusted
    }
}

#[derive(Clone, Debug)]
pub struct VerdictRecord {
    pub request: VerdictRequest,
    pub verdict: Verdict,
}
