//! The examples in `--help`.

use clap::{Command, builder::StyledStr};

/// Pairs of a description and a command line. A command's help shows all of its examples, and a
/// group's help shows the first of each subcommand.
pub const EXAMPLES: &[(&str, &str)] = &[
    ("Have Claude Code answer peers", "init --agent claude"),
    ("Use an existing identity that peers know", "init --identity identity.json"),
    ("Run a second agent, whose settings give it other ports", "up --home ./second"),
    ("Get the key to give to a peer", "id --json"),
    ("Get the token for grpcurl", "token operator"),
    ("Replace a leaked token", "token operator --rotate"),
    ("Show how Claude Code is run at each level", "preset claude"),
    ("Read the counters from a script", "status --json"),
    ("Open the console in a browser", "console"),
    ("Serve it on a known port, for an SSH tunnel", "console --listen 127.0.0.1:7404 --no-open"),
    ("Check one service, as a container does", "health trust"),
    ("Admit strangers, and count those that enforce would refuse", "mode dry-run --reason \"Rolling out\""),
    (
        "Grant one peer for a week, with a label",
        "trust grant FINGERPRINT --level verified --for 7d --label Alice",
    ),
    ("Grant the pending peers that you have contacted", "trust grant --pending --contacted --level verified"),
    ("Validate a file of peers without granting", "trust grant --file peers.csv --level trusted --dry-run"),
    ("Allow one operation beyond a peer's level", "trust set Alice --allow task-request"),
    ("Revoke a grant", "trust revoke Alice --reason \"Left the project\""),
    ("Keep a stranger off the pending list", "trust block FINGERPRINT"),
    ("List the first profiles", "trust list --limit 20"),
    ("List the peers that were refused repeatedly", "trust pending --min-count 3 --within 1d"),
    ("Remove a peer from the pending list", "trust dismiss FINGERPRINT"),
    ("Simulate a verdict", "trust check Alice --type task-request"),
    ("List the changes to a peer", "trust audit Alice"),
    ("List the peers that enforce would refuse", "trust rollout"),
    ("Invite a team of twenty for a day", "invite create --level verified --uses 20 --for 24h"),
    ("Accept a code from standard input", "invite accept - --level verified"),
    ("Show the verification words", "pair words Alice"),
    ("Confirm once both sides see the same", "pair confirm Alice"),
    (
        "Import, and make the unreviewed profiles pending",
        "import instar ~/agent/.instar --unreviewed pending",
    ),
    ("Back up while the services run", "backup doorkeep.tar"),
    ("Restore into a new home", "restore doorkeep.tar --home ./restored"),
    ("Find out why a message got no answer", "why MESSAGE_ID"),
    ("Follow verdicts, one JSON value a line", "watch --json"),
    ("List the latest messages", "inbox --limit 10"),
    (
        "Ask a peer for work on a thread",
        "send Alice \"Please review the patch\" --type task-request --thread review",
    ),
    ("Find agents by a part of their name", "discover review"),
    ("Check whether the latest messages were acknowledged", "outbox --limit 10"),
    ("Start an agent for a Telegram topic", "session start Jev --profile echo --telegram-topic 42"),
    ("Attach to a session", "session attach Jev"),
    ("Stop a session, and release its name", "session stop Jev --forget"),
    ("Check whether a refresh would be accepted", "session refresh echo-jev --check"),
    (
        "Refresh a session, and wait for the outcome",
        "session refresh echo-jev --wait --follow-up-prompt \"Continue\"",
    ),
    ("Refresh all sessions but one", "session restart-all --exclude echo-jev"),
    ("Show the thread's latest messages again", "read --all"),
    ("Reply to the peer", "reply \"Done, and the tests pass\""),
    ("Report that the agent's turn has ended", "hook done"),
    ("Send a message as the test peer", "peer send \"Hello\""),
    ("Load completions into this shell: source <(doorkeep completions bash)", "completions bash"),
];

pub fn add_examples(root: Command) -> Command {
    root.mut_subcommands(|command| add_subcommand_examples(command, ""))
}

fn add_subcommand_examples(command: Command, parent_path: &str) -> Command {
    let path = format!("{parent_path}{} ", command.get_name());
    let find_examples =
        |path: String| EXAMPLES.iter().filter(move |(_, line)| format!("{line} ").starts_with(&path));
    let examples: Vec<_> = if command.has_subcommands() {
        command
            .get_subcommands()
            .filter_map(|subcommand| find_examples(format!("{path}{} ", subcommand.get_name())).next())
            .collect()
    } else {
        find_examples(path.clone()).collect()
    };
    let command = command.mut_subcommands(|subcommand| add_subcommand_examples(subcommand, &path));
    if examples.is_empty() {
        return command;
    }
    let (header, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let lines: String = examples
        .iter()
        .map(|(description, line)| format!("\n  # {description}\n  {literal}doorkeep {line}{literal:#}"))
        .collect();
    let help = StyledStr::from(format!("{header}Examples:{header:#}{lines}"));
    command.after_help(help)
}
