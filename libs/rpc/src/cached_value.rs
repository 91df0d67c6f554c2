//! A value from a file that may be replaced, cached for callers that need it on every request.

use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

const CACHE_TTL: Duration = Duration::from_millis(250);

pub struct CachedValue<T> {
    read: Box<dyn Fn() -> Result<T> + Send + Sync>,
    latest: Mutex<(Instant, T)>,
}

impl<T: Clone> CachedValue<T> {
    pub fn new(read: impl Fn() -> Result<T> + Send + Sync + 'static) -> Result<Self> {
        Ok(Self { latest: Mutex::new((Instant::now(), read()?)), read: Box::new(read) })
    }

    /// A file that cannot be read leaves the cached value unchanged.
    pub fn get(&self) -> T {
        let mut latest = self.latest.lock();
        if latest.0.elapsed() > CACHE_TTL {
            *latest = (Instant::now(), (self.read)().unwrap_or_else(|_| latest.1.clone()));
        }
        latest.1.clone()
    }
}
