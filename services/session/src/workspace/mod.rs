//! The directories of each session: their paths, creation and removal.

mod directories;
mod removal;

pub use directories::{SessionDirectories, WorkspaceManager};
