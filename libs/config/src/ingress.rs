//! The `[ingress]` table.

use std::{num::NonZeroU16, time::Duration};

use doorkeep_domain::DAY;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IngressSettings {
    pub ledger_days: NonZeroU16,
    pub max_waiting: u64,
}

impl IngressSettings {
    /// How far ahead of ours a sender's clock may be.
    pub const CLOCK_SKEW: Duration = DAY;

    /// How long a message's id is stored, by ingress against replays and by trust against double charges.
    pub fn get_retention_period(&self) -> Duration {
        u32::from(self.ledger_days.get()) * DAY + Self::CLOCK_SKEW
    }
}

impl Default for IngressSettings {
    fn default() -> Self {
        Self { ledger_days: const { NonZeroU16::new(14).unwrap() }, max_waiting: 2_000_000 }
    }
}
