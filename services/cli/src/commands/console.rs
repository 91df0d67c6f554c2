//! `doorkeep console`.

use std::{
    io::{self, IsTerminal, Write},
    net::{Ipv4Addr, SocketAddr},
};

use anyhow::{Context, Result, ensure};
use doorkeep_config::token::Token;
use doorkeep_console::LoginState;
use doorkeep_runtime::listen_for_stop_signal;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::{net::TcpListener, sync::watch};

use crate::{context::CommandContext, error::CliError, render::console as render};

#[derive(clap::Args)]
pub struct ConsoleArgs {
    /// The address to listen on; port 0 selects a free port
    #[arg(long, value_name = "ADDRESS", env = "DOORKEEP_CONSOLE_LISTEN", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// The URL of a trace in the trace viewer
    #[arg(long, value_name = "URL", env = "DOORKEEP_TRACE_URL", value_parser = parse_trace_url)]
    #[arg(default_value = "http://127.0.0.1:16686/trace/{trace_id}")]
    trace_url: String,
    /// Only print the link, and start no browser
    #[arg(long)]
    no_open: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("expected an http:// or https:// URL with {{trace_id}} in it")]
struct InvalidTraceUrl;

fn parse_trace_url(url: &str) -> Result<String, InvalidTraceUrl> {
    let is_valid = (url.starts_with("http://") || url.starts_with("https://")) && url.contains("{trace_id}");
    is_valid.then(|| url.into()).ok_or(InvalidTraceUrl)
}

pub async fn serve_console(context: &CommandContext, args: ConsoleArgs) -> Result<()> {
    let (clients, stop_signal) = (context.create_operator_clients()?, listen_for_stop_signal()?);
    ensure!(context.load_settings()?.allows_cleartext(args.listen.ip()), CliError::TlsRequired(args.listen));
    let listener = TcpListener::bind(args.listen).await.context(CliError::ListenFailed(args.listen))?;
    let mut address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let should_open_browser = !args.no_open && !context.output.is_json && io::stdout().is_terminal();
    let (logins, login_codes) = LoginState::new();
    tokio::select! {
        result = doorkeep_console::serve_console(listener, &clients, logins, &args.trace_url) => result,
        result = print_login_links(context, address, login_codes, should_open_browser) => result,
        () = stop_signal => Ok(()),
    }
}

/// Prints a new link after each login. With `--json`, each link is one line.
async fn print_login_links(
    context: &CommandContext,
    address: SocketAddr,
    mut login_codes: watch::Receiver<Token>,
    should_open_browser: bool,
) -> Result<()> {
    // A browser never sends the URL's fragment to a server.
    let build_link = |code: &Token| format!("http://{address}/#login={}", code.reveal());
    let link = build_link(&login_codes.borrow());
    context.output.print_value(&json!({"url": link}), || render::format_first_link(&link))?;
    // If no browser starts, the printed link still works.
    let _redirect_file = should_open_browser.then(|| open_in_browser(context, &link).ok());
    loop {
        login_codes.changed().await?;
        let link = build_link(&login_codes.borrow_and_update());
        context.output.print_value(&json!({"url": link}), || render::format_next_link(&link))?;
    }
}

/// Any user can read a process's arguments, so the browser gets a private file that redirects to `link`.
fn open_in_browser(context: &CommandContext, link: &str) -> Result<NamedTempFile> {
    let mut redirect_file = tempfile::Builder::new()
        .prefix("console")
        .suffix(".html")
        .tempfile_in(context.locate_home()?.operator_directory())?;
    redirect_file.write_all(render::format_redirect_page(link).as_bytes())?;
    open::that_detached(redirect_file.path())?;
    Ok(redirect_file)
}
