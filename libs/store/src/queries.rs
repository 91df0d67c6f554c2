//! Queries through the statement cache.

use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, ToSql, types::FromSql};
use serde::{Serialize, de::DeserializeOwned};

use crate::{columns::PostcardColumn, open::REMEDY};

pub trait Queries {
    fn execute_cached(&self, sql: &str, params: impl rusqlite::Params) -> rusqlite::Result<usize>;

    fn query_all<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>>;

    fn query_optional<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Option<T>>;

    /// The first column of the first row. A missing row reads as a NULL does.
    fn query_scalar<T: FromSql>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
    ) -> rusqlite::Result<Option<T>> {
        Ok(self.query_optional(sql, params, |row| row.get::<_, Option<T>>(0))?.flatten())
    }

    fn query_count(&self, sql: &str, params: impl rusqlite::Params) -> rusqlite::Result<u64> {
        Ok(self.query_scalar::<i64>(sql, params)?.unwrap_or(0).unsigned_abs())
    }

    /// Reads a row of the `state (name, value)` table, where a service keeps its single values.
    fn get_state<T: FromSql>(&self, name: &str) -> rusqlite::Result<Option<T>> {
        self.query_scalar("SELECT value FROM state WHERE name = ?", [name])
    }

    fn set_state(&self, name: &str, value: impl ToSql) -> rusqlite::Result<()> {
        self.execute_cached("REPLACE INTO state (name, value) VALUES (?, ?)", (name, value)).map(drop)
    }

    /// The rowid after which the last `limit` rows of `table` come. A limit of 0 means all.
    fn find_start_of_last(&self, table: &str, limit: u64) -> rusqlite::Result<i64> {
        let sql = format!("SELECT rowid FROM {table} WHERE ?1 > 0 ORDER BY rowid DESC LIMIT 1 OFFSET ?1");
        Ok(self.query_scalar(&sql, [i64::try_from(limit).unwrap_or(0)])?.unwrap_or(0))
    }
}

impl Queries for Connection {
    fn execute_cached(&self, sql: &str, params: impl rusqlite::Params) -> rusqlite::Result<usize> {
        exit_if_corrupt(self, self.prepare_cached(sql)?.execute(params))
    }

    fn query_all<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>> {
        exit_if_corrupt(self, self.prepare_cached(sql)?.query_map(params, read)?.collect())
    }

    fn query_optional<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Option<T>> {
        exit_if_corrupt(self, self.prepare_cached(sql)?.query_row(params, read).optional())
    }
}

/// Reads a [`PostcardColumn`] row of the `state` table, or the default if there is none.
pub fn load_state<T: DeserializeOwned + Default>(db: &Connection, name: &str) -> rusqlite::Result<T> {
    Ok(db.get_state(name)?.map_or_default(|PostcardColumn(value)| value))
}

pub fn save_state(db: &Connection, name: &str, value: &impl Serialize) -> rusqlite::Result<()> {
    db.set_state(name, PostcardColumn(value))
}

/// Further writes would spread the corruption, and no retry can succeed. Every service survives a sudden exit.
fn exit_if_corrupt<T>(db: &Connection, outcome: rusqlite::Result<T>) -> rusqlite::Result<T> {
    if let Err(error) = &outcome
        && let Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) = error.sqlite_error_code()
    {
        eprintln!("{} is damaged: {error}; {REMEDY}", db.path().unwrap_or_default());
        std::process::exit(1);
    }
    outcome
}
