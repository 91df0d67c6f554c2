//! The digest of the settings that a run is launched with. Per-run values, such as the token and
//! the conversation's id, are not part of it.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use doorkeep_config::token::Digest;
use parking_lot::Mutex;

use super::{environment::LaunchEnvironment, login::LoginFiles, sandbox};
use crate::settings::LaunchProfile;

/// Variables that describe the service's process, terminal or telemetry, and so differ between two
/// starts with the same settings. A trailing `*` matches any suffix.
const VOLATILE_VARIABLES: &[&str] = &[
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "COLUMNS",
    "LINES",
    "LS_COLORS",
    "COLORTERM",
    "TERM",
    "TERM_*",
    "TMUX*",
    "STY",
    "WINDOW",
    "WINDOWID",
    "GPG_TTY",
    "SSH_*",
    "SUDO_*",
    "XDG_SESSION_*",
    "XDG_VTNR",
    "DBUS_*",
    "VTE_*",
    "GNOME_TERMINAL_*",
    "KONSOLE_*",
    "KITTY_*",
    "ALACRITTY_*",
    "WEZTERM_*",
    "VSCODE_*",
    "WT_SESSION",
    "WSL_INTEROP",
    "HOSTNAME",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "SYSTEMD_EXEC_PID",
    "MANAGERPID*",
    "NOTIFY_SOCKET",
    "WATCHDOG_*",
    "LISTEN_PID*",
    "MEMORY_PRESSURE_*",
    "RUST_LOG",
    "RUST_BACKTRACE",
    "DOORKEEP_HOME",
    "DOORKEEP_LOG_FORMAT",
    "OTEL_*",
];

#[derive(Default)]
pub struct DigestCalculator {
    /// The constant part of each digest, by profile name.
    profile_digests: Mutex<BTreeMap<String, Digest>>,
}

impl DigestCalculator {
    /// Runs before each paste. It reads only the workspace's path and the profile's login files.
    pub fn compute_digest(
        &self,
        environment: &LaunchEnvironment,
        profile_name: &str,
        workspace: Option<&str>,
    ) -> anyhow::Result<Digest> {
        let (profile, placeholders) =
            (environment.get_profile(profile_name)?, environment.create_placeholders());
        let profile_digest = *(self.profile_digests.lock().entry(profile_name.into()))
            .or_insert_with(|| compute_profile_digest(environment, profile));
        let workspace = environment.get_shared_workspace(profile, workspace);
        let workspace = workspace.map(|path| path.canonicalize().unwrap_or(path));
        let login_files = LoginFiles::read_for_profile(profile, &placeholders)?;
        let is_exposed = login_files.check_directories(profile, &placeholders, workspace.as_deref()).is_err();
        let method = sandbox::select_sandbox_method(profile.sandbox)?;
        let contents: Vec<_> = login_files.list_passed_contents().collect();
        Ok(hash_text(&format!("{:?}", (profile_digest, method, workspace, contents, is_exposed))))
    }
}

/// Covers what is constant while the service runs.
fn compute_profile_digest(environment: &LaunchEnvironment, profile: &LaunchProfile) -> Digest {
    let is_listed = |name: &str| {
        profile.pass_env.iter().chain(&profile.login).any(|entry| entry.trim_start_matches('$') == name)
    };
    let mut variables = sandbox::list_inherited_variables(profile, &environment.variables);
    variables.retain(|name, _| !profile.env.contains_key(name) && (is_listed(name) || !is_volatile(name)));
    // The debug form includes every field, and so every `{$VARIABLE}` that the profile uses.
    let resolved_profile = environment.create_placeholders().expand_text(&format!("{profile:?}"));
    let directories = (environment.workspaces.get_root(), environment.variables.get("HOME"));
    hash_text(&format!("{:?}", (resolved_profile, variables, &environment.endpoint_variables, directories)))
}

fn is_volatile(name: &str) -> bool {
    let matches = |pattern: &&str| {
        pattern.strip_suffix('*').map_or(*pattern == name, |prefix| name.starts_with(prefix))
    };
    VOLATILE_VARIABLES.iter().any(matches)
}

fn hash_text(text: &str) -> Digest {
    let hash = digest(&SHA256, text.as_bytes());
    Digest(std::array::from_fn(|index| hash.as_ref()[index]))
}
