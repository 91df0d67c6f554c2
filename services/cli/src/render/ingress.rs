//! The output of `inbox`, `outbox`, `send`, `reply`, `discover`, `pause` and `resume`.

use doorkeep_policy::Operation;
use doorkeep_proto::ingress::v1::{InboxMessage, ListedAgent, OutboxMessage};
use doorkeep_text::truncate_text;

use super::{
    table::Row,
    text::{format_count, format_fields, format_or_dash, format_time},
};

const MAX_PREVIEW_CHARS: usize = 60;
const MAX_ID_CHARS: usize = 40;
const MAX_DETAIL_CHARS: usize = 160;

pub fn format_delivery_state(is_paused: bool, waiting_count: u64) -> String {
    let state = if is_paused { "paused until `doorkeep resume`" } else { "running" };
    format!("Delivery is {state}, with {} waiting.", format_count(waiting_count, "message"))
}

pub fn format_stored_message(message: &OutboxMessage) -> String {
    let ids = format_fields([("message", message.message_id.clone()), ("thread", message.thread_id.clone())]);
    format!("Stored for the {} route. `doorkeep outbox` shows its state.\n{ids}", message.route())
}

pub fn format_reply(message: &OutboxMessage) -> String {
    format!("Replied to {}.", message.to)
}

impl Row for InboxMessage {
    const HEADER: &[&str] = &["ARRIVED", "FROM", "MESSAGE", "LEVEL", "STATE", "DETAIL", "TEXT"];
    const EMPTY_TEXT: &str = "The inbox is empty.";

    fn format_cells(&self) -> Vec<String> {
        vec![
            format_time(self.arrived_at),
            self.from.clone(),
            self.message_id.clone(),
            self.level().to_string(),
            self.state().to_string(),
            format_or_dash(truncate_text(&self.detail, MAX_DETAIL_CHARS)),
            if self.operation == Operation::CREDENTIAL.name() {
                "(a credential)".into()
            } else {
                truncate_text(&self.text, MAX_PREVIEW_CHARS).into()
            },
        ]
    }
}

impl Row for OutboxMessage {
    const HEADER: &[&str] = &["STORED", "TO", "THREAD", "ROUTE", "STATE", "DETAIL", "TEXT"];
    const EMPTY_TEXT: &str = "The outbox is empty.";

    fn format_cells(&self) -> Vec<String> {
        vec![
            format_time(self.created_at),
            self.to.clone(),
            truncate_text(&self.thread_id, MAX_ID_CHARS).into(),
            self.route().to_string(),
            self.state().to_string(),
            format_or_dash(&self.detail),
            truncate_text(&self.text, MAX_PREVIEW_CHARS).into(),
        ]
    }
}

impl Row for ListedAgent {
    const HEADER: &[&str] = &["FINGERPRINT", "NAME", "FRAMEWORK", "CAPABILITIES"];
    const EMPTY_TEXT: &str = "The relay lists no matching agents.";

    fn format_cells(&self) -> Vec<String> {
        let claims = [&self.name, &self.framework, &self.capabilities.join(", ")];
        [self.fingerprint.clone()].into_iter().chain(claims.map(format_or_dash)).collect()
    }
}
