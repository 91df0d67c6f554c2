//! A session's private workspace, and its `{run}` and `{state}` directories.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use doorkeep_system::{files::create_private_directory, run_blocking};
use tracing::Dispatch;

use super::removal;
use crate::model::record::SessionRecord;

const AGENTS_DIRECTORY: &str = "agents";

pub struct WorkspaceManager {
    /// The service's directory, canonicalized as a program sees it.
    root: PathBuf,
    /// The service's subscriber, which blocking threads do not inherit.
    log_dispatch: Dispatch,
}

impl WorkspaceManager {
    pub fn new(root: PathBuf, log_dispatch: Dispatch) -> Self {
        Self { root, log_dispatch }
    }

    pub fn get_root(&self) -> &Path {
        &self.root
    }

    /// The paths include the id, because a name can be reused once its session is removed.
    pub fn get_directories(&self, record: &SessionRecord) -> SessionDirectories {
        let name = format!("{}.{}", record.tmux_name, record.id);
        SessionDirectories {
            parent: self.root.join(AGENTS_DIRECTORY).join(&name),
            private_workspace: self.root.join("workspaces").join(name),
            log_dispatch: self.log_dispatch.clone(),
        }
    }

    pub async fn sweep_discarded(&self) {
        let (directory, log_dispatch) = (self.root.join(AGENTS_DIRECTORY), self.log_dispatch.clone());
        run_blocking(move || removal::sweep_discarded(&directory, log_dispatch)).await;
    }
}

/// Its methods that access the file system block.
pub struct SessionDirectories {
    parent: PathBuf,
    /// Used unless the operator or the profile selects a workspace.
    pub private_workspace: PathBuf,
    log_dispatch: Dispatch,
}

impl SessionDirectories {
    /// Recreated at each start, so nothing that one run writes there affects the next.
    pub fn get_run_directory(&self) -> PathBuf {
        self.parent.join("run")
    }

    /// Kept between runs. The service never opens anything in it.
    pub fn get_state_directory(&self) -> PathBuf {
        self.parent.join("state")
    }

    pub fn get_temporary_directory(&self) -> PathBuf {
        self.get_run_directory().join("tmp")
    }

    pub fn get_hook_state_path(&self) -> PathBuf {
        self.get_run_directory().join("report.json")
    }

    /// An error other than "not found" does not prove that the directory is missing.
    pub fn is_state_missing(&self) -> bool {
        self.get_state_directory().try_exists().is_ok_and(|exists| !exists)
    }

    /// Creates `workspace` and `{state}` if they are missing, and replaces `{run}` with an empty one.
    pub fn prepare_for_run(&self, workspace: &Path) -> Result<()> {
        let state_directory = self.get_state_directory();
        for directory in [&self.private_workspace, &self.parent, &state_directory] {
            removal::reset_mode(directory)?;
        }
        create_private_directory(workspace)?;
        removal::discard_tree(&self.get_run_directory(), self.log_dispatch.clone())?;
        create_private_directory(&self.get_temporary_directory())?;
        create_private_directory(&state_directory)
    }

    /// Removes `{run}` and `{state}`, and the private workspace if it is empty.
    pub fn remove_all(&self) -> Result<()> {
        removal::discard_tree(&self.parent, self.log_dispatch.clone())?;
        fs::remove_dir(&self.private_workspace).ok();
        Ok(())
    }
}
