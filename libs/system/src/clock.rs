//! The system clock, and a monotonic clock that is unaffected when it is set.

use std::{
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use doorkeep_domain::Timestamp;
use rustix::time::{ClockId, clock_gettime};

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

/// Starts at the system time of the first call, and then adds the elapsed time, a suspend included.
pub fn now_monotonic() -> Timestamp {
    static BOOT_TIME: LazyLock<Timestamp> = LazyLock::new(|| now() - get_uptime());
    *BOOT_TIME + get_uptime()
}

/// Returns the milliseconds by which the system clock has been set forward since the first call of
/// [`now_monotonic`].
pub fn get_clock_offset() -> i64 {
    now().as_millis() - now_monotonic().as_millis()
}

fn get_uptime() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}
