//! A short-lived cache for results that depend on the file system.

use std::{
    collections::HashMap,
    hash::Hash,
    time::{Duration, Instant},
};

use doorkeep_system::run_blocking;
use parking_lot::Mutex;

const CACHE_TTL: Duration = Duration::from_secs(1);

/// How old a cached result may be.
#[derive(Clone, Copy, Debug)]
pub enum Freshness {
    /// Up to `CACHE_TTL`. It is for polls and reports, and never precedes a paste or a start.
    Cached,
    /// The computation began at or after this time, so it reflects every earlier change of a file.
    Since(Instant),
}

impl Freshness {
    pub fn since_now() -> Self {
        Self::Since(Instant::now())
    }
}

pub struct TimedCache<K, V>(Mutex<HashMap<K, (Instant, V)>>);

impl<K: Eq + Hash, V: Clone + Send + 'static> TimedCache<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// On a miss, runs `compute` on a blocking thread.
    pub async fn get_or_compute(
        &self,
        key: K,
        freshness: Freshness,
        compute: impl FnOnce() -> V + Send + 'static,
    ) -> V {
        let is_usable = |computed_at: Instant| match freshness {
            Freshness::Cached => computed_at.elapsed() < CACHE_TTL,
            Freshness::Since(earliest) => computed_at >= earliest,
        };
        if let Some((_, value)) = self.0.lock().get(&key).filter(|(computed_at, _)| is_usable(*computed_at)) {
            return value.clone();
        }
        let computed_at = Instant::now();
        let value = run_blocking(compute).await;
        let mut entries = self.0.lock();
        entries.retain(|_, (computed_at, _)| computed_at.elapsed() < CACHE_TTL);
        entries.insert(key, (computed_at, value.clone()));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn entry_is_reused_only_if_it_is_fresh_enough() {
        let cache = TimedCache::new();
        let (now, future) = (Instant::now(), Instant::now() + CACHE_TTL * 100);
        for (computed_at, freshness, expected) in [
            (future, Freshness::Cached, "old"),
            (now - CACHE_TTL, Freshness::Cached, "new"),
            (now, Freshness::Since(now), "old"),
            (now, Freshness::Since(now + Duration::from_nanos(1)), "new"),
        ] {
            cache.0.lock().insert("key", (computed_at, "old"));
            assert_eq!(cache.get_or_compute("key", freshness, || "new").await, expected, "{freshness:?}");
        }
    }
}
