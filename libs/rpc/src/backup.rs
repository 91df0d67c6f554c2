//! `BackupService`, which every port serves.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context as _, Result};
use doorkeep_proto::backup::v1::{CopyRequest, CopyResponse, backup_service_server::BackupService};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tonic::Request;

use doorkeep_runtime::Context;
use doorkeep_system::run_blocking;

use crate::{
    response::{ResponseStream, RpcResult, to_response},
    status::internal_error,
};

const CHUNK_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub struct BackupHandler {
    context: Context,
    includes_identity: bool,
    /// Where a copy is made, one at a time.
    scratch: Arc<Mutex<PathBuf>>,
}

impl BackupHandler {
    pub fn new(context: &Context) -> Self {
        let scratch = context.database_file().with_extension("copy");
        // A crash may have left one.
        fs::remove_file(&scratch).ok();
        Self { context: context.clone(), includes_identity: false, scratch: Arc::new(scratch.into()) }
    }

    /// Adds the identity key to each copy, for the service that stores it.
    pub fn with_identity(self) -> Self {
        Self { includes_identity: true, ..self }
    }

    /// Returns the first chunk, and the copy as a file that is already unlinked.
    fn create_snapshot(&self) -> Result<(CopyResponse, File)> {
        let scratch = self.scratch.lock();
        let copy = OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(&*scratch)?;
        // A connection of its own reads one snapshot, and delays no commit.
        let copied =
            Connection::open_with_flags(self.context.database_file(), OpenFlags::SQLITE_OPEN_READ_WRITE)
                .and_then(|db| {
                    db.execute("VACUUM INTO CAST(? AS TEXT)", [scratch.as_os_str().as_encoded_bytes()])
                });
        fs::remove_file(&*scratch)?;
        copied?;
        let identity_json = match self.includes_identity {
            true => self.context.home.load_identity()?.to_json(),
            false => String::new(),
        };
        Ok((
            CopyResponse { database_bytes: copy.metadata()?.len(), identity_json, database: Vec::new() },
            copy,
        ))
    }
}

#[tonic::async_trait]
impl BackupService for BackupHandler {
    type CopyStream = ResponseStream<CopyResponse>;

    async fn copy(&self, _: Request<CopyRequest>) -> RpcResult<Self::CopyStream> {
        let handler = self.clone();
        // The stream starts at once, since a large copy takes longer than a call's deadline.
        let chunks = stream::once(async move {
            let name = handler.context.service.key;
            let snapshot = run_blocking(move || handler.create_snapshot()).await;
            let (first, copy) = snapshot.with_context(|| format!("cannot copy the {name} database"))?;
            let rest = stream::try_unfold(copy, |copy| run_blocking(move || read_next_chunk(copy)));
            anyhow::Ok(stream::iter([Ok(first)]).chain(rest).err_into::<anyhow::Error>())
        });
        to_response(chunks.try_flatten().map_err(internal_error).boxed())
    }
}

fn read_next_chunk(copy: File) -> io::Result<Option<(CopyResponse, File)>> {
    let mut database = Vec::new();
    (&copy).take(CHUNK_BYTES).read_to_end(&mut database)?;
    Ok((!database.is_empty()).then(|| (CopyResponse { database, ..CopyResponse::default() }, copy)))
}
