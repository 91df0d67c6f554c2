//! Overrides of the default level table: a profile's allowed and blocked operations, and a configured level.

use doorkeep_policy::{
    AuthorizationRequest, Level, Mode, Operation, Outcome, PeerProfile, Reason, Route, Source,
};

use crate::support::{
    MODES, ROUTES, build_first_contact_profile, build_granted_profile, build_pinned_profile, build_policy,
    build_request, build_revoked_profile, decide_without_usage, get_refusal_reason, with_allowed_operation,
    with_blocked_operation, with_expired_grant,
};

fn get_enforced_refusal(operation: &str, route: Route, peer: &PeerProfile) -> Option<Reason> {
    get_refusal_reason(decide_without_usage(
        &build_policy(Mode::Enforce),
        &build_request(operation, route),
        Some(peer),
    ))
}

#[test]
fn explicit_allow_adds_one_operation_and_keeps_the_level() {
    let peer = with_allowed_operation("spawn", build_granted_profile(Level::Verified));
    for route in ROUTES {
        let verdict =
            decide_without_usage(&build_policy(Mode::Enforce), &build_request("spawn", route), Some(&peer));
        assert_eq!((verdict.outcome, verdict.level), (Outcome::Admit, Level::Verified));
        assert_eq!(get_enforced_refusal("message", route, &peer), None);
        assert_eq!(get_enforced_refusal("delegate", route, &peer), Some(Reason::InsufficientTrust));
    }
}

#[test]
fn explicit_allow_requires_an_active_grant() {
    for inactive in [with_expired_grant(build_granted_profile(Level::Trusted)), build_first_contact_profile()]
    {
        let peer = with_allowed_operation("spawn", inactive);
        assert_eq!(get_enforced_refusal("spawn", Route::Plaintext, &peer), Some(Reason::InsufficientTrust));
    }
}

#[test]
fn explicit_allow_does_not_permit_a_credential() {
    let peer = with_allowed_operation("credential-share", build_granted_profile(Level::Autonomous));
    let refusals = ROUTES.map(|route| get_enforced_refusal("credential-share", route, &peer));
    assert_eq!(refusals, [Some(Reason::PlaintextCredential), Some(Reason::CredentialNotVerified)]);
}

#[test]
fn explicit_allow_does_not_permit_an_invalid_operation() {
    let peer = with_allowed_operation(Operation::INVALID.name(), build_granted_profile(Level::Autonomous));
    let request =
        AuthorizationRequest { operation: Operation::INVALID, ..build_request("", Route::Plaintext) };
    assert_eq!(
        get_refusal_reason(decide_without_usage(&build_policy(Mode::Enforce), &request, Some(&peer))),
        Some(Reason::InsufficientTrust)
    );
}

#[test]
fn block_overrides_level_explicit_allow_and_mode() {
    for operation in ["message", "spawn", "ping"] {
        let peer = with_blocked_operation(
            operation,
            with_allowed_operation(operation, build_granted_profile(Level::Autonomous)),
        );
        for policy in MODES.map(build_policy) {
            for route in ROUTES {
                let judge = |operation| {
                    get_refusal_reason(decide_without_usage(
                        &policy,
                        &build_request(operation, route),
                        Some(&peer),
                    ))
                };
                assert_eq!(judge(operation), Some(Reason::OperationBlocked), "{}, {route}", policy.mode);
                assert_eq!(judge("query"), None);
            }
        }
    }
}

#[test]
fn block_overrides_pairing() {
    let peer = with_blocked_operation(
        "credential-share",
        build_pinned_profile(Level::Trusted, Source::MutualVerified),
    );
    assert_eq!(
        get_enforced_refusal("credential-share", Route::Sealed, &peer),
        Some(Reason::OperationBlocked)
    );
}

#[test]
fn block_on_message_applies_to_its_aliases() {
    let peer = with_blocked_operation("message", build_granted_profile(Level::Trusted));
    for alias in ["chat", "text"] {
        assert_eq!(get_enforced_refusal(alias, Route::Plaintext, &peer), Some(Reason::OperationBlocked));
    }
}

#[test]
fn block_applies_after_grant_expires() {
    let peer = with_blocked_operation("message", with_expired_grant(build_granted_profile(Level::Trusted)));
    let verdict = decide_without_usage(
        &build_policy(Mode::DryRun),
        &build_request("message", Route::Plaintext),
        Some(&peer),
    );
    assert_eq!(get_refusal_reason(verdict), Some(Reason::OperationBlocked));
}

#[test]
fn added_operation_is_allowed_at_its_level_and_above() {
    let mut policy = build_policy(Mode::Enforce);
    policy.levels.get_permissions_mut(Level::Trusted).added_operations.push("review".into());
    let outcomes = [Level::Verified, Level::Trusted, Level::Autonomous].map(|level| {
        decide_without_usage(
            &policy,
            &build_request("review", Route::Plaintext),
            Some(&build_granted_profile(level)),
        )
        .outcome
    });
    assert_eq!(outcomes, [Outcome::Refuse, Outcome::Admit, Outcome::Admit]);
}

#[test]
fn revoked_peer_is_refused_when_untrusted_level_allows_messages() {
    for mut policy in MODES.map(build_policy) {
        let permissions = policy.levels.get_permissions_mut(Level::Untrusted);
        permissions.added_operations.push("message".into());
        (permissions.messages_per_hour, permissions.messages_per_day) = (1, 1);

        let request = build_request("message", Route::Plaintext);
        assert_eq!(decide_without_usage(&policy, &request, None).outcome, Outcome::Admit);
        assert_eq!(
            get_refusal_reason(decide_without_usage(&policy, &request, Some(&build_revoked_profile()))),
            Some(Reason::Revoked),
            "{}",
            policy.mode
        );
    }
}
