//! The form rule takes precedence over all others.

use doorkeep_policy::{AuthorizationRequest, Level, PeerProfile, Reason, Route, Rule};

use crate::support::{
    MODES, ROUTES, build_granted_profile, build_policy, build_request, decide_without_usage,
    get_refusal_reason,
};

#[test]
fn defect_is_refused_for_every_level_mode_and_operation() {
    let peer = build_granted_profile(Level::Autonomous);
    for policy in MODES.map(build_policy) {
        for route in ROUTES {
            for operation in ["message", "ping", "ack", "pair-verify"] {
                let request = AuthorizationRequest {
                    defect: Some(Reason::WrongRecipient),
                    ..build_request(operation, route)
                };
                let verdict = decide_without_usage(&policy, &request, Some(&peer));
                assert_eq!(
                    get_refusal_reason(verdict),
                    Some(Reason::WrongRecipient),
                    "{}: {request:?}",
                    policy.mode
                );
                assert_eq!((verdict.rule, verdict.charge), (Rule::Form, None));
            }
        }
    }
}

#[test]
fn sealed_message_requires_a_pinned_key_despite_a_grant() {
    let peer = PeerProfile { pinned_key: None, ..build_granted_profile(Level::Autonomous) };
    for policy in MODES.map(build_policy) {
        let verdict = decide_without_usage(&policy, &build_request("message", Route::Sealed), Some(&peer));
        assert_eq!(get_refusal_reason(verdict), Some(Reason::UnknownKey), "{}", policy.mode);
    }
}
