//! The programs that run inside a session. They are subcommands of the service's own binary, so they
//! need no separate installation.

use std::{env, path::Path, process::ExitCode};

use doorkeep_supervisor::run_supervisor;

use crate::{
    agent::echo,
    launch::sandboxed_command::{self, SandboxedCommand},
    settings::Pattern,
};

/// Returns `None` unless the first argument is an internal subcommand. Every binary that runs the
/// session service calls this first.
pub fn dispatch_internal_subcommand() -> Option<ExitCode> {
    let mut args = env::args_os().skip(1);
    let outcome = match args.next()?.to_str()? {
        doorkeep_supervisor::SUBCOMMAND => {
            run_supervisor(Path::new(&args.next()?), matches_own_screen).map_err(Into::into)
        }
        echo::SUBCOMMAND => echo::run_echo_agent(),
        sandboxed_command::SUBCOMMAND => SandboxedCommand::exec_from_json(&args.next()?),
        _ => return None,
    };
    Some(outcome.map_or_else(
        |error| {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn matches_own_screen(pattern: &str) -> bool {
    let pattern = Pattern::try_from(pattern.to_owned()).ok();
    pattern
        .zip(doorkeep_tmux::capture_own_screen())
        .is_some_and(|(pattern, screen)| pattern.is_match(&screen))
}
