//! The prose of an explanation.

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::{Level, Operation, Outcome, Reason, Rule, Source};

use crate::domain::{Grantor, InboxMessage, InboxState, OutboxMessage, Verdict, WithholdReason};

pub fn summarize_verdict(verdict: &Verdict, operation: &str) -> String {
    let level = verdict.get_level();
    let cause =
        verdict.get_reason().map_or_default(|it| describe_reason(it, verdict.get_held_level(), operation));
    match (verdict.get_outcome(), verdict.get_rule()) {
        (Outcome::Refuse, _) => format!("refused: {cause}"),
        (_, Some(Rule::Mode)) => {
            format!(
                "admitted at {level} only because the mode was {}; under enforce, {cause}",
                verdict.get_mode()
            )
        }
        (Outcome::Admit, _) => format!("admitted at {level}"),
        (Outcome::Consume, Some(rule)) => format!("consumed as a {rule} message"),
        (Outcome::Consume, None) => "consumed".into(),
    }
}

fn describe_reason(reason: Reason, held_level: Level, operation: &str) -> String {
    match reason {
        Reason::Malformed => "the envelope or its body cannot be read",
        Reason::WrongRecipient => "it is addressed to someone else",
        Reason::BodyTooLarge => "its body is over 64 KiB",
        Reason::BadMessageId => "its id is not 1 to 128 printable ASCII characters",
        Reason::ThreadIdTooLong => "its thread id is over 1,024 bytes",
        Reason::UnknownKey => "it is sealed, and no key is pinned for its sender",
        Reason::BadSeal => "its seal does not verify with the pinned key",
        Reason::Stale => "its timestamp is older than `ledger_days`, or over a day ahead",
        Reason::PlaintextCredential => "a credential must be sealed",
        Reason::CredentialNotVerified => {
            "a credential needs a mutually verified peer that is at least trusted"
        }
        Reason::Downgrade => {
            "this peer has sent sealed messages, so its plaintext could be the relay's forgery"
        }
        Reason::UntrustedProbe => "an untrusted sender may not probe in plaintext",
        Reason::OperationBlocked => return format!("{operation:?} is blocked for this peer"),
        Reason::Revoked => "the operator revoked this peer",
        Reason::InsufficientTrust => {
            return format!("the sender is {held_level}, which does not allow {operation:?}");
        }
        Reason::ProbeRateLimited => {
            return format!("the sender has reached the hourly probe limit of {held_level}");
        }
        Reason::RateLimitedHourly => {
            return format!("the sender has reached the hourly message limit of {held_level}");
        }
        Reason::RateLimitedDaily => {
            return format!("the sender has reached the daily message limit of {held_level}");
        }
        Reason::SharedBudgetSpent => "the shared budget for messages that only the mode admits is exhausted",
    }
    .into()
}

pub fn describe_grant(verdict: &Verdict) -> String {
    let (level, time) =
        (verdict.get_granted_level(), verdict.get_grant_time().map_or_default(format_timestamp));
    let is_in_effect = level == verdict.get_held_level();
    let expiry = if is_in_effect { "" } else { ", but that had expired" };
    match (verdict.get_source(), verdict.get_grantor()) {
        (None, _) => "none: the sender had no profile".into(),
        (Some(Source::SetupDefault), _) if !is_in_effect => {
            format!("none: its first contact was recorded at {time}")
        }
        (Some(Source::SetupDefault), _) => {
            format!("nobody decided: it has been {level} by default since {time}")
        }
        (_, Some(Grantor::Invite)) => format!("an invite set {level} at {time}{expiry}"),
        (_, Some(Grantor::Import)) => format!("instar set {level} at {time}, and it was imported{expiry}"),
        (Some(Source::UserGranted), _) => format!("the operator set {level} at {time}{expiry}"),
        (Some(Source::PairedMachineGranted), _) => format!("a paired machine set {level} at {time}{expiry}"),
        (Some(Source::MutualVerified), _) => {
            format!("the operator set {level} at {time}, with the key mutually verified{expiry}")
        }
    }
}

