//! Runs a program with access to the system directories and the granted paths, and to no other file
//! of its user.
//!
//! There are two methods, since neither works everywhere. bubblewrap needs user namespaces, which a
//! default Docker container forbids. Landlock works there, but forbids mounts, so the program cannot
//! run bubblewrap itself.

mod bubblewrap;
mod landlock;
mod method;
mod network;
mod policy;
mod seccomp;

pub use method::Method;
pub use policy::SandboxPolicy;
