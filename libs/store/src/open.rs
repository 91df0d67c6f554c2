//! Opening, creating and migrating a service's SQLite file.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use doorkeep_system::files::persist_new_file;
use rusqlite::{Connection, config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE};
use rusqlite_migration::{M, Migrations};
use rustix::{fs::Access, io::Errno};
use tempfile::NamedTempFile;

/// An integrity check of a larger file would delay the start. A query that finds corruption ends the process.
const MAX_CHECKED_BYTES: u64 = 64 << 20;
pub(crate) const REMEDY: &str = "restore a backup, or move the file and its -wal away to start empty";

/// Opens the file, or creates it, and brings its schema up to date. Each commit is synced to disk.
///
/// `migrations` only ever grows: a file's `user_version` is the number of them that it has had.
pub fn open_database(path: &Path, migrations: &[&'static str]) -> Result<Connection> {
    let steps = Migrations::new(migrations.iter().map(|sql| M::up(sql)).collect());
    let open = || {
        if !path.try_exists()? {
            create_database(path, &steps)?;
        }
        check_access(path)?;
        let mut connection = open_and_verify(path, migrations.len())?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA foreign_keys = OFF;
             PRAGMA cache_size = -16384;
             PRAGMA wal_autocheckpoint = 8192;
             PRAGMA journal_size_limit = 67108864;",
        )?;
        connection.set_prepared_statement_cache_capacity(64);
        // Foreign keys are off, so that recreating a table does not cascade to the rows that refer to it.
        steps.to_latest(&mut connection)?;
        connection.pragma_update(None, "foreign_keys", true)?;
        anyhow::Ok(connection)
    };
    open().with_context(|| format!("cannot open {}", path.display()))
}

/// A new file appears with its schema or not at all, so an empty one is always a damaged one.
fn create_database(path: &Path, steps: &Migrations) -> Result<()> {
    ensure!(!get_wal_path(path).exists(), "it is missing, though its journal is there; {REMEDY}");
    // Only its owner can read it, and SQLite gives the journal the same mode.
    let file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    {
        let mut connection = Connection::open(file.path())?;
        connection.pragma_update(None, "synchronous", "OFF")?;
        steps.to_latest(&mut connection)?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
    }
    Ok(persist_new_file(file, path)?)
}

/// SQLite would open a read-only file without an error, and does not name the cause of a denial.
fn check_access(path: &Path) -> Result<()> {
    let files = [path.to_owned(), get_wal_path(path), path.with_extension("db-shm")];
    for path in files.iter().map(PathBuf::as_path).chain(path.parent()) {
        match rustix::fs::access(path, Access::READ_OK | Access::WRITE_OK) {
            Ok(()) | Err(Errno::NOENT) => {}
            Err(errno) => bail!("cannot read and write {}: {errno}", path.display()),
        }
    }
    Ok(())
}

/// Changes nothing in a file that it refuses.
fn open_and_verify(path: &Path, known_version: usize) -> Result<Connection> {
    // SQLite would take this for a new database, and delete its journal.
    let bytes = fs::metadata(path)?.len();
    ensure!(bytes > 1, "it is damaged: it has been emptied; {REMEDY}");
    let connection = Connection::open(path)?;
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version as usize <= known_version,
        "its schema version is {version} and this Doorkeep knows up to {known_version}; upgrade Doorkeep"
    );
    let check =
        if bytes > MAX_CHECKED_BYTES { "PRAGMA quick_check(sqlite_schema)" } else { "PRAGMA quick_check(1)" };
    let finding: String = connection.query_row(check, [], |row| row.get(0))?;
    ensure!(finding == "ok", "it is damaged: {}; {REMEDY}", finding.lines().last().unwrap_or_default());
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok(connection)
}

pub fn get_wal_path(path: &Path) -> PathBuf {
    path.with_extension("db-wal")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Queries;

    const MIGRATIONS: [&str; 2] = ["CREATE TABLE notes (text TEXT)", "ALTER TABLE notes ADD at INTEGER"];

    #[test]
    fn older_schema_is_migrated_and_newer_schema_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("test.db");
        open_database(&path, &MIGRATIONS[..1])
            .unwrap()
            .execute_cached("INSERT INTO notes VALUES ('kept')", [])
            .unwrap();

        let text = open_database(&path, &MIGRATIONS)
            .unwrap()
            .query_scalar("SELECT text FROM notes WHERE at IS NULL", []);
        assert_eq!(text, Ok(Some("kept".to_owned())));

        let error = open_database(&path, &MIGRATIONS[..1]).unwrap_err();
        assert!(format!("{error:#}").contains("upgrade Doorkeep"), "{error:#}");
    }
}
