//! The checks of `doctor`. They work whether or not the services are running.

mod checks;
mod finding;

pub use checks::run_checks;
pub use finding::{Check, Finding, Observation};
