//! Per-minute limits by key. They are independent of connections, so reconnecting resets nothing.

use std::hash::Hash;

use doorkeep_domain::Timestamp;
use hashlink::LruCache;

use crate::sliding_window::SlidingWindow;

/// A peer can create any number of keys, so the least recently used is evicted.
const MAX_KEYS: usize = 16_384;

pub struct RateLimiter<Key> {
    per_minute: u64,
    windows: LruCache<Key, SlidingWindow<60>>,
}

impl<Key: Hash + Eq> RateLimiter<Key> {
    pub fn new(per_minute: u64) -> Self {
        Self { per_minute, windows: LruCache::new(MAX_KEYS) }
    }

    pub fn try_acquire(&mut self, key: Key, now: Timestamp) -> bool {
        if let Some(window) = self.windows.get_mut(&key) {
            return window.try_add(now, self.per_minute);
        }
        let mut window = SlidingWindow::default();
        let is_allowed = window.try_add(now, self.per_minute);
        self.windows.insert(key, window);
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacity_returns_after_a_minute() {
        let mut limiter = RateLimiter::new(1);
        let outcomes =
            [0, 59_999, 60_000].map(|millis| limiter.try_acquire("key", Timestamp::from_millis(millis)));
        assert_eq!(outcomes, [true, false, true]);
    }
}
