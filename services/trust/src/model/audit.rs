//! Entries of the audit log.

use doorkeep_domain::{PeerId, Timestamp};

/// The time, actor, kind and reason of a change.
#[derive(Clone, Copy, Debug)]
pub struct AuditContext<'a> {
    pub time: Timestamp,
    pub actor: &'a str,
    pub action: &'a str,
    pub reason: &'a str,
}

impl<'a> AuditContext<'a> {
    pub fn for_operator(action: &'a str, time: Timestamp) -> Self {
        Self { time, actor: "operator", action, reason: "" }
    }

    pub fn with_reason(self, reason: &'a str) -> Self {
        Self { reason, ..self }
    }
}

pub struct AuditEntry {
    pub sequence: i64,
    pub time: Timestamp,
    pub actor: String,
    pub action: String,
    pub peer: Option<PeerId>,
    pub before: String,
    pub after: String,
    pub reason: String,
}
