//! Parsing the command line, running the command, and mapping its result to an exit code.

use std::{env, io, iter::successors, process::ExitCode};

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use doorkeep_config::HomeOption;

use crate::{
    commands::Command,
    context::CommandContext,
    failure::{Failure, Origin},
    help,
    output::Output,
    render,
};

#[derive(Parser)]
#[command(name = "doorkeep", version, about = env!("CARGO_PKG_DESCRIPTION"), after_help = "To get started, run `doorkeep demo`.")]
struct Cli {
    #[command(flatten, next_help_heading = "Global options")]
    home: HomeOption,
    /// Print JSON and no table: one value, or one a line for `watch`
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

/// Runs the command in the process's arguments. Invalid usage exits the process with code 2.
pub fn run_command_line() -> ExitCode {
    let matches = match build_parser().try_get_matches() {
        Ok(matches) => matches,
        Err(error) => return report_usage_error(&error),
    };
    let Cli { home, json, command } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let context = CommandContext::new(home, Output { is_json: json });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let future = command.run_command(&context, build_parser);
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(future)) {
        Err(error) if !is_broken_pipe(&error) => {
            report_error(&context.output, &error, &matches);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn build_parser() -> clap::Command {
    help::add_examples(Cli::command())
}

/// A reader such as `head` may close standard output early, which is not a failure.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// clap also returns `--help` and `--version` as errors, which go to standard output.
fn report_usage_error(error: &clap::Error) -> ExitCode {
    let mut options = env::args_os().take_while(|argument| argument != "--");
    if !error.use_stderr() || !options.any(|option| option == "--json") {
        error.exit();
    }
    let message = error.to_string().trim_end().into();
    let failure =
        Failure { code: "invalid_usage".into(), message, origin: Origin::Local { includes_remedy: true } };
    Output { is_json: true }.print_failure(&failure, None);
    ExitCode::from(2)
}

fn report_error(output: &Output, error: &anyhow::Error, matches: &ArgMatches) {
    let subcommands = successors(matches.subcommand(), |(_, matches)| matches.subcommand());
    let subcommand_names = Vec::from_iter(subcommands.map(|(name, _)| name));
    let failure = Failure::from_error(error, |field| find_argument_name(&subcommand_names, field));
    let hint = render::failure::select_hint(&failure, &subcommand_names.join(" "));
    output.print_failure(&failure, hint.as_deref());
}

/// Returns the spelling, such as `--for` or `TEXT`, of the subcommand's argument whose id is `field`.
fn find_argument_name(subcommand_names: &[&str], field: &str) -> Option<String> {
    let root = build_parser();
    let command = subcommand_names.iter().try_fold(&root, |command, name| command.find_subcommand(name))?;
    let argument = command.get_arguments().find(|argument| argument.get_id() == field)?;
    let get_value_name = || Some(argument.get_value_names()?.first()?.to_string());
    argument.get_long().map(|long| format!("--{long}")).or_else(get_value_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_help_example_is_valid_usage() {
        for (_, line) in help::EXAMPLES {
            let arguments = line.split('"').enumerate().flat_map(|(index, part)| match index % 2 {
                0 => part.split_whitespace().collect(),
                _ => vec![part],
            });
            let parsed = build_parser().try_get_matches_from(["doorkeep"].into_iter().chain(arguments));
            assert!(parsed.is_ok(), "{line}: {}", parsed.unwrap_err());
        }
    }
}
