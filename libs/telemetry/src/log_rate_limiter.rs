//! A rate limit on log lines that a peer can cause.

use std::{sync::Arc, time::Duration};

use doorkeep_policy::SlidingWindow;
use parking_lot::Mutex;

const PERIOD: Duration = Duration::from_secs(10);
const LINES_PER_PERIOD: u64 = 100;

/// Lets 100 lines through in 10 seconds. One summary then counts the rest.
#[derive(Clone)]
pub struct LogRateLimiter {
    subject: &'static str,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    lines: SlidingWindow<{ PERIOD.as_secs() as i64 }>,
    suppressed_count: u64,
}

impl LogRateLimiter {
    /// `subject` says in the plural what the lines are about.
    pub fn new(subject: &'static str) -> Self {
        Self { subject, state: Arc::default() }
    }

    /// Whether to write this line. Must be called within the service's runtime.
    pub fn try_acquire(&self) -> bool {
        let mut state = self.state.lock();
        if state.suppressed_count == 0
            && state.lines.try_add(doorkeep_system::clock::now_monotonic(), LINES_PER_PERIOD)
        {
            return true;
        }
        state.suppressed_count += 1;
        if state.suppressed_count == 1 {
            let summary = Summary(self.clone());
            tokio::spawn(async move {
                tokio::time::sleep(PERIOD).await;
                drop(summary);
            });
        }
        false
    }
}

/// Written on drop, so that a shutdown does not lose it.
struct Summary(LogRateLimiter);

impl Drop for Summary {
    fn drop(&mut self) {
        let count = std::mem::take(&mut self.0.state.lock().suppressed_count);
        tracing::warn!(count, "more {} were not logged one by one", self.0.subject);
    }
}
