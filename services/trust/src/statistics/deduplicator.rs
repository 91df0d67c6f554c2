//! Detecting a retried request, so that it is counted once.

use std::{collections::VecDeque, hash::BuildHasher};

use crate::model::verdict::VerdictRequest;

/// Ingress retries after a timeout, and has one batch of at most 1,024 requests in flight.
const CAPACITY: usize = 2048;

/// The hashes of the `traceparent`s of the latest counted requests.
#[derive(Default)]
pub struct RetryDeduplicator {
    hashes: VecDeque<u64>,
    hasher: foldhash::quality::RandomState,
}

impl RetryDeduplicator {
    /// Returns false if `request` is a retry of one that was inserted.
    pub fn insert_if_new(&mut self, request: &VerdictRequest) -> bool {
        let hash = self.hasher.hash_one(&request.traceparent);
        if request.is_retry && self.hashes.contains(&hash) {
            return false;
        }
        if self.hashes.len() == CAPACITY {
            self.hashes.pop_front();
        }
        self.hashes.push_back(hash);
        true
    }
}
