//! The trust database. All of the service's SQL is in this module.

pub mod audit;
pub mod charges;
pub mod clock_step;
mod connection;
pub mod contacts;
pub mod history;
pub mod invites;
mod migrations;
pub mod pending;
pub mod profile_filter;
pub mod profiles;
pub mod state;
pub mod verdict_codec;

pub use connection::TrustStore;
