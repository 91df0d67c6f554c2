//! The built-in agent. It has no tools: it replies to each message with the same text.

use std::{
    io::{self, Read, Write},
    path::Path,
    time::Duration,
};

use anyhow::Result;
use backon::{ConstantBuilder, Retryable};
use doorkeep_proto::ingress::v1::{ReadRequest, ReplyRequest};
use doorkeep_rpc::client::{ClientFactory, IngressClient};
use doorkeep_text::{escape_line, truncate_text};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use tonic::{Code, Status};

use crate::settings::LaunchProfile;

pub const SUBCOMMAND: &str = "__echo";

/// The first line of its screen. No peer's text is ever written there.
const READY: &str = "echo agent: ready";
const WORKING: &str = "echo agent: working";

const PREFIX: &str = "Echo: ";
const MAX_ECHO_CHARS: usize = 4000;
const CTRL_C: u8 = 0x03;
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

pub fn create_echo_profile(binary: &Path) -> Result<LaunchProfile> {
    let (binary, subcommand) = (binary.to_string_lossy().into_owned(), SUBCOMMAND);
    let [ready, busy] = [READY, WORKING].map(|first_line| format!(r"\A{first_line}"));
    // It runs no tool, so there is nothing to confine.
    let profile = toml::toml! {
        command = [binary, subcommand]
        ready = ready
        busy = busy
        submit_pause = "0s"
        sandbox = "none"
    };
    Ok(profile.try_into()?)
}

pub fn run_echo_agent() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ingress = runtime.block_on(async { ClientFactory::from_session_env()?.create_ingress_client() })?;
    let mut terminal = tcgetattr(io::stdin())?;
    terminal.make_raw();
    tcsetattr(io::stdin(), OptionalActions::Now, &terminal)?;

    draw_screen(READY, "It answers each message with the same words. Detach with Ctrl-b d.")?;
    for byte in io::stdin().lock().bytes() {
        match byte? {
            CTRL_C => break,
            // The prompt is only the trigger. `Read` returns the unescaped text.
            b'\r' => {
                draw_screen(WORKING, "")?;
                draw_screen(
                    READY,
                    &runtime
                        .block_on(reply_to_unread(&ingress))
                        .unwrap_or_else(|status| status.message().into()),
                )?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Returns a summary for the screen.
async fn reply_to_unread(ingress: &IngressClient) -> Result<String, Status> {
    let unread = retry_while_unavailable(async || ingress.clone().read(ReadRequest::default()).await).await?;
    let mut summary = "There was nothing new.".to_owned();
    for message in unread.into_inner().messages {
        // Two echo agents would otherwise answer each other until their budgets are spent.
        if message.text.starts_with(PREFIX) {
            summary = format!("Left an echo from {} unanswered.", message.from);
            continue;
        }
        let is_credential = message.operation == doorkeep_policy::Operation::CREDENTIAL.name();
        let text = format!(
            "{PREFIX}{}",
            truncate_text(if is_credential { "(a credential)" } else { &message.text }, MAX_ECHO_CHARS)
        );
        retry_while_unavailable(async || ingress.clone().reply(ReplyRequest { text: text.clone() }).await)
            .await?;
        summary = format!("Answered {}: {}", message.from, truncate_text(&text, 500));
    }
    Ok(summary)
}

async fn retry_while_unavailable<T>(call: impl AsyncFn() -> Result<T, Status>) -> Result<T, Status> {
    let backoff = ConstantBuilder::default().with_delay(RETRY_INTERVAL).without_max_times();
    (|| call()).retry(backoff).when(|status| status.code() == Code::Unavailable).await
}

fn draw_screen(status: &str, note: &str) -> io::Result<()> {
    const ENABLE_BRACKETED_PASTE_AND_CLEAR: &str = "\x1b[?2004h\x1b[H\x1b[2J";
    let screen = format!("{ENABLE_BRACKETED_PASTE_AND_CLEAR}{status}\r\n\r\n{}\r\n", escape_line(note));
    io::stdout().write_all(screen.as_bytes())
}
