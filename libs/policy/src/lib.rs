//! Doorkeep's rules as pure functions. State and the time are arguments, and effects are part of the
//! return value, so judging, rechecking and simulating share one implementation.

mod budget;
mod level_table;
mod operation;
mod policy;
mod profile;
mod rate_limiter;
pub mod refresh;
mod sliding_window;
mod verdict;

pub use budget::Usage;
pub use level_table::{Level, LevelPermissions, LevelTable};
pub use operation::{InvalidOperation, Operation};
pub use policy::{AuthorizationRequest, BudgetState, Mode, Policy, Route, check_credential_transfer};
pub use profile::{PeerProfile, Source};
pub use rate_limiter::RateLimiter;
pub use sliding_window::SlidingWindow;
pub use verdict::{BudgetKind, BudgetScope, Charge, Outcome, Reason, Rule, Verdict};
