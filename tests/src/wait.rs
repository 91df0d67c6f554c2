//! Polling with a timeout. Each function panics with its `description` when the timeout expires.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Polls until `condition` returns true.
#[track_caller]
pub fn wait_until(description: &str, condition: impl FnMut() -> bool) {
    wait_with_timeout(DEFAULT_TIMEOUT, description, condition);
}

/// Polls until `condition` returns true, for a condition that may take longer than the default timeout.
#[track_caller]
pub fn wait_with_timeout(timeout: Duration, description: &str, mut condition: impl FnMut() -> bool) {
    poll_for_value(timeout, description, || condition().then_some(()));
}

/// Polls until `find_value` returns a value.
#[track_caller]
pub fn wait_for_value<T>(description: &str, find_value: impl FnMut() -> Option<T>) -> T {
    poll_for_value(DEFAULT_TIMEOUT, description, find_value)
}

#[track_caller]
fn poll_for_value<T>(timeout: Duration, description: &str, mut find_value: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = find_value() {
            return value;
        }
        assert!(started.elapsed() < timeout, "timed out after {timeout:?} waiting for {description}");
        sleep((started.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}
