//! Our verdicts against those recorded from instar's gate, which sees the sealed route only.
//!
//! The recording's `size` and `replay` sections are not the policy's: the envelope parser limits a body's
//! size, and the message id index detects a replay.

use std::{collections::BTreeSet, env, fs, path::Path};

use doorkeep_policy::{
    AuthorizationRequest, Level, Mode, Operation, Outcome, PeerProfile, Reason, Route, Source,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::support::{
    BudgetTracker, build_granted_profile, build_pinned_profile, build_policy, build_request,
    decide_without_usage, with_blocked_operation,
};

/// A verdict in terms that both implementations have.
#[derive(Clone, Copy, Debug, PartialEq)]
enum CommonVerdict {
    Admit(Level),
    Consume,
    Refuse(Reason),
}

/// An intentional difference from instar.
struct Difference {
    rule: &'static str,
    applies_to: fn(&Case) -> bool,
}

#[derive(Debug)]
struct Case<'a> {
    profile: &'a str,
    kind: &'a str,
    instar: CommonVerdict,
    doorkeep: CommonVerdict,
}

const TOO_LOW: CommonVerdict = CommonVerdict::Refuse(Reason::InsufficientTrust);
const UNPAIRED: CommonVerdict = CommonVerdict::Refuse(Reason::CredentialNotVerified);

const FORM: Difference = Difference {
    rule: "form: without a profile there is no pinned key, so every sealed message is refused",
    applies_to: |case| {
        matches!(case.profile, "no-profile" | "trusted-name-keyed")
            && case.doorkeep == CommonVerdict::Refuse(Reason::UnknownKey)
    },
};

const VERDICT_DIFFERENCES: &[Difference] = &[
    FORM,
    Difference {
        rule: "operation: `chat` and a null `type` are messages on both routes",
        applies_to: |case| {
            let held = build_profile(case.profile).map(|profile| CommonVerdict::Admit(profile.level));
            matches!(case.kind, "chat" | "(null)") && case.instar == TOO_LOW && Some(case.doorkeep) == held
        },
    },
    Difference {
        rule: "ack: acks and pairing messages are consumed at every level",
        applies_to: |case| {
            matches!(case.kind, "ack" | "pair-verify") && case.doorkeep == CommonVerdict::Consume
        },
    },
    Difference {
        rule: "credential: it has a rule of its own, whose refusal names the missing pairing",
        applies_to: |case| {
            case.kind == "credential-share" && (case.instar, case.doorkeep) == (TOO_LOW, UNPAIRED)
        },
    },
    Difference {
        rule: "probe: it is answered by ingress, and reaches no session",
        applies_to: |case| {
            matches!(
                (case.kind, case.instar, case.doorkeep),
                ("ping" | "health", CommonVerdict::Admit(_), CommonVerdict::Consume)
            )
        },
    },
    Difference {
        rule: "table: a block wins over the level",
        applies_to: |case| {
            (case.profile, case.kind) == ("trusted-task-request-blocked", "task-request")
                && case.doorkeep == CommonVerdict::Refuse(Reason::OperationBlocked)
        },
    },
    Difference {
        rule: "table: a peer that the operator set to `untrusted` is refused as revoked",
        applies_to: |case| {
            (case.profile, case.instar, case.doorkeep)
                == ("untrusted", TOO_LOW, CommonVerdict::Refuse(Reason::Revoked))
        },
    },
];

