//! Judging a batch in one transaction. Each sender's profile is read once and written once.

use std::collections::hash_map::Entry;

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::{
    BudgetScope, BudgetState, Charge, Mode, Outcome, PeerProfile, Policy, Route, Rule, Usage,
};
use foldhash::{HashMap, HashMapExt};
use rusqlite::{Connection, Result};

use crate::{
    engine::decision::{build_verdict, decide_uncharged, get_sender, to_authorization_request},
    model::{
        profile::ProfileRow,
        verdict::{Verdict, VerdictRequest},
    },
    store::{
        charges::{ChargeIndex, ChargeKey, PendingCharges},
        profile_filter::ProfileFilter,
        profiles, state,
    },
};

/// At this count, a stranger that only the mode admits no longer gets a profile.
const MAX_FIRST_CONTACT_PROFILES: u64 = 10_000;

pub struct JudgedBatch {
    /// One for each request, in the same order.
    pub verdicts: Vec<Verdict>,
    pub time: Timestamp,
    /// The first-contact profiles that the batch created.
    pub created_profile_count: u64,
}

pub struct BatchJudge<'a> {
    db: &'a Connection,
    policy: &'a Policy,
    filter: &'a ProfileFilter,
    charge_index: &'a mut ChargeIndex,
    pending_charges: PendingCharges,
    senders: HashMap<PeerId, SenderState>,
    shared_usage: Usage,
    is_shared_usage_dirty: bool,
    created_profile_count: u64,
    /// The first-contact profiles before this batch. It is queried when the first new one is needed.
    initial_first_contact_count: Option<u64>,
}

struct SenderState {
    row: Option<Box<ProfileRow>>,
    is_dirty: bool,
}

impl<'a> BatchJudge<'a> {
    pub fn new(
        db: &'a Connection,
        policy: &'a Policy,
        filter: &'a ProfileFilter,
        charge_index: &'a mut ChargeIndex,
    ) -> Result<Self> {
        Ok(Self {
            db,
            policy,
            filter,
            charge_index,
            pending_charges: PendingCharges::default(),
            senders: HashMap::new(),
            shared_usage: if policy.mode == Mode::Enforce {
                Usage::default()
            } else {
                state::load_shared_usage(db)?
            },
            is_shared_usage_dirty: false,
            created_profile_count: 0,
            initial_first_contact_count: None,
        })
    }

    /// Judges `requests` in order, and writes their effects.
    pub fn judge_all(mut self, requests: &[VerdictRequest], now: Timestamp) -> Result<JudgedBatch> {
        self.senders.reserve(requests.len());
        let mut verdicts = Vec::with_capacity(requests.len());
        for request in requests {
            verdicts.push(self.judge_request(request, now)?);
        }
        for row in self.senders.values().filter(|sender| sender.is_dirty).flat_map(|sender| &sender.row) {
            profiles::save_traffic(self.db, row)?;
        }
        if self.is_shared_usage_dirty {
            state::save_shared_usage(self.db, &self.shared_usage)?;
        }
        self.charge_index.save_charges(self.db, self.pending_charges)?;
        Ok(JudgedBatch { verdicts, time: now, created_profile_count: self.created_profile_count })
    }

    fn judge_request(&mut self, message: &VerdictRequest, now: Timestamp) -> Result<Verdict> {
        let (peer, request) = (get_sender(message), to_authorization_request(message, now));
        let sender = match self.senders.entry(peer) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(SenderState { row: self.filter.find_profile(self.db, peer)?, is_dirty: false })
            }
        };

        let row = sender.row.as_deref();
        let mut decision = decide_uncharged(self.policy, &request, row, &self.shared_usage);
        let mut is_repeat = false;
        // Only a decision that reached the budget rule can depend on an earlier charge.
        if decision.charge.is_some() || decision.rule == Rule::Budget {
            let key = ChargeKey::new(peer, &message.message_id, request.operation);
            is_repeat = self.charge_index.is_charged(self.db, &self.pending_charges, key)?;
            if is_repeat {
                decision = self.policy.decide(&request, row.map(|row| &row.profile), BudgetState::Charged);
            } else if decision.charge.is_some() {
                self.pending_charges.add_charge(key, request.time);
            }
        }
        let verdict = Verdict { is_repeat, ..build_verdict(self.policy, &request, &decision, row) };

        let Some(Charge { scope, kind }) = decision.charge else { return Ok(verdict) };
        if scope == BudgetScope::Shared {
            self.shared_usage.add_charge(kind, request.time);
            self.is_shared_usage_dirty = true;
        }
        let is_admitted = decision.outcome == Outcome::Admit;
        if is_admitted && sender.row.is_none() {
            let initial_count = match self.initial_first_contact_count {
                Some(count) => count,
                None => *self.initial_first_contact_count.insert(profiles::count_first_contacts(self.db)?),
            };
            if initial_count + self.created_profile_count < MAX_FIRST_CONTACT_PROFILES {
                let row = ProfileRow::new(peer, PeerProfile::new_first_contact(), request.time);
                profiles::save_profile(self.db, &row)?;
                sender.row = Some(row.into());
                self.created_profile_count += 1;
            }
        }
        if let Some(row) = &mut sender.row {
            if scope == BudgetScope::Peer {
                row.usage.add_charge(kind, request.time);
            }
            if is_admitted {
                row.message_count += 1;
                row.last_seen = row.last_seen.max(Some(request.time));
                if request.route == Route::Sealed {
                    row.profile.record_sealed_message(message.may_be_credential);
                }
            }
            sender.is_dirty = true;
        }
        Ok(verdict)
    }
}
