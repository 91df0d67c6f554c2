//! The authorization decision: one function for both routes and all three modes.

use doorkeep_domain::Timestamp;

use crate::{
    budget::Usage,
    level_table::{Level, LevelTable},
    operation::Operation,
    profile::{PeerProfile, Source},
    verdict::{BudgetKind, BudgetScope, Charge, Outcome, Reason, Rule, Verdict},
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    Enforce,
    DryRun,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Route {
    Plaintext,
    Sealed,
}

/// The only attributes of a message that the policy reads.
#[derive(Clone, Copy, Debug)]
pub struct AuthorizationRequest<'a> {
    pub operation: Operation<'a>,
    pub route: Route,
    /// The validation error that the envelope's parser found, if any.
    pub defect: Option<Reason>,
    pub time: Timestamp,
}

#[derive(Clone, Copy, Debug)]
pub enum BudgetState<'a> {
    Uncharged {
        peer: &'a Usage,
        shared: &'a Usage,
    },
    /// The message was charged when it was first judged.
    Charged,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub mode: Mode,
    pub levels: LevelTable,
}

impl Policy {
    pub fn decide(
        &self,
        request: &AuthorizationRequest,
        profile: Option<&PeerProfile>,
        budgets: BudgetState,
    ) -> Verdict {
        let held_level = profile.map_or(Level::Untrusted, |profile| profile.get_held_level(request.time));
        let build_uncharged_verdict = |outcome, rule, reason| Verdict {
            outcome,
            level: held_level,
            held_level,
            rule,
            reason,
            charge: None,
        };
        let refuse = |reason: Reason| build_uncharged_verdict(Outcome::Refuse, reason.rule(), Some(reason));

        if let Some(defect) = find_form_defect(request, profile) {
            return refuse(defect);
        }
        if request.operation == Operation::ACK {
            return build_uncharged_verdict(Outcome::Consume, Rule::Ack, None);
        }
        if request.operation.is_pairing() {
            return build_uncharged_verdict(Outcome::Consume, Rule::Pairing, None);
        }
        if let Err(reason) = check_mode_independent_rules(request, profile, held_level) {
            return refuse(reason);
        }

        let is_permissive = self.mode != Mode::Enforce && request.route == Route::Plaintext;
        let (outcome, rule, kind) = match request.operation {
            operation if operation.is_probe() => (Outcome::Consume, Rule::Probe, BudgetKind::Probes),
            Operation::CREDENTIAL => (Outcome::Admit, Rule::Credential, BudgetKind::Messages),
            _ => (Outcome::Admit, Rule::Table, BudgetKind::Messages),
        };
        if outcome == Outcome::Admit && profile.is_some_and(|it| it.is_revoked(request.time)) {
            return refuse(Reason::Revoked);
        }
        let accept = |rule, reason, charge| {
            let level = if is_permissive && outcome == Outcome::Admit { Level::Verified } else { held_level };
            Verdict { outcome, level, held_level, rule, reason, charge }
        };
        let check_budget = |scope, level| match budgets {
            BudgetState::Charged => Ok(None),
            BudgetState::Uncharged { peer, shared } => {
                (if scope == BudgetScope::Peer { peer } else { shared })
                    .check_limits(kind, self.levels.get_permissions(level), request.time)
                    .map(|()| Some(Charge { scope, kind }))
            }
        };

        let permission = self.check_permission(request, profile, held_level);
        match permission.and_then(|()| check_budget(BudgetScope::Peer, held_level)) {
            Ok(charge) => accept(rule, None, charge),
            Err(reason) if !is_permissive => refuse(reason),
            Err(reason) => match check_budget(BudgetScope::Shared, Level::Autonomous) {
                Ok(charge) => accept(Rule::Mode, Some(reason), charge),
                Err(_) => refuse(Reason::SharedBudgetSpent),
            },
        }
    }

    /// Judges an admitted message again, by the mode, the held level and the operation alone.
    pub fn recheck_request(&self, request: &AuthorizationRequest, profile: Option<&PeerProfile>) -> Verdict {
        // Plaintext that arrived before the peer's first sealed message was not a downgrade.
        let profile = profile.map(|profile| PeerProfile { sealed_seen: false, ..profile.clone() });
        self.decide(request, profile.as_ref(), BudgetState::Charged)
    }

    fn check_permission(
        &self,
        request: &AuthorizationRequest,
        profile: Option<&PeerProfile>,
        held_level: Level,
    ) -> Result<(), Reason> {
        let name = request.operation.name();
        let is_allowed_by_level =
            || self.levels.find_required_level(name).is_some_and(|required| held_level >= required);
        let is_allowed_explicitly =
            || profile.is_some_and(|it| it.is_active(request.time) && contains_operation(&it.allowed, name));
        match request.operation {
            Operation::CREDENTIAL => Ok(()),
            operation
                if operation != Operation::INVALID && (is_allowed_by_level() || is_allowed_explicitly()) =>
            {
                Ok(())
            }
            _ => Err(Reason::InsufficientTrust),
        }
    }
}

fn find_form_defect(request: &AuthorizationRequest, profile: Option<&PeerProfile>) -> Option<Reason> {
    // Ingress also decrypts envelopes with the key in an accepted invite, which is valid only for pairing.
    let is_unpinned = request.route == Route::Sealed && profile.is_none_or(|it| it.pinned_key.is_none());
    request.defect.or((is_unpinned && !request.operation.is_pairing()).then_some(Reason::UnknownKey))
}

/// Checks the rules that apply in every mode.
fn check_mode_independent_rules(
    request: &AuthorizationRequest,
    profile: Option<&PeerProfile>,
    held_level: Level,
) -> Result<(), Reason> {
    let is_plaintext = request.route == Route::Plaintext;
    if request.operation == Operation::CREDENTIAL {
        check_credential_transfer(request.route, profile, request.time)?;
    }
    if is_plaintext && profile.is_some_and(|it| it.sealed_seen && !it.plaintext) {
        return Err(Reason::Downgrade);
    }
    if is_plaintext && request.operation.is_probe() && held_level == Level::Untrusted {
        return Err(Reason::UntrustedProbe);
    }
    if profile.is_some_and(|it| it.is_blocked() || contains_operation(&it.blocked, request.operation.name()))
    {
        return Err(Reason::OperationBlocked);
    }
    Ok(())
}

/// Checks that a credential may be sent to, or received from, the peer with `profile` over `route`.
pub fn check_credential_transfer(
    route: Route,
    profile: Option<&PeerProfile>,
    time: Timestamp,
) -> Result<(), Reason> {
    match (route, profile) {
        (Route::Plaintext, _) => Err(Reason::PlaintextCredential),
        (_, Some(it)) if it.source == Source::MutualVerified && it.get_held_level(time) >= Level::Trusted => {
            Ok(())
        }
        _ => Err(Reason::CredentialNotVerified),
    }
}

fn contains_operation(operations: &[String], name: &str) -> bool {
    operations.iter().any(|operation| operation == name)
}
