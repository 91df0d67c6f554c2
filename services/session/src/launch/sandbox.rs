//! Selecting the sandbox method, and building and checking a profile's sandbox policy.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Result, anyhow, bail, ensure};
use doorkeep_config::Home;
use doorkeep_sandbox::{Method, SandboxPolicy};

use super::{
    interpreter::{find_interpreter, find_node_modules},
    login::LoginFiles,
    placeholders::Placeholders,
};
use crate::settings::{LaunchProfile, Sandbox};

/// The service's variables that every confined program gets.
const DEFAULT_VARIABLES: [&str; 9] =
    ["PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "SHELL", "COLORTERM"];

/// Returns `None` for `Sandbox::None`. It may run `bwrap` to probe for support.
pub fn select_sandbox_method(sandbox: Sandbox) -> Result<Option<Method>> {
    // A failure is not cached, so installing bubblewrap takes effect at once.
    static SELECTED_METHODS: [OnceLock<Method>; 3] = [const { OnceLock::new() }; 3];
    let candidates: &[Method] = match sandbox {
        Sandbox::None => return Ok(None),
        Sandbox::Confined => &[Method::Bubblewrap, Method::Landlock],
        Sandbox::Bubblewrap => &[Method::Bubblewrap],
        Sandbox::Landlock => &[Method::Landlock],
    };
    let (selected, mut causes) = (&SELECTED_METHODS[sandbox as usize], Vec::new());
    for &method in candidates {
        match selected.get().map_or_else(|| method.check_support(), |_| Ok(())) {
            Ok(()) => return Ok(Some(*selected.get_or_init(|| method))),
            Err(cause) => causes.push(format!("{method}: {cause:#}")),
        }
    }
    Err(anyhow!(
        "it cannot be confined here ({}); install bubblewrap and allow it user namespaces, or use Linux 6.12 \
         or later; `sandbox = \"none\"` in the profile runs it with all of your own permissions",
        causes.join("; ")
    ))
}

/// Returns all that `profile` grants, except the workspace and the session's own directories.
pub fn build_policy(
    profile: &LaunchProfile,
    programs: &[&Path],
    placeholders: &Placeholders,
    login_files: &LoginFiles,
) -> Result<SandboxPolicy> {
    for path in [&profile.read, &profile.write, &profile.login].into_iter().flatten() {
        let is_resolved = !placeholders.has_unresolved(path);
        ensure!(is_resolved, "{path:?} holds a placeholder that `read`, `write` and `login` cannot use");
    }
    let mut policy = SandboxPolicy {
        ports: profile.ports.clone(),
        ..SandboxPolicy::with_system(placeholders.get_variable("PATH"))
    };
    for program in programs {
        policy.read.extend(find_interpreter(program, placeholders.get_variable("PATH")));
        policy.read.extend(find_node_modules(program));
        policy.read.push(program.into());
    }
    let resolve = |entry: &String| placeholders.expand_path(entry).filter(|path| !login_files.contains(path));
    policy.read.extend(profile.read.iter().filter_map(resolve).chain(login_files.list_readable_paths()));
    policy.write.extend(profile.write.iter().filter_map(resolve));
    Ok(policy)
}

pub fn grant_workspace(policy: &mut SandboxPolicy, profile: &LaunchProfile, workspace: PathBuf) {
    if profile.read_only { &mut policy.read } else { &mut policy.write }.push(workspace);
}

pub fn ensure_home_not_exposed(policy: &SandboxPolicy, home: &Home) -> Result<()> {
    match home.list_private_paths().find_map(|private_path| policy.find_overlapping_path(&private_path)) {
        Some(path) => bail!(
            "{} would give a confined program Doorkeep's own files in {}; choose another directory, or move the home",
            path.display(),
            home.path().display()
        ),
        None => Ok(()),
    }
}

/// A file that a peer writes must never determine what Doorkeep runs, nor, through a symlink, what
/// another session is granted. `writable` has the paths that any confined program may write.
pub fn ensure_paths_not_writable(
    policy: &SandboxPolicy,
    writable: impl IntoIterator<Item = PathBuf>,
) -> Result<()> {
    let programs: Vec<_> =
        std::env::split_paths(&policy.search_path).map(|directory| directory.join("*")).collect();
    for directory in writable.into_iter().filter_map(|directory| directory.canonicalize().ok()) {
        let is_within = |path: &&PathBuf| {
            path.ancestors().skip(1).any(|ancestor| {
                ancestor.canonicalize().is_ok_and(|real_path| real_path.starts_with(&directory))
            })
        };
        if let Some(path) = policy.read.iter().chain(&policy.write).chain(&programs).find(is_within) {
            bail!(
                "a session that writes to {} could replace {}; keep the two apart, in the profiles and in the PATH",
                directory.display(),
                path.display()
            );
        }
    }
    Ok(())
}

/// Returns all of `env` without a sandbox, and otherwise the variables that `profile` lists.
pub fn list_inherited_variables(
    profile: &LaunchProfile,
    env: &BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    if profile.sandbox == Sandbox::None {
        return env.clone();
    }
    let login = profile.login.iter().filter_map(|entry| entry.strip_prefix('$'));
    let passed = profile.pass_env.iter().map(|name| name.trim_start_matches('$'));
    let names = DEFAULT_VARIABLES.into_iter().chain(passed).chain(login);
    names.filter_map(|name| Some((name.to_owned(), env.get(name)?.clone()))).collect()
}
