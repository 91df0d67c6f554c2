//! The verdict engine: the policy, the read-write connection, and the indexes that verdicts use.

use std::{collections::hash_map::Entry, sync::Arc};

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::{
    AuthorizationRequest, Mode, Operation, Policy, Reason, Route, check_credential_transfer,
};
use foldhash::{HashMap, HashMapExt};
use parking_lot::Mutex;
use rusqlite::Connection;

use crate::{
    engine::{
        batch::{BatchJudge, JudgedBatch},
        clock_monitor::ClockMonitor,
        decision::{build_verdict, decide_uncharged, get_sender, to_authorization_request},
    },
    error::Result,
    model::{
        audit::AuditContext,
        verdict::{Verdict, VerdictRequest},
    },
    peer_name::resolve_peer,
    store::{
        TrustStore, audit, charges::ChargeIndex, contacts, invites, profile_filter::ProfileFilter, profiles,
        state,
    },
};

/// Only the service's thread locks it, and never across an `await`, so the lock is uncontended.
pub type SharedEngine = Arc<Mutex<VerdictEngine>>;

/// Unlike other services' stores, it runs SQLite on the runtime's thread, because a verdict takes less time
/// than a hop to another thread. Every other use of its connection delays verdicts, and so must be short.
pub struct VerdictEngine {
    store: TrustStore,
    policy: Policy,
    charge_index: ChargeIndex,
    filter: ProfileFilter,
    clock_monitor: ClockMonitor,
}

/// How to send a message to a peer.
pub struct SendPlan {
    pub peer: PeerId,
    /// `None` for plaintext.
    pub sealing_key: Option<[u8; 32]>,
    pub refusal: Option<Reason>,
}

impl VerdictEngine {
    /// A stored mode overrides that of `default_policy`.
    pub fn new(store: TrustStore, default_policy: Policy) -> rusqlite::Result<Self> {
        let db = store.get_connection();
        Ok(Self {
            policy: Policy { mode: state::load_mode(db)?.unwrap_or(default_policy.mode), ..default_policy },
            charge_index: ChargeIndex::load_from(db)?,
            filter: ProfileFilter::load_with_trigger(db)?,
            clock_monitor: ClockMonitor::load_from(db)?,
            store,
        })
    }

    pub fn get_policy(&self) -> &Policy {
        &self.policy
    }

    pub fn get_store(&self) -> &TrustStore {
        &self.store
    }

    pub fn get_connection(&self) -> &Connection {
        self.store.get_connection()
    }

    /// Returns the current time, after adjusting stored times for any step of the system clock. Call it before
    /// writing an expiry, or comparing one with the time.
    pub fn apply_clock_step(&mut self) -> Result<Timestamp> {
        self.clock_monitor.apply_clock_step(&self.store)
    }

    pub fn save_clock(&self) -> rusqlite::Result<()> {
        self.clock_monitor.save_to(self.get_connection())
    }

    pub fn get_retention_time(&self) -> Timestamp {
        self.clock_monitor.get_retention_time()
    }

    /// Judges `requests` in order. Either every effect is stored or, on an error, none.
    pub fn judge_batch(&mut self, requests: &[VerdictRequest]) -> Result<JudgedBatch> {
        let now = self.apply_clock_step()?;
        Ok(self.store.run_transaction(|db| {
            BatchJudge::new(db, &self.policy, &self.filter, &mut self.charge_index)?.judge_all(requests, now)
        })?)
    }

    /// Judges admitted messages again at the current time, without budgets or effects.
    pub fn recheck_batch(&mut self, messages: &[VerdictRequest]) -> Result<Vec<Verdict>> {
        let now = self.apply_clock_step()?;
        let db = self.get_connection();
        // One read transaction is faster than an implicit one for each sender.
        let _snapshot = (messages.len() > 1).then(|| db.unchecked_transaction()).transpose()?;
        let (mut rows, mut verdicts) = (HashMap::new(), Vec::with_capacity(messages.len()));
        for message in messages {
            let peer = get_sender(message);
            let row = match rows.entry(peer) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.filter.find_profile(db, peer)?),
            };
            let request = AuthorizationRequest { time: now, ..to_authorization_request(message, now) };
            let decision = self.policy.recheck_request(&request, row.as_ref().map(|row| &row.profile));
            verdicts.push(build_verdict(&self.policy, &request, &decision, row.as_deref()));
        }
        Ok(verdicts)
    }

    /// Returns the verdict that a new message would get, with budgets and without effects.
    pub fn simulate_verdict(
        &mut self,
        sender_name: &str,
        operation: Operation,
        route: Route,
    ) -> Result<Verdict> {
        let request = AuthorizationRequest { operation, route, defect: None, time: self.apply_clock_step()? };
        let db = self.get_connection();
        let row = profiles::find_profile(db, resolve_peer(db, sender_name)?)?;
        let decision = decide_uncharged(&self.policy, &request, row.as_ref(), &state::load_shared_usage(db)?);
        Ok(build_verdict(&self.policy, &request, &decision, row.as_ref()))
    }

    /// Returns the key that verifies and decrypts the envelopes of `peer`.
    pub fn find_public_key(&self, peer: PeerId) -> Result<Option<[u8; 32]>> {
        let db = self.get_connection();
        Ok(match profiles::find_profile(db, peer)?.and_then(|row| row.profile.pinned_key) {
            None => invites::find_waiting_host_key(db, peer)?,
            pinned_key => pinned_key,
        })
    }

    pub fn plan_send(&mut self, peer_name: &str, operation: Operation, is_reply: bool) -> Result<SendPlan> {
        let now = self.apply_clock_step()?;
        let db = self.get_connection();
        let peer = resolve_peer(db, peer_name)?;
        let profile = profiles::find_profile(db, peer)?.map(|row| row.profile);
        let sealing_key =
            profile.as_ref().filter(|profile| !profile.plaintext).and_then(|profile| profile.pinned_key);
        let route = if sealing_key.is_some() { Route::Sealed } else { Route::Plaintext };
        let refusal = check_credential_transfer(route, profile.as_ref(), now)
            .err()
            .filter(|_| operation == Operation::CREDENTIAL);
        // A stranger that the mode admits gets replies, which must not make it a contact.
        if !is_reply {
            contacts::insert_contact(db, peer)?;
        }
        Ok(SendPlan { peer, sealing_key, refusal })
    }

    /// Returns the previous mode.
    pub fn set_mode(&mut self, mode: Mode, context: AuditContext) -> Result<Mode> {
        self.store.run_durable_transaction(|db| {
            state::save_mode(db, mode)?;
            audit::insert_entry(db, context, None, self.policy.mode.into(), mode.into())
        })?;
        Ok(std::mem::replace(&mut self.policy.mode, mode))
    }

    /// See [`ChargeIndex::prune_batch`].
    pub fn prune_charge_batch(&mut self, cursor: i64, cutoff: Timestamp) -> rusqlite::Result<Option<i64>> {
        self.charge_index.prune_batch(self.store.get_connection(), cursor, cutoff)
    }
}
