//! The session service's client for one supervisor.

use std::{
    fs::{self, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use doorkeep_domain::RunId;
use doorkeep_system::run_blocking;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    time::timeout,
};

use crate::protocol::{
    ExitRecord, LaunchSpec, PROTOCOL_VERSION, Paste, Request, SupervisorFiles, SupervisorState,
};

const STATE_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer than a supervisor needs to kill a program that ignores SIGTERM.
const STOP_TIMEOUT: Duration = Duration::from_secs(7);

#[derive(Debug, thiserror::Error)]
pub enum SupervisorError {
    #[error("cannot reach the session's supervisor: {0}")]
    Io(#[from] io::Error),
    #[error(
        "the session's supervisor does not use protocol version {PROTOCOL_VERSION}; restart the session service"
    )]
    VersionMismatch,
}

#[derive(Clone, Debug)]
pub struct SupervisorClient {
    path_prefix: PathBuf,
    files: Arc<SupervisorFiles>,
}

impl SupervisorClient {
    /// Addresses the supervisor whose files start with `path_prefix`, whether or not it is running.
    pub fn new(path_prefix: PathBuf) -> Self {
        Self { files: SupervisorFiles::new(&path_prefix).into(), path_prefix }
    }

    /// Returns the argument for [`crate::run_supervisor`].
    pub fn get_path_prefix(&self) -> &Path {
        &self.path_prefix
    }

    /// Writes the files that the next supervisor reads. [`Self::remove_files`] must run first.
    pub async fn write_launch_files(&self, launch: LaunchSpec, run_id: RunId) -> io::Result<()> {
        self.access_files(move |files| {
            fs::write(&files.run_id, serde_json::to_vec(&run_id)?)?;
            let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&files.launch)?;
            file.write_all(&serde_json::to_vec(&launch)?)
        })
        .await
    }

    /// Returns the `run_id` of the last [`Self::write_launch_files`].
    pub async fn read_run_id(&self) -> Option<RunId> {
        self.access_files(|files| read_json_file(&files.run_id)).await
    }

    /// Returns `None` while the supervisor is running, and after it was killed with SIGKILL.
    pub async fn read_exit_record(&self) -> Option<ExitRecord> {
        self.access_files(|files| read_json_file(&files.exit)).await
    }

    pub async fn remove_files(&self) {
        self.access_files(|files| {
            for file in [&files.launch, &files.socket, &files.exit, &files.run_id] {
                fs::remove_file(file).ok();
            }
        })
        .await;
    }

    /// Returns `None` if no supervisor is running.
    pub async fn get_state(&self) -> Result<Option<SupervisorState>, SupervisorError> {
        #[derive(Deserialize)]
        struct Header {
            protocol_version: Option<u32>,
        }
        let response = timeout(STATE_TIMEOUT, self.send_request(&Request::State)).await;
        let Some(response) = response.map_err(io::Error::from)?? else { return Ok(None) };
        if parse_response::<Header>(&response)?.protocol_version != Some(PROTOCOL_VERSION) {
            return Err(SupervisorError::VersionMismatch);
        }
        parse_response(&response).map(Some)
    }

    /// Returns true once the program has read the text and its Enter, false if the terminal was busy
    /// and nothing was written, and `None` if the supervisor exited first. A paste that has begun
    /// completes even if this future is dropped.
    pub async fn paste_text(&self, paste: Paste) -> Result<Option<bool>, SupervisorError> {
        self.send_request(&Request::Paste(paste)).await?.as_deref().map(parse_response).transpose()
    }

    /// Returns when the program and all its descendants have exited.
    pub async fn wait_for_exit(&self) -> io::Result<()> {
        self.send_request(&Request::Wait).await.map(drop)
    }

    /// Terminates the program and all its descendants, under any protocol version. It returns on an
    /// I/O error and after `STOP_TIMEOUT`.
    pub async fn stop_program(&self) {
        timeout(STOP_TIMEOUT, self.send_request(&Request::Stop)).await.ok();
    }

    /// Returns `None` if the supervisor is absent, or closes the connection without a response.
    async fn send_request(&self, request: &Request) -> io::Result<Option<Vec<u8>>> {
        let mut response = Vec::new();
        let exchange = async {
            let mut stream = UnixStream::connect(&self.files.socket).await?;
            stream.write_all((serde_json::to_string(request)? + "\n").as_bytes()).await?;
            stream.read_to_end(&mut response).await
        };
        match exchange.await {
            Ok(0) => Ok(None),
            Ok(_) => Ok(Some(response)),
            Err(error) if is_disconnection(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn access_files<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&SupervisorFiles) -> T + Send + 'static,
    ) -> T {
        let files = self.files.clone();
        run_blocking(move || operation(&files)).await
    }
}

fn read_json_file<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn parse_response<T: DeserializeOwned>(response: &[u8]) -> Result<T, SupervisorError> {
    Ok(serde_json::from_slice(response).map_err(io::Error::from)?)
}

fn is_disconnection(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound};
    matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset | BrokenPipe)
}
