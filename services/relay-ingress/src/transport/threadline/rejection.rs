//! Why the relay rejected an envelope. The protocol has only prose for it, which is parsed here alone.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelayRejection {
    RateLimited,
    /// The lower rate limit of an identity's first two hours.
    NewIdentityRateLimited,
    /// The recipient's offline queue is full.
    QueueFull,
    /// The relay has already accepted this message id.
    Duplicate,
    Other,
}

const PREFIXES: [(&str, RelayRejection); 4] = [
    ("Rate limited", RelayRejection::RateLimited),
    ("New agent rate limit", RelayRejection::NewIdentityRateLimited),
    ("Offline queue full", RelayRejection::QueueFull),
    ("Duplicate message ID", RelayRejection::Duplicate),
];

impl RelayRejection {
    pub fn from_reason(reason: &str) -> Self {
        let known = PREFIXES.into_iter().find(|(prefix, _)| reason.starts_with(prefix));
        known.map_or(Self::Other, |(_, rejection)| rejection)
    }

    pub fn is_rate_limit(self) -> bool {
        matches!(self, Self::RateLimited | Self::NewIdentityRateLimited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reason_is_classified_by_its_prefix() {
        for (reason, expected) in [
            ("Rate limited (per_ip)", RelayRejection::RateLimited),
            ("New agent rate limit: 10 messages in first hour", RelayRejection::NewIdentityRateLimited),
            ("Offline queue full (it cannot be written)", RelayRejection::QueueFull),
            ("Duplicate message ID (accepted before)", RelayRejection::Duplicate),
            ("Not Rate limited", RelayRejection::Other),
            ("", RelayRejection::Other),
        ] {
            assert_eq!(RelayRejection::from_reason(reason), expected, "{reason}");
        }
    }
}
