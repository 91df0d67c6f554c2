//! Executable lookup. `which` reports every failure as "not found"; this module names the cause.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no such executable")]
    NotFound,
    #[error("{} is not an executable file", .0.display())]
    NotExecutable(PathBuf),
    #[error("cannot access {}: {cause}", path.display())]
    Inaccessible { path: PathBuf, cause: io::Error },
}

/// Resolves a `program` that contains a slash against `base_directory`, and any other in `search_path`.
pub fn find_executable(
    program: &str,
    search_path: impl AsRef<OsStr>,
    base_directory: &Path,
) -> Result<PathBuf, Error> {
    which::which_in(program, Some(&search_path), base_directory).map_err(|_| {
        let directories: Vec<_> = if program.contains('/') {
            vec![base_directory.into()]
        } else {
            env::split_paths(&search_path).collect()
        };
        let mut error = Error::NotFound;
        for path in directories.iter().map(|directory| directory.join(program)) {
            match fs::metadata(&path) {
                Ok(_) => return Error::NotExecutable(path),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => error = Error::Inaccessible { path, cause },
            }
        }
        error
    })
}
