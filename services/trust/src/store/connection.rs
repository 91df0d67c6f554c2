//! The read-write connection, and its two levels of durability.

use std::path::Path;

use rusqlite::Connection;

use crate::store::migrations::MIGRATIONS;

pub struct TrustStore {
    connection: Connection,
}

impl TrustStore {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let connection = doorkeep_store::open_database(path, MIGRATIONS)?;
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        Ok(Self { connection })
    }

    pub fn get_connection(&self) -> &Connection {
        &self.connection
    }

    /// Commits without an fsync: the transaction survives a crash of the process, but not of the host.
    pub fn run_transaction<T, E: From<rusqlite::Error>>(
        &self,
        operation: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        let transaction = self.connection.unchecked_transaction()?;
        let output = operation(&transaction)?;
        transaction.commit()?;
        Ok(output)
    }

    /// Commits with an fsync, which also makes every earlier transaction durable.
    pub fn run_durable_transaction<T, E: From<rusqlite::Error>>(
        &self,
        operation: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        self.connection.pragma_update(None, "synchronous", "FULL")?;
        let result = self.run_transaction(operation);
        self.connection.pragma_update(None, "synchronous", "NORMAL")?;
        result
    }

    pub fn checkpoint_wal(&self) -> rusqlite::Result<()> {
        self.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")
    }
}
