//! One module for each command, with its arguments and its calls.

mod arguments;
mod backup;
mod completions;
mod console;
mod demo;
mod discover;
mod doctor;
mod health;
mod hook;
mod id;
mod import;
mod inbox;
mod init;
mod invite;
mod mcp;
mod mode;
mod outbox;
mod pair;
mod pause;
mod peer;
mod preset;
mod read;
mod reply;
mod restore;
mod send;
mod session;
mod status;
mod token;
mod trust;
mod up;
mod watch;
mod why;

use anyhow::Result;

use crate::context::CommandContext;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run an end-to-end example on a temporary home, then exit
    Demo,
    /// Create the home's missing files, overwriting none
    Init(init::InitArgs),
    /// Run `init`, then all services in the foreground until Ctrl-C
    Up,
    /// Show this agent's name, fingerprint and public key
    Id,
    /// Print, rotate or revoke a bearer token
    Token(token::TokenArgs),
    /// Print an agent's preset, to copy into the settings and edit
    Preset(preset::PresetArgs),
    /// Check the installation, and print a remedy for each problem
    Doctor,
    /// Show the mode, the relay, the queues and the counters; fail unless all services respond
    Status,
    /// Open the operator's web page, and serve it until Ctrl-C
    Console(console::ConsoleArgs),
    /// Check whether one service is ready; no token is needed
    Health(health::HealthArgs),
    /// Show or set how plaintext is treated
    Mode(mode::ModeArgs),
    /// Grant, revoke and list trust
    #[command(subcommand)]
    Trust(Box<trust::TrustCommand>),
    /// Pair with another agent through a code
    #[command(subcommand)]
    Invite(invite::InviteCommand),
    /// Verify a peer's key by comparing words with its operator
    #[command(subcommand)]
    Pair(pair::PairCommand),
    /// Import another program's identity and trust data
    #[command(subcommand)]
    Import(import::ImportCommand),
    /// Copy the identity, the settings and all data into one file, while the services run
    Backup(backup::BackupArgs),
    /// Set up a new home from a backup
    Restore(restore::RestoreArgs),
    /// Explain a message's verdict and delivery
    Why(why::WhyArgs),
    /// Stream verdicts as they are made
    Watch,
    /// List admitted messages
    Inbox(arguments::LimitOption),
    /// Send a message to a peer, which needs no profile
    Send(send::SendArgs),
    /// List the agents that are listed on the relay
    Discover(discover::DiscoverArgs),
    /// List outgoing messages
    Outbox(arguments::LimitOption),
    /// Pause delivery: admitted messages stay in the inbox, and none reaches a session
    Pause,
    /// Resume delivery after a pause
    Resume,
    /// Start, stop, refresh and attach to agents in tmux
    #[command(subcommand)]
    Session(session::SessionCommand),
    /// Inside a session: show its thread's new messages
    Read(read::ReadArgs),
    /// Inside a session: reply on its thread
    Reply(arguments::TextArgument),
    /// Inside a session: report an event of the agent to Doorkeep
    Hook(hook::HookArgs),
    /// Serve tools for an agent over MCP, on standard input and output
    Mcp(mcp::McpArgs),
    /// Send messages to this agent as a test peer, over the relay
    #[command(subcommand)]
    Peer(peer::PeerCommand),
    /// Print a shell's completion script
    Completions(completions::CompletionsArgs),
}

impl Command {
    /// `build_parser` returns the whole command line's definition, which `completions` needs.
    pub async fn run_command(
        self,
        context: &CommandContext,
        build_parser: fn() -> clap::Command,
    ) -> Result<()> {
        match self {
            Self::Demo => demo::run_demo().await,
            Self::Init(args) => init::set_up_home(context, args),
            Self::Up => up::run_services(context).await,
            Self::Id => id::show_identity(context),
            Self::Token(args) => token::manage_token(context, args),
            Self::Preset(args) => preset::show_preset(context, args),
            Self::Doctor => doctor::check_installation(context).await,
            Self::Status => status::show_status(context).await,
            Self::Console(args) => console::serve_console(context, args).await,
            Self::Health(args) => health::check_health(context, args).await,
            Self::Mode(args) => mode::show_or_set_mode(context, args).await,
            Self::Trust(command) => command.run_command(context).await,
            Self::Invite(command) => command.run_command(context).await,
            Self::Pair(command) => command.run_command(context).await,
            Self::Import(import::ImportCommand::Instar(args)) => import::import_instar(context, args).await,
            Self::Backup(args) => backup::create_backup(context, args).await,
            Self::Restore(args) => restore::restore_backup(context, args),
            Self::Why(args) => why::explain_message(context, args).await,
            Self::Watch => watch::watch_verdicts(context).await,
            Self::Inbox(limit) => inbox::list_inbox(context, limit).await,
            Self::Send(args) => send::send_message(context, args).await,
            Self::Discover(args) => discover::find_agents(context, args).await,
            Self::Outbox(limit) => outbox::list_outbox(context, limit).await,
            Self::Pause => pause::set_paused(context, true).await,
            Self::Resume => pause::set_paused(context, false).await,
            Self::Session(command) => command.run_command(context).await,
            Self::Read(args) => read::read_messages(context, args).await,
            Self::Reply(text) => reply::send_reply(context, text).await,
            Self::Hook(args) => hook::record_event(args),
            Self::Mcp(args) => mcp::serve_mcp(context, args).await,
            Self::Peer(command) => command.run_command(context).await,
            Self::Completions(args) => completions::print_completions(build_parser(), args),
        }
    }
}
