//! The retry policy for a database or a service that is unavailable.

use std::time::Duration;

use backon::ConstantBuilder;

pub const RETRY_INTERVAL: Duration = Duration::from_millis(500);
pub const UNLIMITED_RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(RETRY_INTERVAL).without_max_times();
