//! The second check of an admitted message, just before its delivery.

use doorkeep_policy::{Level, Mode, Outcome, PeerProfile, Reason, Route, Source};

use crate::support::{
    MODES, ROUTES, build_first_contact_profile, build_granted_profile, build_pinned_profile, build_policy,
    build_request, build_revoked_profile, get_refusal_reason, with_allowed_operation, with_blocked_operation,
    with_expired_grant,
};

#[test]
fn recheck_uses_current_held_level_without_a_charge() {
    for route in ROUTES {
        let verdict = build_policy(Mode::Enforce)
            .recheck_request(&build_request("message", route), Some(&build_granted_profile(Level::Trusted)));
        assert_eq!((verdict.outcome, verdict.level, verdict.charge), (Outcome::Admit, Level::Trusted, None));
    }
}

#[test]
fn recheck_refuses_revoked_peer_in_every_mode() {
    for peer in [build_revoked_profile(), with_allowed_operation("message", build_revoked_profile())] {
        for policy in MODES.map(build_policy) {
            for route in ROUTES {
                let verdict = policy.recheck_request(&build_request("message", route), Some(&peer));
                assert_eq!(
                    get_refusal_reason(verdict),
                    Some(Reason::Revoked),
                    "{}, {route}: {peer:?}",
                    policy.mode
                );
            }
        }
    }
}

#[test]
fn recheck_refuses_after_any_loss_of_permission() {
    let recheck = |peer: Option<PeerProfile>| {
        get_refusal_reason(
            build_policy(Mode::Enforce)
                .recheck_request(&build_request("task-request", Route::Plaintext), peer.as_ref()),
        )
    };
    let trusted = || build_granted_profile(Level::Trusted);
    assert_eq!(recheck(None), Some(Reason::InsufficientTrust));
    assert_eq!(recheck(Some(build_granted_profile(Level::Verified))), Some(Reason::InsufficientTrust));
    assert_eq!(recheck(Some(with_expired_grant(trusted()))), Some(Reason::InsufficientTrust));
    assert_eq!(
        recheck(Some(with_blocked_operation("task-request", trusted()))),
        Some(Reason::OperationBlocked)
    );
}

#[test]
fn recheck_of_credential_requires_mutual_verification() {
    let outcomes = [Source::MutualVerified, Source::UserGranted].map(|source| {
        let peer = build_pinned_profile(Level::Trusted, source);
        build_policy(Mode::Enforce)
            .recheck_request(&build_request("credential-share", Route::Sealed), Some(&peer))
            .outcome
    });
    assert_eq!(outcomes, [Outcome::Admit, Outcome::Refuse]);
}

#[test]
fn recheck_under_enforce_refuses_mode_admitted_message() {
    let recheck = |mode| {
        get_refusal_reason(build_policy(mode).recheck_request(
            &build_request("message", Route::Plaintext),
            Some(&build_first_contact_profile()),
        ))
    };
    assert_eq!(recheck(Mode::DryRun), None);
    assert_eq!(recheck(Mode::Enforce), Some(Reason::InsufficientTrust));
}

#[test]
fn recheck_ignores_the_downgrade_rule() {
    let peer = PeerProfile { sealed_seen: true, ..build_granted_profile(Level::Verified) };
    let verdict =
        build_policy(Mode::Enforce).recheck_request(&build_request("message", Route::Plaintext), Some(&peer));
    assert_eq!(verdict.outcome, Outcome::Admit);
}
