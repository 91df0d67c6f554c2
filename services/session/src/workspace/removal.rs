//! Removing directories that an agent wrote, whatever their modes and depth. No link is followed.

use std::{
    ffi::CString,
    fs, io,
    os::fd::{AsFd, AsRawFd, OwnedFd},
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context, Result};
use rustix::{
    fs::{AtFlags, CWD, Dir, Mode, OFlags, chmod, openat, renameat, unlinkat},
    io::Errno,
    path::Arg,
};
use tracing::Dispatch;

const DISCARDED_PREFIX: &str = "discarded.";

/// Renames `path` at once, and removes it in the background, since it can be large.
pub fn discard_tree(path: &Path, log_dispatch: Dispatch) -> Result<()> {
    let discarded_path = path.with_file_name(generate_name());
    match fs::rename(path, &discarded_path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        outcome => outcome.with_context(|| format!("cannot clear {}", path.display()))?,
    }
    remove_in_background(vec![discarded_path], log_dispatch);
    Ok(())
}

/// Removes what [`discard_tree`] left in `directory` and its subdirectories before the last exit.
pub fn sweep_discarded(directory: &Path, log_dispatch: Dispatch) {
    let list_entries = |directory: &Path| fs::read_dir(directory).into_iter().flatten().flatten();
    let is_discarded = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        // A session named "discarded" has a directory with the same prefix, and its id for a suffix.
        name.to_string_lossy().strip_prefix(DISCARDED_PREFIX).is_some_and(|suffix| suffix.len() == 16)
    };
    let mut leftovers = Vec::new();
    for entry in list_entries(directory) {
        if is_discarded(&entry) {
            leftovers.push(entry.path());
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            leftovers.extend(list_entries(&entry.path()).filter(is_discarded).map(|entry| entry.path()));
        }
    }
    remove_in_background(leftovers, log_dispatch);
}

/// Restores the owner's access to the directory `path`, which its agent may have removed.
pub fn reset_mode(path: &Path) -> Result<()> {
    match open_directory(CWD, path) {
        Ok(_) | Err(Errno::NOENT | Errno::NOTDIR) => Ok(()),
        Err(error) => Err(error).with_context(|| format!("cannot set the mode of {}", path.display())),
    }
}

fn remove_in_background(paths: Vec<PathBuf>, log_dispatch: Dispatch) {
    thread::spawn(move || {
        let _subscription = tracing::dispatcher::set_default(&log_dispatch);
        for path in paths {
            if let Err(error) = remove_tree(&path) {
                tracing::warn!("cannot remove {}, until the next start: {error}", path.display());
            }
        }
    });
}

/// Each subdirectory is moved to the root first, so depth costs neither stack nor descriptors.
fn remove_tree(path: &Path) -> io::Result<()> {
    let root = match open_directory(CWD, path) {
        Err(Errno::NOTDIR) => return fs::remove_file(path),
        root => root?,
    };
    let mut pending_names = empty_directory(&root, &root)?;
    while let Some(name) = pending_names.pop() {
        pending_names.extend(empty_directory(&open_directory(&root, &name)?, &root)?);
        unlinkat(&root, &name, AtFlags::REMOVEDIR)?;
    }
    fs::remove_dir(path)
}

/// Unlinks the files of `directory`, and moves its subdirectories to `root`. Returns their new names.
fn empty_directory(directory: &OwnedFd, root: &OwnedFd) -> io::Result<Vec<String>> {
    let names = Dir::read_from(directory)?.map(|entry| entry.map(|entry| CString::from(entry.file_name())));
    let mut moved_names = Vec::new();
    for name in names.collect::<Result<Vec<_>, _>>()? {
        if matches!(name.as_bytes(), b"." | b"..") {
            continue;
        }
        match open_directory(directory, &name) {
            Ok(_) => {
                let new_name = generate_name();
                renameat(directory, &name, root, &new_name)?;
                moved_names.push(new_name);
            }
            Err(Errno::NOTDIR) => unlinkat(directory, &name, AtFlags::empty())?,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(moved_names)
}

/// Gives the owner full access to a directory, and opens it. A link or a file fails with `NOTDIR`.
fn open_directory(parent: impl AsFd, name: impl Arg) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = openat(parent, name, flags | OFlags::PATH, Mode::empty())?;
    let mode = Mode::from_raw_mode(rustix::fs::fstat(&handle)?.st_mode);
    if !mode.contains(Mode::RWXU) {
        // `fchmod` rejects an `O_PATH` descriptor, and `chmod` by name would follow a link.
        chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), mode | Mode::RWXU)?;
    }
    openat(&handle, ".", flags, Mode::empty())
}

fn generate_name() -> String {
    format!("{DISCARDED_PREFIX}{:016x}", rand::random::<u64>())
}
