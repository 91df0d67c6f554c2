//! Helpers shared by the trials.

use std::{env, fs, time::Duration};

use doorkeep_tests::{Cli, Peer, Stack, TestMessage, wait_with_timeout};

/// Raises the message budgets and turn limits of `trusted` peers beyond what a test can reach.
pub const RAISED_LIMITS: &str =
    "trust.levels.trusted = { messages_per_hour = 9999999, messages_per_day = 9999999 }
session.turns_per_hour = 9999999
session.turns_per_thread_per_hour = 9999999
";

/// The timeout for a message that is queued behind thousands of others, on a loaded machine.
pub const BACKLOG_TIMEOUT: Duration = Duration::from_mins(5);

pub fn select_scale<T>(short_value: T, soak_value: T) -> T {
    if env::var_os("DOORKEEP_SOAK").is_some() { soak_value } else { short_value }
}

/// Sends `message` as plaintext, and returns once it is acknowledged.
#[track_caller]
pub fn send_and_wait_for_ack(stack: &Stack, peer: &Peer, message: &TestMessage) {
    let ack_count = stack.relay().get_messages_for(peer).len();
    stack.relay().send_envelope(peer.encode_plaintext(message));
    stack.relay().wait_for_messages(peer, ack_count + 1);
}

#[track_caller]
pub fn wait_for_inbox_count(stack: &Stack, counter: &str, expected: usize) {
    let description = format!("the inbox's `{counter}` to be {expected}");
    wait_with_timeout(BACKLOG_TIMEOUT, &description, || stack.get_status()["inbox"][counter] == expected);
}

/// Sets the clock of the stack's current and future processes to `offset`, such as `+2d`. The first call must
/// precede their start.
pub fn set_clock(stack: &mut Stack, offset: &str) {
    let (file, staged) = (stack.get_path("clock"), stack.get_path("clock.new"));
    if !file.exists() {
        let variables = [
            ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"),
            ("FAKETIME_TIMESTAMP_FILE", file.to_str().unwrap()),
            ("FAKETIME_NO_CACHE", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ];
        stack.env.extend(variables.map(|(name, expected)| (name.into(), expected.into())));
    }
    fs::write(&staged, offset).and_then(|()| fs::rename(staged, file)).unwrap();
}
