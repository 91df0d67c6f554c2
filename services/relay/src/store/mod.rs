//! The SQLite file of the offline queue and the registry.

mod database;

pub use database::Store;
