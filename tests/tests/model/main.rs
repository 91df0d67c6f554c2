//! Random runs on real processes, compared after every step with an independent reference model.
//!
//! The default is one run from a fixed seed. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override it.

mod admission;
mod refresh;
mod strategy;
