//! Running queries off the runtime's thread.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use doorkeep_system::run_blocking;
use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, OpenFlags};

/// Each keeps a page cache. Further concurrent reads open a connection for one query.
const MAX_IDLE_READERS: usize = 4;

/// A service's one read-write connection.
#[derive(Clone)]
pub struct Database {
    connection: Arc<Mutex<Connection>>,
}

impl Database {
    pub fn new(connection: Connection) -> Self {
        Self { connection: Arc::new(Mutex::new(connection)) }
    }

    /// Blocks the calling thread. It is for the start, and for callers off the runtime's thread.
    pub fn lock(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock()
    }

    /// Runs `operation` on a blocking thread, after every operation that holds the connection.
    pub async fn write<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&mut Connection) -> T + Send + 'static,
    ) -> T {
        let connection = self.connection.clone();
        run_blocking(move || operation(&mut connection.lock())).await
    }
}

/// Read-only connections, on which a long query delays no write.
#[derive(Clone)]
pub struct ReadOnlyDatabase {
    path: Arc<PathBuf>,
    idle_connections: Arc<Mutex<Vec<Connection>>>,
}

impl ReadOnlyDatabase {
    /// Opens nothing until the first read.
    pub fn new(path: &Path) -> Self {
        Self { path: Arc::new(path.into()), idle_connections: Arc::default() }
    }

    /// Runs `query` on a blocking thread, in one snapshot that has every earlier commit.
    pub async fn read<T, E>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<rusqlite::Error> + Send + 'static,
    {
        let Self { path, idle_connections } = self.clone();
        run_blocking(move || {
            let idle = idle_connections.lock().pop();
            let open = || Connection::open_with_flags(&*path, OpenFlags::SQLITE_OPEN_READ_ONLY);
            let mut connection = idle.map_or_else(open, Ok)?;
            let output = query(&*connection.transaction()?);
            let mut idle_connections = idle_connections.lock();
            if idle_connections.len() < MAX_IDLE_READERS {
                idle_connections.push(connection);
            }
            output
        })
        .await
    }
}
