//! A fake terminal agent: `fake_agent LOG [ARG ...]`.
//!
//! It appends a JSON line to LOG at startup (`start`), for each submitted prompt (`submit`), and for each byte
//! other than Enter outside a bracketed paste (`key`). While idle it displays READY. A prompt may contain
//! these directives, each on its own line:
//!
//! - `work until PATH`: displays WORKING until PATH exists.
//! - `ask until PATH`: displays READY and `Proceed?` until PATH exists.
//! - `run shell COMMAND`: displays WORKING while `sh` runs COMMAND, then logs `command_finished`.
//!
//! These files in the directory of LOG change its startup:
//!
//! - `fake_agent.block`: logs `blocked`, and continues once the file is removed.
//! - `fake_agent.fail`: logs `startup_failed`, prints an error and exits with status 7.

use std::{
    env,
    fs::OpenOptions,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
    thread::sleep,
    time::Duration,
};

use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use serde_json::{Value, json};

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

fn main() {
    let block_file = get_log_path().with_file_name("fake_agent.block");
    if block_file.exists() {
        log_event("blocked", json!({}));
        wait_while(|| block_file.exists());
    }
    if get_log_path().with_file_name("fake_agent.fail").exists() {
        log_event("startup_failed", json!({}));
        eprintln!("\x1b[31mcannot load the model\x1b[0m");
        process::exit(7);
    }

    let mut terminal = tcgetattr(io::stdin()).unwrap();
    terminal.make_raw();
    tcsetattr(io::stdin(), OptionalActions::Now, &terminal).unwrap();
    let doorkeep_variables: serde_json::Map<_, _> = env::vars()
        .filter(|(name, _)| name.starts_with("DOORKEEP_"))
        .map(|(name, value)| (name, value.into()))
        .collect();
    log_event("start", json!({"args": env::args().skip(2).collect::<Vec<_>>(), "env": doorkeep_variables}));
    display_state("READY");

    let (mut input_buffer, mut in_paste) = (Vec::new(), false);
    for byte in io::stdin().lock().bytes().map_while(Result::ok) {
        if byte == b'\r' && !in_paste {
            handle_prompt(&String::from_utf8_lossy(&std::mem::take(&mut input_buffer)));
            continue;
        }
        input_buffer.push(byte);
        let marker = if in_paste { PASTE_END } else { PASTE_START };
        if input_buffer.ends_with(marker) {
            input_buffer.truncate(input_buffer.len() - marker.len());
            in_paste = !in_paste;
        } else if !in_paste && !(1..marker.len()).any(|length| input_buffer.ends_with(&marker[..length])) {
            log_event("key", json!({"byte": byte}));
        }
    }
}

fn handle_prompt(text: &str) {
    let find_directive = |prefix| text.lines().find_map(|line| line.strip_prefix(prefix));
    let (work, question, command) =
        (find_directive("work until "), find_directive("ask until "), find_directive("run shell "));
    let has_directive = work.or(question).or(command).is_some();
    if has_directive {
        display_state(if question.is_some() { "READY\r\nProceed?" } else { "WORKING" });
    }
    log_event("submit", json!({"text": text}));
    if let Some(command) = command {
        let output = Command::new("sh").args(["-c", command]).stdin(Stdio::inherit()).output().unwrap();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        log_event(
            "command_finished",
            json!({"status": output.status.code(), "stdout": stdout, "stderr": stderr}),
        );
    }
    if let Some(release_file) = work.or(question) {
        wait_while(|| !Path::new(release_file).exists());
    }
    if has_directive {
        display_state("READY");
    }
}

fn wait_while(condition: impl Fn() -> bool) {
    while condition() {
        sleep(Duration::from_millis(10));
    }
}

fn get_log_path() -> PathBuf {
    env::args().nth(1).unwrap().into()
}

fn display_state(state: &str) {
    print!("\x1b[?2004h\x1b[H\x1b[2J{state}\r\n");
}

fn log_event(event: &str, mut fields: Value) {
    fields["event"] = event.into();
    fields["pid"] = process::id().into();
    fields["session"] = env::var("DOORKEEP_SESSION").ok().into();
    fields["at_micros"] = jiff::Timestamp::now().as_microsecond().into();
    let mut log = OpenOptions::new().create(true).append(true).open(get_log_path()).unwrap();
    log.write_all(format!("{fields}\n").as_bytes()).unwrap();
}
