//! The output of `demo`.

pub const OPENING: &str = "Doorkeep is up on a temporary home, with its own relay and its own tmux server.";
pub const REFUSAL_STEP: &str =
    "1. A stranger sends a message, and gets no ack, no inbox entry and no session.";
pub const GRANT_STEP: &str = "2. The operator sees the refusal, and grants a level.";
pub const DELIVERY_STEP: &str = "3. The same peer sends again. An agent starts in tmux, and answers.";
pub const REFRESH_STEP: &str = "4. A refresh that cannot run is refused before it is reported as scheduled.";
pub const CLOSING: &str = "The demo used real services, and has stopped them. `doorkeep up` starts your own.";

const INDENT: &str = "   ";

pub fn format_command_line(arguments: &[&str]) -> String {
    let quote_argument = |it: &&str| if it.contains(' ') { format!("\"{it}\"") } else { (*it).to_owned() };
    format!("{INDENT}$ doorkeep {}", Vec::from_iter(arguments.iter().map(quote_argument)).join(" "))
}

pub fn indent_lines(text: &str) -> String {
    text.lines().map(|line| format!("{INDENT}{line}\n")).collect()
}
