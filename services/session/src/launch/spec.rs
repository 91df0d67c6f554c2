//! Preparing a run's directories, and building the command that its supervisor runs.

use std::path::Path;

use doorkeep_config::token::Token;
use doorkeep_rpc::session_env;
use doorkeep_sandbox::Method;
use doorkeep_supervisor::LaunchSpec;
use doorkeep_system::files::create_private_directory;

use super::{
    environment::{LaunchEnvironment, canonicalize_path},
    run_files::write_run_files,
    sandbox,
    sandboxed_command::SandboxedCommand,
    validation::{ValidatedCommand, validate_command},
};
use crate::{model::record::SessionRecord, settings::LaunchProfile};

pub(super) fn prepare_launch(
    environment: &LaunchEnvironment,
    profile: &LaunchProfile,
    record: &SessionRecord,
    token: &Token,
) -> anyhow::Result<LaunchSpec> {
    let argv = profile.resume.as_ref().filter(|_| record.conversation.is_saved).unwrap_or(&profile.command);
    let ValidatedCommand { program, placeholders, login_files, sandbox } =
        validate_command(environment, profile, &argv.program, record.workspace.as_deref())?;
    let (workspace, directories) =
        (environment.get_workspace(record), environment.workspaces.get_directories(record));
    directories.prepare_for_run(&workspace)?;
    let workspace = canonicalize_path(&workspace)?;
    let (run_directory, state_directory) =
        (directories.get_run_directory(), directories.get_state_directory());
    let placeholders = placeholders
        .with_value("resume_id", &record.conversation.resume_id)
        .with_value("workspace", &workspace)
        .with_value("run", &run_directory)
        .with_value("state", &state_directory);
    write_run_files(&run_directory, profile, &placeholders, &login_files)?;
    let start_in = profile.start_in.as_ref().and_then(|path| placeholders.expand_path(path));
    let working_directory = start_in.unwrap_or_else(|| workspace.clone());
    create_private_directory(&working_directory)?;

    let to_text = |path: &Path| path.to_string_lossy().into_owned();
    let mut env = sandbox::list_inherited_variables(profile, &environment.variables);
    if sandbox.is_some() {
        env.insert("HOME".into(), to_text(&state_directory));
        env.insert("TMPDIR".into(), to_text(&directories.get_temporary_directory()));
    }
    env.extend(environment.endpoint_variables.clone());
    env.insert("PWD".into(), to_text(&working_directory));
    env.insert(session_env::NAME.into(), record.tmux_name.to_string());
    env.insert(session_env::TOKEN.into(), token.reveal().into());
    env.insert(session_env::REPORT.into(), to_text(&directories.get_hook_state_path()));
    env.extend(profile.env.iter().map(|(name, value)| (name.clone(), placeholders.expand_text(value))));

    let inherit_tmux_env = sandbox.is_none();
    let is_under_landlock = matches!(sandbox, Some((Method::Landlock, _)));
    let args = argv.args.iter().chain(profile.args_under_landlock.iter().filter(|_| is_under_landlock));
    let args = args.map(|arg| placeholders.expand_text(arg)).collect();
    let (program, args) = match sandbox {
        None => (program, args),
        Some((method, mut policy)) => {
            sandbox::grant_workspace(&mut policy, profile, workspace);
            policy.write.extend([run_directory, state_directory]);
            (environment.binary.clone(), SandboxedCommand { method, policy, program, args }.into_args()?)
        }
    };
    let dialog_pattern = profile.dialog.as_ref().map(|pattern| pattern.as_str().into());
    Ok(LaunchSpec { program, args, working_directory, env, inherit_tmux_env, dialog_pattern })
}
