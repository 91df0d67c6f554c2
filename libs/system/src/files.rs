//! Files that only their owner can read, written atomically.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

pub fn create_private_directory(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

/// Returns false, and writes nothing, if `path` exists.
pub fn create_private_file(path: &Path, content: &str) -> Result<bool> {
    if path.exists() {
        return Ok(false);
    }
    match persist_new_file(stage_file(path, content)?, path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        persisted => persisted.map(|()| true).with_context(|| describe_write_error(path)),
    }
}

pub fn replace_file(path: &Path, content: &str) -> Result<()> {
    persist_durably(stage_file(path, content)?, path, true).with_context(|| describe_write_error(path))
}

/// Renames `file` to `path`, unless that exists. Even a power failure leaves all of it or none.
pub fn persist_new_file(file: NamedTempFile, path: &Path) -> io::Result<()> {
    persist_durably(file, path, false)
}

pub fn remove_file_if_exists(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Writes `content`, with one trailing newline, to a temporary file beside `path`.
pub fn stage_file(path: &Path, content: &str) -> Result<NamedTempFile> {
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        writeln!(file, "{}", content.trim_end()).map(|()| file)
    };
    write().with_context(|| describe_write_error(path))
}

fn persist_durably(file: NamedTempFile, path: &Path, may_overwrite: bool) -> io::Result<()> {
    file.as_file().sync_all()?;
    if may_overwrite { file.persist(path) } else { file.persist_noclobber(path) }?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

fn describe_write_error(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