/// Returns the command that would change the verdict on `peer`'s next such message, or an empty string.
pub fn suggest_remedy(verdict: &Verdict, peer: PeerId, operation: &str) -> String {
    let held_level = verdict.get_held_level();
    let at_least_verified = held_level.max(Level::Verified);
    // The peer chose the operation's name, and the operator will paste the command into a shell.
    let is_shell_safe = Operation::from_name(operation).is_plain_word();
    let format_grant =
        |level: Level, options: &str| format!("doorkeep trust grant {peer} --level {level}{options}");
    let format_set = |options: &str| format!("doorkeep trust set {peer} {options}");
    let Some(reason) = verdict.get_reason() else {
        return if verdict.is_admitted() { format!("doorkeep trust revoke {peer}") } else { String::new() };
    };
    match reason {
        Reason::InsufficientTrust | Reason::Revoked if let Some(level) = verdict.get_needed_level() => {
            format_grant(level.max(Level::Verified), "")
        }
        Reason::InsufficientTrust if held_level > Level::Untrusted && is_shell_safe => {
            format_set(&format!("--allow {operation}"))
        }
        Reason::InsufficientTrust | Reason::Revoked if is_shell_safe => {
            format_grant(at_least_verified, &format!(" --allow {operation}"))
        }
        Reason::UntrustedProbe | Reason::SharedBudgetSpent => format_grant(at_least_verified, ""),
        Reason::UnknownKey => format!("doorkeep trust grant PUBLIC_KEY --level {at_least_verified}"),
        Reason::Downgrade => format_set("--plaintext"),
        Reason::CredentialNotVerified => format!("doorkeep pair words {peer}"),
        Reason::OperationBlocked if held_level == Level::Untrusted => format_grant(at_least_verified, ""),
        Reason::OperationBlocked => format_set("--reset-operations"),
        Reason::ProbeRateLimited | Reason::RateLimitedHourly | Reason::RateLimitedDaily => {
            get_next_level(held_level).map_or_default(|level| format_grant(level, ""))
        }
        _ => String::new(),
    }
}

fn get_next_level(level: Level) -> Option<Level> {
    match level {
        Level::Untrusted => Some(Level::Verified),
        Level::Verified => Some(Level::Trusted),
        Level::Trusted => Some(Level::Autonomous),
        Level::Autonomous => None,
    }
}

/// Describes what followed the verdict on a message that is not in the inbox.
pub fn describe_outcome(verdict: &Verdict) -> &'static str {
    match (verdict.get_outcome(), verdict.get_rule()) {
        (Outcome::Refuse, _) => "dropped: it reached no inbox and no session",
        (Outcome::Admit, _) => {
            "not in the inbox: the inbox was full, or ingress stopped before the commit; it was not acknowledged"
        }
        (Outcome::Consume, Some(Rule::Ack)) => "applied to the outbox",
        (Outcome::Consume, Some(Rule::Pairing)) => "handled as a step of pairing",
        (Outcome::Consume, _) => "answered with an ack",
    }
}

pub fn describe_events(message: &InboxMessage, replies: &[OutboxMessage], is_paused: bool) -> Vec<String> {
    let (detail, time) = (&message.detail, message.finished_at.map_or_default(format_timestamp));
    let storage = if message.expects_ack {
        "stored, then acknowledged, as far as the relay allowed"
    } else {
        "stored; a message typed `text` or `message` gets no ack"
    };
    let state = match message.state {
        InboxState::Delivered => format!("delivered to {detail} at {time}"),
        InboxState::Withheld if message.withhold_reason == Some(WithholdReason::TrustChanged) => {
            format!("withheld at {time}, as trust had changed: {detail}")
        }
        InboxState::Withheld => format!("withheld at {time}: {detail}"),
        InboxState::Waiting if is_paused => "waiting: delivery is paused".into(),
        InboxState::Waiting if detail.is_empty() => "waiting: queued for delivery".into(),
        InboxState::Waiting => format!("waiting: {detail}"),
    };
    let describe_reply = |reply: &OutboxMessage| {
        format!("answered at {} by {}, now {}", format_timestamp(reply.created_at), reply.id, reply.state)
    };
    [storage.into(), state].into_iter().chain(replies.iter().map(describe_reply)).collect()
}

/// Formats as RFC 3339, in whole seconds.
fn format_timestamp(time: Timestamp) -> String {
    jiff::Timestamp::from_second(time.as_millis().div_euclid(1000)).map_or_default(|time| time.to_string())
}
