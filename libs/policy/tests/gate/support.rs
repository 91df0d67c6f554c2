//! The profiles and requests that the tests share.

use doorkeep_domain::Timestamp;
use doorkeep_policy::{
    AuthorizationRequest, BudgetScope, BudgetState, Charge, Level, LevelTable, Mode, Operation, Outcome,
    PeerProfile, Policy, Reason, Route, Source, Usage, Verdict,
};

pub const NOW: Timestamp = Timestamp::from_millis(20_000 * 86_400_000);
pub const MODES: [Mode; 3] = [Mode::Enforce, Mode::DryRun, Mode::Off];
pub const ROUTES: [Route; 2] = [Route::Plaintext, Route::Sealed];

pub fn build_policy(mode: Mode) -> Policy {
    Policy { mode, levels: LevelTable::default() }
}

pub fn build_request(operation: &str, route: Route) -> AuthorizationRequest<'_> {
    AuthorizationRequest { operation: Operation::from_name(operation), route, defect: None, time: NOW }
}

/// Has a pinned key, so that its sealed messages pass the form rule.
pub fn build_pinned_profile(level: Level, source: Source) -> PeerProfile {
    PeerProfile { pinned_key: Some([7; 32]), ..PeerProfile::new(level, source) }
}

pub fn build_granted_profile(level: Level) -> PeerProfile {
    build_pinned_profile(level, Source::UserGranted)
}

pub fn build_revoked_profile() -> PeerProfile {
    build_granted_profile(Level::Untrusted)
}

pub fn build_first_contact_profile() -> PeerProfile {
    PeerProfile { pinned_key: Some([7; 32]), ..PeerProfile::new_first_contact() }
}

pub fn with_expired_grant(profile: PeerProfile) -> PeerProfile {
    PeerProfile { expires_at: Some(NOW), ..profile }
}

pub fn with_allowed_operation(operation: &str, profile: PeerProfile) -> PeerProfile {
    PeerProfile { allowed: vec![operation.into()], ..profile }
}

pub fn with_blocked_operation(operation: &str, profile: PeerProfile) -> PeerProfile {
    PeerProfile { blocked: vec![operation.into()], ..profile }
}

/// Returns the verdict with no usage in any budget.
pub fn decide_without_usage(
    policy: &Policy,
    request: &AuthorizationRequest,
    profile: Option<&PeerProfile>,
) -> Verdict {
    policy.decide(
        request,
        profile,
        BudgetState::Uncharged { peer: &Usage::default(), shared: &Usage::default() },
    )
}

/// Unlike `Verdict::reason`, this is `None` for a message that only the mode admitted.
pub fn get_refusal_reason(verdict: Verdict) -> Option<Reason> {
    (verdict.outcome == Outcome::Refuse).then(|| verdict.reason.expect("a refusal has a reason"))
}

/// Records charges as a caller of the policy must.
#[derive(Default)]
pub struct BudgetTracker {
    pub peer: Usage,
    pub shared: Usage,
}

impl BudgetTracker {
    pub fn judge_request(
        &mut self,
        policy: &Policy,
        request: &AuthorizationRequest,
        profile: Option<&PeerProfile>,
    ) -> Verdict {
        let verdict = policy.decide(
            request,
            profile,
            BudgetState::Uncharged { peer: &self.peer, shared: &self.shared },
        );
        if let Some(Charge { scope, kind }) = verdict.charge {
            let usage = if scope == BudgetScope::Peer { &mut self.peer } else { &mut self.shared };
            usage.add_charge(kind, request.time);
        }
        verdict
    }

    /// Repeats a message until it is refused, and returns the accepted count and the refusal reason.
    pub fn exhaust_budget(
        &mut self,
        policy: &Policy,
        request: &AuthorizationRequest,
        profile: Option<&PeerProfile>,
    ) -> (u64, Reason) {
        (0..20_000)
            .find_map(|accepted_count| {
                Some((accepted_count, get_refusal_reason(self.judge_request(policy, request, profile))?))
            })
            .expect("every budget is finite")
    }
}
