//! The limit on peers' sessions, which bounds the resources that other agents can consume.

use std::{collections::BTreeMap, sync::Arc};

use doorkeep_domain::SessionId;
use parking_lot::Mutex;

use crate::model::{deferral::CapacityError, thread::Owner};

pub struct CapacityLimiter {
    max_sessions: u64,
    permits: Arc<Mutex<PermitTable>>,
}

#[derive(Default)]
struct PermitTable {
    next_key: u64,
    /// A permit for a new thread has no session id until its row exists.
    holders: BTreeMap<u64, (Owner, Option<SessionId>)>,
}

/// One unit of `max_sessions`, released on drop.
pub struct CapacityPermit {
    key: u64,
    permits: Arc<Mutex<PermitTable>>,
}

impl CapacityLimiter {
    pub fn new(max_sessions: u64) -> Self {
        Self { max_sessions, permits: Arc::default() }
    }

    pub fn try_acquire(&self, owner: Owner) -> Result<CapacityPermit, CapacityError> {
        let mut table = self.permits.lock();
        let owned_count = table.holders.values().filter(|(holder, _)| *holder == owner).count();
        let is_share_used = owned_count as u64 >= owner.compute_share(self.max_sessions);
        if is_share_used || table.holders.len() as u64 >= self.max_sessions {
            return Err(CapacityError { max_sessions: self.max_sessions, owner, is_share_used });
        }
        Ok(self.insert_permit(&mut table, owner))
    }

    /// For a session that outlived the previous service process, whose limit may have been higher.
    pub fn force_acquire(&self, owner: Owner) -> CapacityPermit {
        self.insert_permit(&mut self.permits.lock(), owner)
    }

    pub fn list_session_ids(&self) -> Vec<SessionId> {
        self.permits.lock().holders.values().filter_map(|&(_, session_id)| session_id).collect()
    }

    fn insert_permit(&self, table: &mut PermitTable, owner: Owner) -> CapacityPermit {
        table.next_key += 1;
        table.holders.insert(table.next_key, (owner, None));
        CapacityPermit { key: table.next_key, permits: self.permits.clone() }
    }
}

impl CapacityPermit {
    /// A session's owner changes when its peer gains or loses a grant.
    pub fn set_holder(&self, owner: Owner, session_id: SessionId) {
        self.permits.lock().holders.insert(self.key, (owner, Some(session_id)));
    }
}

impl Drop for CapacityPermit {
    fn drop(&mut self) {
        self.permits.lock().holders.remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use doorkeep_domain::PeerId;

    use super::*;

    const ALICE: Owner = Owner::Peer(PeerId([1; 16]));
    const BOB: Owner = Owner::Peer(PeerId([2; 16]));

    #[test]
    fn each_owner_is_limited_to_its_share() {
        for (owner, expected_count) in [(ALICE, 6), (Owner::Strangers, 2)] {
            let limiter = CapacityLimiter::new(8);
            let permits = Vec::from_iter(std::iter::from_fn(|| limiter.try_acquire(owner).ok()));
            assert_eq!(permits.len(), expected_count);
            assert!(limiter.try_acquire(owner).is_err_and(|error| error.is_share_used));
            assert!(limiter.try_acquire(BOB).is_ok());
        }
    }

    #[test]
    fn drop_releases_capacity_only_below_the_limit() {
        let limiter = CapacityLimiter::new(1);
        let (acquired, forced) = (limiter.try_acquire(ALICE).unwrap(), limiter.force_acquire(ALICE));
        drop(acquired);
        assert!(limiter.try_acquire(BOB).is_err_and(|error| !error.is_share_used));
        drop(forced);
        assert!(limiter.try_acquire(BOB).is_ok());
    }

    #[test]
    fn new_holder_frees_the_previous_owners_share() {
        let limiter = CapacityLimiter::new(4);
        let permit = limiter.try_acquire(Owner::Strangers).unwrap();
        permit.set_holder(ALICE, SessionId(7));
        assert!(limiter.try_acquire(Owner::Strangers).is_ok());
        assert_eq!(limiter.list_session_ids(), [SessionId(7)]);
    }
}
