//! Plaintext from a peer that is known to seal.

use doorkeep_policy::{Level, Mode, Outcome, PeerProfile, Reason, Route, Source};

use crate::support::{
    MODES, build_pinned_profile, build_policy, build_request, decide_without_usage, get_refusal_reason,
    with_expired_grant,
};

fn build_sealing_profile() -> PeerProfile {
    PeerProfile { sealed_seen: true, ..build_pinned_profile(Level::Trusted, Source::MutualVerified) }
}

#[test]
fn after_a_sealed_message_plaintext_is_refused_in_every_mode() {
    for policy in MODES.map(build_policy) {
        for operation in ["message", "task-request", "ping"] {
            let judge = |route| {
                get_refusal_reason(decide_without_usage(
                    &policy,
                    &build_request(operation, route),
                    Some(&build_sealing_profile()),
                ))
            };
            assert_eq!(judge(Route::Plaintext), Some(Reason::Downgrade), "{}: {operation}", policy.mode);
            assert_eq!(judge(Route::Sealed), None, "{}: {operation}", policy.mode);
        }
    }
}

#[test]
fn downgrade_rule_applies_after_grant_expires() {
    let verdict = decide_without_usage(
        &build_policy(Mode::Off),
        &build_request("message", Route::Plaintext),
        Some(&with_expired_grant(build_sealing_profile())),
    );
    assert_eq!(get_refusal_reason(verdict), Some(Reason::Downgrade));
}

#[test]
fn plaintext_acks_and_pairing_steps_are_not_downgrades() {
    for operation in ["ack", "pair-invite-accept"] {
        let verdict = decide_without_usage(
            &build_policy(Mode::Enforce),
            &build_request(operation, Route::Plaintext),
            Some(&build_sealing_profile()),
        );
        assert_eq!(verdict.outcome, Outcome::Consume, "{operation}");
    }
}

#[test]
fn plaintext_flag_disables_only_the_downgrade_rule() {
    let peer = PeerProfile { plaintext: true, ..build_sealing_profile() };
    let judge = |operation| {
        get_refusal_reason(decide_without_usage(
            &build_policy(Mode::Enforce),
            &build_request(operation, Route::Plaintext),
            Some(&peer),
        ))
    };
    assert_eq!(judge("message"), None);
    assert_eq!(judge("spawn"), Some(Reason::InsufficientTrust));
    assert_eq!(judge("credential-share"), Some(Reason::PlaintextCredential));
}
