//! Which budget a message is charged to, and when it is exhausted.

use std::time::Duration;

use doorkeep_domain::{DAY, HOUR};
use doorkeep_policy::{
    AuthorizationRequest, BudgetKind, BudgetScope, BudgetState, Charge, Level, Mode, Outcome, Reason, Route,
    Rule, Source,
};

use crate::support::{
    BudgetTracker, MODES, NOW, ROUTES, build_granted_profile, build_pinned_profile, build_policy,
    build_request, decide_without_usage, get_refusal_reason,
};

#[test]
fn each_level_has_its_hourly_budget_on_both_routes() {
    for (level, limit) in [(Level::Verified, 10), (Level::Trusted, 50), (Level::Autonomous, 500)] {
        for route in ROUTES {
            let exhaustion = BudgetTracker::default().exhaust_budget(
                &build_policy(Mode::Enforce),
                &build_request("message", route),
                Some(&build_granted_profile(level)),
            );
            assert_eq!(exhaustion, (limit, Reason::RateLimitedHourly), "{level}, {route}");
        }
    }
}

#[test]
fn each_level_has_its_daily_budget() {
    let policy = build_policy(Mode::Enforce);
    for (level, limit) in [(Level::Verified, 50), (Level::Trusted, 200), (Level::Autonomous, 10_000)] {
        let (peer, mut budgets) = (build_granted_profile(level), BudgetTracker::default());
        let mut exhaust_at = |time| {
            budgets.exhaust_budget(
                &policy,
                &AuthorizationRequest { time, ..build_request("message", Route::Plaintext) },
                Some(&peer),
            )
        };

        let accepted_count: u64 = (0..24_u32).map(|hour| exhaust_at(NOW + hour * HOUR).0).sum();
        assert_eq!(accepted_count, limit, "{level}");
        assert_eq!(
            exhaust_at(NOW + DAY - Duration::from_millis(1)),
            (0, Reason::RateLimitedDaily),
            "{level}"
        );
        assert_ne!(exhaust_at(NOW + DAY).0, 0, "{level}");
    }
}

#[test]
fn capacity_returns_an_hour_after_arrival() {
    let (policy, peer, mut budgets) =
        (build_policy(Mode::Enforce), build_granted_profile(Level::Verified), BudgetTracker::default());
    let accepted_count = [NOW, NOW + HOUR - Duration::from_millis(1), NOW + HOUR].map(|time| {
        budgets
            .exhaust_budget(
                &policy,
                &AuthorizationRequest { time, ..build_request("message", Route::Plaintext) },
                Some(&peer),
            )
            .0
    });
    assert_eq!(accepted_count, [10, 0, 10]);
}

#[test]
fn each_level_has_its_probe_budget() {
    let limits =
        [(Level::Untrusted, 5), (Level::Verified, 20), (Level::Trusted, 100), (Level::Autonomous, 500)];
    for (level, limit) in limits {
        let exhaustion = BudgetTracker::default().exhaust_budget(
            &build_policy(Mode::Enforce),
            &build_request("ping", Route::Sealed),
            Some(&build_granted_profile(level)),
        );
        assert_eq!(exhaustion, (limit, Reason::ProbeRateLimited), "{level}");
    }
}

#[test]
fn probes_and_messages_have_separate_budgets() {
    let (policy, peer, mut budgets) =
        (build_policy(Mode::Enforce), build_granted_profile(Level::Verified), BudgetTracker::default());
    let accepted_count = ["message", "query", "ping", "health"].map(|operation| {
        budgets.exhaust_budget(&policy, &build_request(operation, Route::Plaintext), Some(&peer)).0
    });
    assert_eq!(accepted_count, [10, 0, 20, 0]);
}

#[test]
fn a_credential_is_charged_like_any_message() {
    let peer = build_pinned_profile(Level::Trusted, Source::MutualVerified);
    let exhaustion = BudgetTracker::default().exhaust_budget(
        &build_policy(Mode::Enforce),
        &build_request("credential-share", Route::Sealed),
        Some(&peer),
    );
    assert_eq!(exhaustion, (50, Reason::RateLimitedHourly));
}

#[test]
fn refusals_acks_and_pairing_steps_are_not_charged() {
    let peer = build_granted_profile(Level::Verified);
    for operation in ["spawn", "credential-share", "ack", "pair-verify"] {
        let verdict = decide_without_usage(
            &build_policy(Mode::Enforce),
            &build_request(operation, Route::Plaintext),
            Some(&peer),
        );
        assert_eq!(verdict.charge, None, "{operation}");
    }
}

#[test]
fn sealed_route_budget_applies_in_every_mode() {
    for policy in MODES.map(build_policy) {
        let exhaustion = BudgetTracker::default().exhaust_budget(
            &policy,
            &build_request("message", Route::Sealed),
            Some(&build_granted_profile(Level::Verified)),
        );
        assert_eq!(exhaustion, (10, Reason::RateLimitedHourly), "{}", policy.mode);
    }
}

#[test]
fn mode_admitted_messages_share_the_autonomous_budget() {
    for policy in [Mode::DryRun, Mode::Off].map(build_policy) {
        let (request, mut budgets) = (build_request("message", Route::Plaintext), BudgetTracker::default());
        assert_eq!(budgets.exhaust_budget(&policy, &request, None), (500, Reason::SharedBudgetSpent));
        // Strangers have not consumed a granted peer's budget.
        assert_eq!(
            budgets.exhaust_budget(&policy, &request, Some(&build_granted_profile(Level::Verified))).0,
            10
        );
    }
}

#[test]
fn dry_run_charges_shared_budget_after_peer_budget_is_exhausted() {
    let (policy, peer, mut budgets) =
        (build_policy(Mode::DryRun), build_granted_profile(Level::Verified), BudgetTracker::default());
    let mut send = || {
        let verdict =
            budgets.judge_request(&policy, &build_request("message", Route::Plaintext), Some(&peer));
        (verdict.outcome, verdict.rule, verdict.reason, verdict.charge)
    };
    let build_charge = |scope| Some(Charge { scope, kind: BudgetKind::Messages });
    for _ in 0..10 {
        assert_eq!(send(), (Outcome::Admit, Rule::Table, None, build_charge(BudgetScope::Peer)));
    }
    assert_eq!(
        send(),
        (Outcome::Admit, Rule::Mode, Some(Reason::RateLimitedHourly), build_charge(BudgetScope::Shared))
    );
}

#[test]
fn charged_message_is_judged_again_without_a_charge() {
    let peer = build_granted_profile(Level::Verified);
    let judge = |mode, operation| {
        build_policy(mode).decide(
            &build_request(operation, Route::Plaintext),
            Some(&peer),
            BudgetState::Charged,
        )
    };
    for verdict in [judge(Mode::Enforce, "message"), judge(Mode::DryRun, "spawn")] {
        assert_eq!((verdict.outcome, verdict.charge), (Outcome::Admit, None));
    }
    assert_eq!(get_refusal_reason(judge(Mode::Enforce, "spawn")), Some(Reason::InsufficientTrust));
}
