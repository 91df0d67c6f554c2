//! The paths and ports that a sandboxed program may use.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Readable and executable by every program. `/etc/resolv.conf` is often a symlink out of `/etc`.
const SYSTEM_PATHS: [&str; 10] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/etc/resolv.conf",
    "/nix/store",
    "/sys/devices/system/cpu",
];

/// Each path grants its whole subtree. Paths are absolute, and one that does not exist is skipped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SandboxPolicy {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The fixed TCP ports on which it may listen.
    pub ports: Vec<u16>,
    /// The search path for `bwrap`. The program's own `PATH` may lead to files that it wrote.
    pub search_path: String,
}

impl SandboxPolicy {
    pub fn with_system(search_path: &str) -> Self {
        Self {
            read: SYSTEM_PATHS.map(PathBuf::from).into(),
            write: Vec::new(),
            ports: Vec::new(),
            search_path: search_path.into(),
        }
    }

    /// Returns a granted path that contains `secret` or is inside it.
    pub fn find_overlapping_path(&self, secret: &Path) -> Option<&Path> {
        let secret = secret.canonicalize().ok()?;
        let overlaps = |grant: &Grant| grant.real.starts_with(&secret) || secret.starts_with(&grant.real);
        self.list_grants().find(overlaps).map(|grant| grant.given)
    }

    pub(crate) fn list_grants(&self) -> impl Iterator<Item = Grant<'_>> {
        let paths =
            self.read.iter().map(|path| (path, false)).chain(self.write.iter().map(|path| (path, true)));
        paths.filter_map(|(given, is_writable)| {
            Some(Grant { given, real: given.canonicalize().ok()?, is_writable })
        })
    }
}

pub(crate) struct Grant<'a> {
    pub given: &'a Path,
    /// `given`, canonicalized.
    pub real: PathBuf,
    pub is_writable: bool,
}
