//! Converting between the service's requests and verdicts and those of the policy.

use doorkeep_domain::{MINUTE, PeerId, Timestamp};
use doorkeep_policy::{self as policy, AuthorizationRequest, BudgetState, Operation, Policy, Reason, Usage};

use crate::model::{
    profile::ProfileRow,
    verdict::{StoredGrant, Verdict, VerdictRequest},
};

/// A request without a sender has a defect, which refuses it regardless of the profile.
pub fn get_sender(request: &VerdictRequest) -> PeerId {
    request.sender.unwrap_or(PeerId([0; 16]))
}

pub fn to_authorization_request(request: &VerdictRequest, now: Timestamp) -> AuthorizationRequest<'_> {
    AuthorizationRequest {
        operation: Operation::from_name(&request.operation),
        route: request.route,
        defect: request.defect,
        // A future arrival time would expire the events in the budget windows.
        time: request.arrived_at.unwrap_or(now).clamp(Timestamp::EPOCH, now + MINUTE),
    }
}

/// Decides a message that has not been charged, against the usage in `row` and `shared_usage`.
pub fn decide_uncharged(
    policy: &Policy,
    request: &AuthorizationRequest,
    row: Option<&ProfileRow>,
    shared_usage: &Usage,
) -> policy::Verdict {
    let empty_usage = Usage::default();
    let peer_usage = row.map_or(&empty_usage, |row| &row.usage);
    let budgets = BudgetState::Uncharged { peer: peer_usage, shared: shared_usage };
    policy.decide(request, row.map(|row| &row.profile), budgets)
}

pub fn build_verdict(
    policy: &Policy,
    request: &AuthorizationRequest,
    decision: &policy::Verdict,
    row: Option<&ProfileRow>,
) -> Verdict {
    let is_level_too_low = matches!(decision.reason, Some(Reason::InsufficientTrust | Reason::Revoked));
    Verdict {
        outcome: decision.outcome,
        level: decision.level,
        held_level: decision.held_level,
        mode: policy.mode,
        rule: decision.rule,
        reason: decision.reason,
        required_level: is_level_too_low
            .then(|| policy.levels.find_required_level(request.operation.name()))
            .flatten(),
        grant: row.map(|row| StoredGrant {
            level: row.profile.level,
            source: row.profile.source,
            grantor: row.grantor,
            granted_at: row.granted_at,
        }),
        is_repeat: false,
        is_traced: false,
    }
}
