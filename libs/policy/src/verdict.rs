//! The result of a policy decision.

use crate::level_table::Level;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub outcome: Outcome,
    /// The level at which an admitted message is handled; otherwise the same as `held_level`.
    pub level: Level,
    /// The effective level of the sender's profile.
    pub held_level: Level,
    pub rule: Rule,
    /// Why it is refused or, if only the mode admitted it, why `enforce` would have refused it.
    pub reason: Option<Reason>,
    /// What the caller must record before it acts on the verdict.
    pub charge: Option<Charge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Admit,
    /// Handled by ingress itself: it reaches no inbox and no session.
    Consume,
    Refuse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub scope: BudgetScope,
    pub kind: BudgetKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BudgetScope {
    /// The sender's own budget.
    Peer,
    /// The single budget of all messages that only the mode admits.
    Shared,
}

/// Probes and messages have separate budgets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BudgetKind {
    Probes,
    Messages,
}

/// The rule that determined a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    Form,
    Ack,
    Pairing,
    Credential,
    Downgrade,
    Probe,
    Table,
    Budget,
    Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Malformed,
    WrongRecipient,
    BodyTooLarge,
    BadMessageId,
    ThreadIdTooLong,
    UnknownKey,
    BadSeal,
    Stale,
    PlaintextCredential,
    CredentialNotVerified,
    Downgrade,
    UntrustedProbe,
    OperationBlocked,
    Revoked,
    InsufficientTrust,
    ProbeRateLimited,
    RateLimitedHourly,
    RateLimitedDaily,
    SharedBudgetSpent,
}

impl Reason {
    pub fn rule(self) -> Rule {
        use Reason::*;
        match self {
            Malformed | WrongRecipient | BodyTooLarge | BadMessageId | ThreadIdTooLong | UnknownKey
            | BadSeal | Stale => Rule::Form,
            PlaintextCredential | CredentialNotVerified => Rule::Credential,
            Downgrade => Rule::Downgrade,
            UntrustedProbe => Rule::Probe,
            OperationBlocked | Revoked | InsufficientTrust => Rule::Table,
            ProbeRateLimited | RateLimitedHourly | RateLimitedDaily | SharedBudgetSpent => Rule::Budget,
        }
    }
}
