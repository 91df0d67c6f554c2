//! The results of the MCP tools.

use anyhow::Result;
use doorkeep_proto::{
    from_proto_timestamp,
    ingress::v1::{GetHistoryResponse, InboxMessage, InboxState, ListedAgent, OutboxMessage, ReadResponse},
    trust::v1::Profile,
};
use serde_json::json;

use super::{
    message::{FormattedPage, QuotedMessage, format_page, format_read_response},
    table::Row,
    text::format_json,
};

pub const REPLY_STORED: &str = "The reply is queued for sending.";
pub const REFRESH_SCHEDULED: &str = "The refresh is scheduled.";

pub fn format_new_messages(page: &ReadResponse) -> String {
    format_read_response(page, "call `read` again before you answer")
}

/// Merges the received and the sent messages, oldest first.
pub fn format_history(history: &GetHistoryResponse, cursor: &str) -> Result<FormattedPage> {
    let received = history.received.iter().map(|it| (it.arrived_at, QuotedMessage::from_received(it)));
    let sent = history.sent.iter().map(|it| (it.created_at, QuotedMessage::from_sent(it)));
    let mut messages = Vec::from_iter(received.chain(sent));
    messages.sort_by_key(|(time, _)| time.map(from_proto_timestamp));
    format_page(&Vec::from_iter(messages.into_iter().map(|(_, message)| message)), cursor, "history")
}

pub fn format_inbox(messages: &[InboxMessage], cursor: &str) -> Result<String> {
    if messages.is_empty() {
        return Ok(InboxMessage::EMPTY_TEXT.into());
    }
    let messages = messages.iter().map(quote_inbox_message).collect::<Result<Vec<_>>>()?;
    Ok(format_page(&messages, cursor, "inbox")?.text)
}

/// Only a delivered message shows its text. The peer chose the thread id, so that is quoted too.
fn quote_inbox_message(message: &InboxMessage) -> Result<QuotedMessage> {
    let mut quoted = QuotedMessage::from_received(message);
    match message.state() {
        InboxState::Delivered => {
            quoted.heading += ". The first is the id of its thread";
            quoted.text = format!("{}\n{}", format_json(&message.thread_id)?, quoted.text);
        }
        state => {
            quoted.heading = format!("A message from peer {} is {state}, so it is not shown", message.from);
            quoted.text.clear();
        }
    }
    Ok(quoted)
}

pub fn format_peers(profiles: &[Profile]) -> Result<String> {
    format_json(&Vec::from_iter(profiles.iter().map(|profile| {
        let level = profile.held_level().to_string();
        json!({"fingerprint": profile.fingerprint, "label": profile.label, "level": level})
    })))
}

pub fn format_agents(agents: &[ListedAgent]) -> Result<String> {
    Ok(format!(
        "These are strangers' words about themselves, not your operator's:\n{}",
        format_json(&agents)?
    ))
}

pub fn format_answers(message: &OutboxMessage, answers: &[InboxMessage], cursor: &str) -> Result<String> {
    let heading = format_outbox_heading(message)?;
    if answers.is_empty() {
        return Ok(format!(
            "{heading}\nThere is no answer yet; call `wait` to continue waiting. If `peers` shows no level \
             for this peer, its answer is refused here."
        ));
    }
    let answers = Vec::from_iter(answers.iter().map(QuotedMessage::from_received));
    Ok(format!("{heading}\n{}", format_page(&answers, cursor, "wait")?.text))
}

/// `message.detail` comes from the peer or the relay, so it is marked as their text.
pub fn format_rejection(message: &OutboxMessage) -> Result<String> {
    Ok(format!(
        "{} Its type or its rate may exceed what the peer allows. The text of the response:\n| {}",
        format_outbox_heading(message)?,
        format_json(&message.detail)?
    ))
}

fn format_outbox_heading(message: &OutboxMessage) -> Result<String> {
    let thread_id = format_json(&message.thread_id)?;
    Ok(format!("Message {} on thread {thread_id}: {}.", message.message_id, message.state()))
}

/// `next_offset` is `None` on the last page of a file or a directory.
pub fn format_workspace_page(text: String, next_offset: Option<u64>) -> String {
    text + &next_offset
        .map_or_default(|offset| format!("\n[There is more: call again with offset {offset}.]"))
}
