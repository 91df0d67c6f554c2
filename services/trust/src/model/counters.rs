//! The counters of verdicts and profiles.

use serde::{Deserialize, Serialize};

use crate::model::verdict::VerdictClass;

/// Totals since the home was created. Stored with postcard.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counters {
    pub verdicts: VerdictCounts,
    pub first_contact_profiles: u64,
    pub profiles_created_untrusted: u64,
    pub lookup_errors: u64,
}

/// Stored with postcard, as the first three fields of [`Counters`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VerdictCounts {
    pub allowed: u64,
    pub would_refuse: u64,
    pub refused: u64,
}

impl VerdictCounts {
    pub fn increment_class(&mut self, class: VerdictClass) {
        match class {
            VerdictClass::Allowed => self.allowed += 1,
            VerdictClass::WouldRefuse => self.would_refuse += 1,
            VerdictClass::Refused => self.refused += 1,
        }
    }

    pub fn get_total(self) -> u64 {
        self.allowed + self.would_refuse + self.refused
    }

    pub fn get_increase_since(self, earlier: Self) -> Self {
        Self {
            allowed: self.allowed - earlier.allowed,
            would_refuse: self.would_refuse - earlier.would_refuse,
            refused: self.refused - earlier.refused,
        }
    }
}
