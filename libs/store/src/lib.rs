//! SQLite for the services: opening and migrating a file, queries, column types and retention time.

mod columns;
mod database;
mod open;
mod queries;
pub mod retention_clock;
pub mod row_index;
mod schema;

pub use columns::{PostcardColumn, RowExt, TextColumn};
pub use database::{Database, ReadOnlyDatabase};
pub use open::{get_wal_path, open_database};
pub use queries::{Queries, load_state, save_state};
pub use schema::check_schema;

/// The rows that a list reads in one query, so that other operations get the database in between.
pub const PAGE_ROWS: i64 = 512;
