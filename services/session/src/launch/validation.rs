//! Finding what would prevent a profile from starting, before anything is started.

use std::path::PathBuf;

use doorkeep_sandbox::{Method, SandboxPolicy};

use super::{
    environment::{LaunchEnvironment, canonicalize_path, validate_directory, with_profile_context},
    login::LoginFiles,
    placeholders::Placeholders,
    run_files, sandbox,
};
use crate::{
    model::start_error::ProfileError,
    settings::{LaunchProfile, Sandbox},
};

/// One command of a profile that can start, with its program found and its sandbox selected.
pub(super) struct ValidatedCommand<'a> {
    pub program: PathBuf,
    pub placeholders: Placeholders<'a>,
    pub login_files: LoginFiles,
    pub sandbox: Option<(Method, SandboxPolicy)>,
}

/// Validates the profile's `command` and `resume`. `workspace` is the operator's choice, if any.
pub fn validate_profile(
    environment: &LaunchEnvironment,
    name: &str,
    workspace: Option<&str>,
) -> Result<(), ProfileError> {
    let profile = environment.get_profile(name)?;
    let mut programs =
        Vec::from_iter(std::iter::once(&profile.command).chain(&profile.resume).map(|argv| &argv.program));
    programs.dedup();
    for program in programs {
        validate_command(environment, profile, program, workspace).map_err(with_profile_context(name))?;
    }
    Ok(())
}

/// Returns the errors among `results`. The levels of a preset fail with the same cause, which is listed once.
pub fn list_profile_errors(results: impl IntoIterator<Item = Result<(), ProfileError>>) -> Vec<ProfileError> {
    let mut errors = Vec::from_iter(results.into_iter().filter_map(Result::err));
    errors.dedup_by_key(|error| match error {
        ProfileError::Invalid { cause, .. } => format!("{cause:#}"),
        ProfileError::Unknown { name, .. } => name.clone(),
    });
    errors
}

pub(super) fn validate_command<'a>(
    environment: &'a LaunchEnvironment,
    profile: &LaunchProfile,
    program: &str,
    workspace: Option<&str>,
) -> anyhow::Result<ValidatedCommand<'a>> {
    let (program, doorkeep) =
        (environment.find_program(program)?, environment.binary.with_file_name("doorkeep"));
    let placeholders = (environment.create_placeholders().with_value("doorkeep", &doorkeep))
        .with_value("program_folder", canonicalize_path(&program)?.parent().unwrap_or(&program));
    let login_files = LoginFiles::read_for_profile(profile, &placeholders)?;
    login_files.check_logged_in(profile, &placeholders)?;
    profile
        .files
        .keys()
        .chain(profile.links.keys())
        .try_for_each(|name| run_files::validate_file_name(name))?;
    let workspace = environment.get_shared_workspace(profile, workspace);
    workspace.as_deref().map_or(Ok(()), validate_directory)?;
    login_files.check_directories(profile, &placeholders, workspace.as_deref())?;

    let build_sandbox = |method| {
        let mut policy = sandbox::build_policy(profile, &[&program, &doorkeep], &placeholders, &login_files)?;
        workspace.into_iter().for_each(|directory| sandbox::grant_workspace(&mut policy, profile, directory));
        sandbox::ensure_home_not_exposed(&policy, &environment.home)?;
        let writable_paths = environment
            .profiles
            .values()
            .flat_map(|profile| list_writable_paths(environment, profile, &placeholders));
        sandbox::ensure_paths_not_writable(&policy, writable_paths.chain(policy.write.clone()))
            .map(|()| (method, policy))
    };
    let sandbox = sandbox::select_sandbox_method(profile.sandbox)?.map(build_sandbox).transpose()?;
    Ok(ValidatedCommand { program, placeholders, login_files, sandbox })
}

/// Returns nothing for a profile without a sandbox.
fn list_writable_paths(
    environment: &LaunchEnvironment,
    profile: &LaunchProfile,
    placeholders: &Placeholders,
) -> Vec<PathBuf> {
    let workspace = environment.get_shared_workspace(profile, None).filter(|_| !profile.read_only);
    let paths = profile.write.iter().filter_map(|path| placeholders.expand_path(path)).chain(workspace);
    paths.filter(|_| profile.sandbox != Sandbox::None).collect()
}
