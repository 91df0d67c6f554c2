//! `doorkeep demo`: runs real commands against real services on a temporary home.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use doorkeep_config::Home;
use doorkeep_runtime::listen_for_stop_signal;
use doorkeep_tmux::Tmux;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{
    demo_environment::DemoEnvironment,
    error::CliError,
    render::{demo as render, peer::format_exchange},
    test_peer::Exchange,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum ExpectedExit {
    Success,
    Failure,
}

pub async fn run_demo() -> Result<()> {
    let stop_signal = listen_for_stop_signal()?;
    let directory = tempfile::Builder::new().prefix("doorkeep-demo").tempdir()?;
    let home = Home::new(directory.path())?;
    let tmux = Tmux::new(home.tmux_socket())?;
    let mut environment = DemoEnvironment::start_services(home)?;
    let result = tokio::select! {
        result = run_scenario(&mut environment) => result,
        () = stop_signal => Err(CliError::DemoInterrupted.into()),
    };
    environment.stop_services().await;
    tmux.kill_server().await;
    result?;
    print_paragraph(render::CLOSING)
}

async fn run_scenario(environment: &mut DemoEnvironment) -> Result<()> {
    use ExpectedExit::{Failure, Success};
    environment.wait_until_connected().await?;
    let environment = &*environment;
    let run_step = async |arguments: &[&str], expected| show_command(environment, arguments, expected).await;
    print_paragraph(render::OPENING)?;
    let peer: Value = environment.query_json(&["peer", "id"]).await?;
    let key = peer["public_key"].as_str().with_context(|| create_step_error("peer id", &peer.to_string()))?;

    print_paragraph(render::REFUSAL_STEP)?;
    let refused = show_exchange(environment, "Hello", "700ms").await?;
    let inbox: Vec<IgnoredAny> = environment.query_json(&["inbox"]).await?;
    ensure!(inbox.is_empty(), create_step_error("inbox", "the stranger's message was admitted"));
    run_step(&["inbox"], Success).await?;

    print_paragraph(render::GRANT_STEP)?;
    run_step(&["why", refused.message_id.as_str()], Success).await?;
    run_step(&["trust", "grant", key, "--level", "verified"], Success).await?;

    print_paragraph(render::DELIVERY_STEP)?;
    let answer = show_exchange(environment, "Hello again.", "5s").await?.answer;
    ensure!(answer.is_some(), create_step_error("peer send", "the granted peer got no answer"));

    print_paragraph(render::REFRESH_STEP)?;
    run_step(&["session", "start", "Jev", "--profile", "echo", "--telegram-topic", "42"], Success).await?;
    run_step(&["session", "refresh", "Jev"], Failure).await?;
    run_step(&["session", "refresh", "echo-jev", "--wait"], Success).await?;
    run_step(&["status"], Success).await
}

/// Prints the command line, runs it, and prints its output.
async fn show_command(
    environment: &DemoEnvironment,
    arguments: &[&str],
    expected: ExpectedExit,
) -> Result<()> {
    print_paragraph(&render::format_command_line(arguments))?;
    let output = environment.run_command(arguments).await?;
    print_output(&String::from_utf8_lossy_owned([output.stdout, output.stderr].concat()))?;
    ensure!(
        output.status.success() == (expected == ExpectedExit::Success),
        create_step_error(&arguments.join(" "), &output.status.to_string())
    );
    Ok(())
}

/// Like [`show_command`] for `peer send`, whose result it also returns.
async fn show_exchange(environment: &DemoEnvironment, text: &str, timeout: &str) -> Result<Exchange> {
    let arguments = ["peer", "send", text, "--wait", timeout];
    print_paragraph(&render::format_command_line(&arguments))?;
    let exchange = environment.query_json(&arguments).await?;
    print_output(&format_exchange(&exchange, humantime::parse_duration(timeout)?))?;
    Ok(exchange)
}

fn print_paragraph(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "\n{text}")?)
}

fn print_output(text: &str) -> Result<()> {
    Ok(write!(io::stdout(), "{}", render::indent_lines(text))?)
}

fn create_step_error(command: &str, output: &str) -> CliError {
    CliError::DemoStepFailed { command: command.into(), output: output.into() }
}
