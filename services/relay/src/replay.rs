//! The recently accepted message ids, for rejecting duplicates.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use doorkeep_domain::{MessageId, PeerId, Timestamp};
use hashlink::LinkedHashMap;

/// A keyed hash of a sender and a message id. The hash key is secret, so that no client can construct
/// a collision with another sender's id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MessageKey(u64);

pub struct ReplayWindow {
    duration: Duration,
    capacity: usize,
    hasher: RandomState,
    /// When each key expires, in order of insertion.
    expiries: LinkedHashMap<MessageKey, Timestamp>,
}

impl ReplayWindow {
    pub fn new(duration: Duration, capacity: usize) -> Self {
        Self { duration, capacity, hasher: RandomState::new(), expiries: LinkedHashMap::new() }
    }

    pub fn compute_key(&self, sender: PeerId, message_id: &str) -> MessageKey {
        MessageKey(self.hasher.hash_one((sender, message_id)))
    }

    pub fn contains(&self, key: MessageKey, now: Timestamp) -> bool {
        self.expiries.get(&key).is_some_and(|&expiry| now < expiry)
    }

    /// Also evicts the keys that have expired, and the oldest ones above `capacity`.
    pub fn insert(&mut self, key: MessageKey, now: Timestamp) {
        self.expiries.insert(key, now + self.duration);
        while self.expiries.len() > self.capacity
            || self.expiries.front().is_some_and(|(_, &expiry)| expiry <= now)
        {
            self.expiries.pop_front();
        }
    }

    /// Lets `sender` reuse the id of an accepted message that will not be delivered.
    pub fn remove(&mut self, sender: PeerId, message_id: &MessageId) {
        self.expiries.remove(&self.compute_key(sender, message_id.as_str()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_is_evicted_by_age_or_by_capacity() {
        let mut window = ReplayWindow::new(Duration::from_millis(100), 2);
        let keys = ["a", "b", "c"].map(|id| window.compute_key(PeerId([1; 16]), id));
        keys.iter().zip(0..).for_each(|(&key, millis)| window.insert(key, Timestamp::from_millis(millis)));
        let check_keys = |millis| keys.map(|key| window.contains(key, Timestamp::from_millis(millis)));
        assert_eq!(check_keys(2), [false, true, true]);
        assert_eq!(check_keys(101), [false, false, true]);
    }
}
