//! The service's operations. Each reads the store, and leaves every change of a session to its actor.

pub mod control;
pub mod delivery;
mod eviction;
pub mod maintenance;
pub mod queries;
pub mod refresh;
mod registry;

pub use registry::SessionManager;
