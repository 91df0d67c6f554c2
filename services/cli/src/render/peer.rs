//! The output of `peer`.

use std::time::Duration;

use doorkeep_text::escape_line;
use doorkeep_threadline::PublicKey;

use super::text::format_fields;
use crate::test_peer::Exchange;

pub const SEND_PROGRESS: &str = "Waiting for an answer";

pub fn format_identity(key: PublicKey) -> String {
    format_fields([("fingerprint", key.fingerprint().to_string()), ("public key", key.to_string())])
}

/// `timeout` is how long the test peer waited for an answer.
pub fn format_exchange(exchange: &Exchange, timeout: Duration) -> String {
    let Exchange { from, message_id, acked, answer, answer_sealed } = exchange;
    let route = if *answer_sealed { "sealed" } else { "plaintext" };
    let received = match (answer, acked) {
        (Some(answer), true) => format!("an ack, then a {route} answer: {}", escape_line(answer)),
        (Some(answer), false) => format!("a {route} answer: {}", escape_line(answer)),
        (None, true) => "an ack, and no answer so far".into(),
        (None, false) => {
            let timeout = humantime::format_duration(timeout);
            format!("nothing in {timeout}; `doorkeep why {message_id}` shows the reason")
        }
    };
    format_fields([("from", from.clone()), ("message", message_id.to_string()), ("received", received)])
}
