//! Rate budgets over sliding windows.

use doorkeep_domain::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    level_table::LevelPermissions,
    sliding_window::SlidingWindow,
    verdict::{BudgetKind, Reason},
};

/// The events charged to one [`crate::BudgetScope`]. Stored with postcard.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    hourly_probes: SlidingWindow<3600>,
    hourly_messages: SlidingWindow<3600>,
    daily_messages: SlidingWindow<86_400>,
}

impl Usage {
    pub fn add_charge(&mut self, kind: BudgetKind, time: Timestamp) {
        match kind {
            BudgetKind::Probes => self.hourly_probes.add(time),
            BudgetKind::Messages => {
                self.hourly_messages.add(time);
                self.daily_messages.add(time);
            }
        }
    }

    /// Adds `offset_millis` to the time of each event later than `after`.
    pub fn shift_events(&mut self, offset_millis: i64, after: Timestamp) {
        self.hourly_probes.shift_events(offset_millis, after);
        self.hourly_messages.shift_events(offset_millis, after);
        self.daily_messages.shift_events(offset_millis, after);
    }

    pub(crate) fn check_limits(
        &self,
        kind: BudgetKind,
        limits: &LevelPermissions,
        time: Timestamp,
    ) -> Result<(), Reason> {
        match kind {
            BudgetKind::Probes if self.hourly_probes.count(time) >= limits.probes_per_hour => {
                Err(Reason::ProbeRateLimited)
            }
            BudgetKind::Messages if self.daily_messages.count(time) >= limits.messages_per_day => {
                Err(Reason::RateLimitedDaily)
            }
            BudgetKind::Messages if self.hourly_messages.count(time) >= limits.messages_per_hour => {
                Err(Reason::RateLimitedHourly)
            }
            _ => Ok(()),
        }
    }
}