const PAIRING_DIFFERENCES: &[Difference] = &[
    FORM,
    Difference {
        rule: "credential: no setting admits one from a peer that is not mutually verified",
        applies_to: |case| case.profile != "trusted-mutual-verified" && case.doorkeep == UNPAIRED,
    },
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recorded {
    profile: String,
    #[serde(default)]
    content: Value,
    /// Replaces `content` in the section on pairing.
    #[serde(rename = "type")]
    kind: Option<Value>,
    action: String,
    reason: Option<String>,
    trust_level: Option<Level>,
}

impl Recorded {
    fn build_case(&self) -> Case<'_> {
        let (kind, operation) = match self.kind.as_ref().or(self.content.get("type")) {
            None => ("(absent)", Operation::from_body(None, "x")),
            Some(Value::Null) => ("(null)", Operation::from_body(None, "x")),
            Some(Value::String(kind)) => (kind.as_str(), Operation::from_body(Some(kind), "x")),
            Some(_) => ("(not a string)", Operation::INVALID),
        };
        let request = AuthorizationRequest { operation, ..build_request("", Route::Sealed) };
        let verdict = decide_without_usage(
            &build_policy(Mode::Enforce),
            &request,
            build_profile(&self.profile).as_ref(),
        );
        let doorkeep = match verdict.outcome {
            Outcome::Admit => CommonVerdict::Admit(verdict.level),
            Outcome::Consume => CommonVerdict::Consume,
            Outcome::Refuse => CommonVerdict::Refuse(verdict.reason.expect("a refusal has a reason")),
        };
        let instar = match (self.action.as_str(), self.reason.as_deref(), self.trust_level) {
            ("pass", _, Some(level)) => CommonVerdict::Admit(level),
            ("block", Some("insufficient_trust"), _) => TOO_LOW,
            ("block", Some("credential_not_mutually_verified"), _) => UNPAIRED,
            unknown => panic!("an unknown verdict: {unknown:?}"),
        };
        Case { profile: &self.profile, kind, instar, doorkeep }
    }
}

fn load_section<T: DeserializeOwned>(name: &str) -> Vec<T> {
    let directory = env::var_os("DOORKEEP_VECTORS").expect("DOORKEEP_VECTORS names the vectors' directory");
    let json = fs::read(Path::new(&directory).join("gate-verdicts.json")).expect("the recording is readable");
    let mut sections: Value = serde_json::from_slice(&json).expect("the recording is JSON");
    let rows: Vec<T> = serde_json::from_value(sections[name].take()).expect("the section is a list of rows");
    assert!(!rows.is_empty(), "{name} is empty");
    rows
}

fn build_profile(name: &str) -> Option<PeerProfile> {
    match name {
        // A profile keyed by a name belongs to no fingerprint.
        "no-profile" | "trusted-name-keyed" => None,
        "verified-setup-default" => Some(build_pinned_profile(Level::Verified, Source::SetupDefault)),
        "trusted-mutual-verified" => Some(build_pinned_profile(Level::Trusted, Source::MutualVerified)),
        "trusted-task-request-blocked" => {
            Some(with_blocked_operation("task-request", build_granted_profile(Level::Trusted)))
        }
        level => {
            Some(build_granted_profile(level.parse().expect("any other profile is named after its level")))
        }
    }
}

fn assert_differences_explained(rows: &[Recorded], differences: &[Difference]) {
    let mut unused: BTreeSet<_> = differences.iter().map(|difference| difference.rule).collect();
    for case in rows.iter().map(Recorded::build_case).filter(|case| case.doorkeep != case.instar) {
        let Some(difference) = differences.iter().find(|difference| (difference.applies_to)(&case)) else {
            panic!("no rule explains {case:?}");
        };
        unused.remove(difference.rule);
    }
    assert!(unused.is_empty(), "these rules no longer make a difference: {unused:?}");
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn a_rule_explains_every_verdict_that_differs() {
    assert_differences_explained(&load_section("verdicts"), VERDICT_DIFFERENCES);
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn a_rule_explains_every_verdict_on_a_credential_that_differs() {
    assert_differences_explained(&load_section("verified_pairing"), PAIRING_DIFFERENCES);
}

#[test]
#[ignore = "needs the recorded vectors in DOORKEEP_VECTORS"]
fn default_budget_limits_match_instar() {
    #[derive(Debug, Deserialize)]
    struct Limit {
        profile: String,
        #[serde(rename = "type")]
        kind: String,
        passed_before_block: u64,
        reason: String,
    }
    for limit in load_section::<Limit>("default_limits") {
        // A key is pinned without a grant, or the form rule would refuse before any budget.
        let peer = match limit.profile.as_str() {
            "no-profile" | "untrusted" => Some(build_pinned_profile(Level::Untrusted, Source::SetupDefault)),
            name => build_profile(name),
        };
        let (accepted_count, reason) = BudgetTracker::default().exhaust_budget(
            &build_policy(Mode::Enforce),
            &build_request(&limit.kind, Route::Sealed),
            peer.as_ref(),
        );
        assert_eq!(
            (accepted_count, &reason.to_string()),
            (limit.passed_before_block, &limit.reason),
            "{limit:?}"
        );
    }
}
