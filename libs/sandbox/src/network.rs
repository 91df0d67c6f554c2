//! Restrictions on the shared network namespace. They apply under both methods, as far as the
//! kernel supports them.

use anyhow::Result;
use landlock::{AccessNet, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope};

use crate::seccomp::{self, Denial};

const EPHEMERAL_PORT: u16 = 0;
const SMC_FAMILY: i32 = 43;
const SMC_PROTOCOL: i32 = 256;

/// A program that bound a stopped service's port would receive its callers' tokens. A desktop listens
/// on abstract sockets.
pub fn restrict_self(ports: &[u16]) -> Result<()> {
    let ports = ports.iter().chain(&[EPHEMERAL_PORT]);
    Ruleset::default()
        .handle_access(AccessNet::BindTcp)?
        .scope(Scope::AbstractUnixSocket)?
        .create()?
        .add_rules(ports.map(|&port| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::BindTcp))))?
        .restrict_self()?;
    // Landlock does not restrict the socket types that substitute for TCP, which io_uring can create too.
    seccomp::deny_syscalls(&[
        (libc::SYS_socket, Denial::Is(0, SMC_FAMILY)),
        (libc::SYS_socket, Denial::Is(2, SMC_PROTOCOL)),
        (libc::SYS_socket, Denial::Is(2, libc::IPPROTO_MPTCP)),
        (libc::SYS_io_uring_setup, Denial::Always),
    ])
}
