//! Sandboxing with namespaces: a path that is not granted is not mounted.

use std::{
    path::{Component, Path},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use doorkeep_system::executable::find_executable;

use crate::policy::{Grant, SandboxPolicy};

const NOBODY_ID: &str = "65534";

pub fn check_support() -> Result<()> {
    let search_path = std::env::var("PATH").context("cannot read PATH")?;
    let program = find_executable("true", &search_path, Path::new("/")).context("cannot run `true`")?;
    let probe = build_command(&SandboxPolicy::with_system(&search_path), &program)?
        .stdin(Stdio::null())
        .output()
        .context("cannot run bwrap")?;
    ensure!(probe.status.success(), "{}", String::from_utf8_lossy(&probe.stderr).trim());
    Ok(())
}

/// The program keeps its terminal, which no other process shares. `--die-with-parent` is omitted,
/// since grant would kill the program before grant can save its state.
pub fn build_command(policy: &SandboxPolicy, program: &Path) -> Result<Command> {
    let mut bwrap = match find_executable("bwrap", &policy.search_path, Path::new("/")) {
        Err(doorkeep_system::executable::Error::NotFound) => bail!("bwrap is not installed"),
        found => Command::new(found?),
    };
    bwrap.args(["--unshare-all", "--unshare-user", "--share-net", "--cap-drop", "ALL"]);
    if rustix::process::geteuid().is_root() {
        // Root without capabilities cannot make the namespaces of a sandbox of its own.
        bwrap.args(["--uid", NOBODY_ID, "--gid", NOBODY_ID]);
    }
    bwrap.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);

    // A later mount shadows an earlier one, so the more specific path comes last.
    let mut grants: Vec<_> = policy.list_grants().collect();
    grants.sort_by(|one, other| one.real.cmp(&other.real));
    for Grant { real, is_writable, .. } in &grants {
        bwrap.arg(if *is_writable { "--bind" } else { "--ro-bind" }).args([real, real]);
    }
    let is_within_another = |path: &Path| {
        grants.iter().any(|grant| {
            path != grant.given && (path.starts_with(grant.given) || path.starts_with(&grant.real))
        })
    };
    let has_no_parent_component = |path: &Path| !path.components().any(|part| part == Component::ParentDir);
    let mut links: Vec<_> = grants
        .iter()
        .filter(|grant| grant.given != grant.real && has_no_parent_component(grant.given))
        .collect();
    links.dedup_by_key(|link| link.given);
    for link in links.into_iter().filter(|link| !is_within_another(link.given)) {
        bwrap.arg("--symlink").args([&link.real, link.given]);
    }
    // A symlink in a system directory may resolve through other symlinks that are not mounted.
    let real = program.canonicalize().with_context(|| format!("cannot resolve {}", program.display()))?;
    let resolves_outside = is_within_another(program) && !is_within_another(&real);
    bwrap.args(["--remount-ro", "/", "--"]).arg(if resolves_outside { &real } else { program });
    Ok(bwrap)
}
