//! Sandboxing with Landlock and seccomp, which need no privilege and no namespace.

use std::fs::File;

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

use crate::{
    policy::SandboxPolicy,
    seccomp::{self, Denial},
};

/// The first ABI that scopes signals.
const REQUIRED_ABI: ABI = ABI::V6;
const OWN_PROCESS: &str = "/proc/self";
/// The parts of `/proc` that expose no other process.
const PROC_PATHS: [&str; 7] = [
    OWN_PROCESS,
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/sys",
    "/proc/uptime",
    "/proc/version",
];
/// `/dev/pts` is left out, since other sessions' terminals are in it.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/proc/self/fd/0"];

pub fn check_support() -> Result<()> {
    create_ruleset().map(drop)
}

pub fn restrict_self(policy: &SandboxPolicy) -> Result<()> {
    // A rule names an inode, and the kernel would allocate a new one after evicting this from its cache.
    let own_process = File::open(OWN_PROCESS).context("cannot open /proc/self")?;
    rustix::io::fcntl_setfd(&own_process, rustix::io::FdFlags::empty())?;
    std::mem::forget(own_process);

    let (read, write) = (AccessFs::from_read(REQUIRED_ABI), AccessFs::from_all(REQUIRED_ABI));
    let mut ruleset = create_ruleset()?
        .add_rules(path_beneath_rules(PROC_PATHS, read))?
        .add_rules(path_beneath_rules(DEVICES, write))?;
    for grant in policy.list_grants() {
        ruleset = ruleset
            .add_rules(path_beneath_rules([grant.real], if grant.is_writable { write } else { read }))?;
    }
    ruleset.restrict_self()?;
    // Root could otherwise bypass the rules. Landlock has set `no_new_privs`, so no exec restores these.
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    // Landlock does not restrict connecting to a socket file such as tmux's, nor terminating another process
    // by lowering its limits.
    seccomp::deny_syscalls(&[
        (libc::SYS_socket, Denial::Is(0, libc::AF_UNIX)),
        (libc::SYS_prlimit64, Denial::IsNot(0, 0)),
    ])
}

fn create_ruleset() -> Result<RulesetCreated> {
    let create = || {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(AccessFs::from_all(REQUIRED_ABI))?.scope(Scope::from_all(REQUIRED_ABI))?.create()
    };
    match create() {
        Err(error @ RulesetError::CreateRuleset(_)) => Err(error).context("cannot create a Landlock ruleset"),
        outcome => outcome.ok().context("it needs Linux 6.12 or later, with Landlock turned on"),
    }
}
