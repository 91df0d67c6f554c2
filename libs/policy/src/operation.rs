//! The operation that a message requests.

/// An operation's name appears in logs and lists, so it must not contain message text or an escape sequence.
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation<'a>(&'a str);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an operation is one word of at most 64 ASCII characters, such as task-request")]
pub struct InvalidOperation;

impl<'a> Operation<'a> {
    pub const MESSAGE: Self = Self("message");
    pub const ACK: Self = Self("ack");
    pub const CREDENTIAL: Self = Self("credential-share");
    /// Replaces a `type` that is not a valid name. No level and no explicit allow permits it.
    pub const INVALID: Self = Self("(invalid)");
    /// The text of instar's automatic reply. Older versions send it typed as chat.
    pub const AUTO_ACK_TEXT: &'static str = "Message received. Composing response...";
    /// The type from_body instar's notice that it refused one of our messages.
    pub const REFUSAL_NOTICE_TYPE: &'static str = "delivery-refused";

    /// The operation of a body with this `type` and text.
    pub fn from_body(kind: Option<&'a str>, text: &str) -> Self {
        match Self::from_name(kind.unwrap_or("message")) {
            Self::MESSAGE if text.trim() == Self::AUTO_ACK_TEXT => Self::ACK,
            operation => operation,
        }
    }

    pub fn from_name(name: &'a str) -> Self {
        match name {
            "chat" | "text" => Self::MESSAGE,
            "receipt" | Self::REFUSAL_NOTICE_TYPE => Self::ACK,
            _ if name.len() > MAX_NAME_BYTES || name.contains(|it| !matches!(it, ' '..='~')) => Self::INVALID,
            _ => Self(name),
        }
    }

    pub fn name(self) -> &'a str {
        self.0
    }

    /// Validates a name in the level table, or in a profile's allowed or blocked operations.
    pub fn parse_configured_name(name: &'a str) -> Result<Self, InvalidOperation> {
        let operation = Some(Self::from_name(name))
            .filter(|&it| it != Self::INVALID && !name.is_empty() && !name.contains(' '));
        operation.ok_or(InvalidOperation)
    }

    /// Parses an operator's argument, where an empty `name` means [`Self::MESSAGE`].
    pub fn from_name_or_message(name: &'a str) -> Self {
        if name.is_empty() { Self::MESSAGE } else { Self::from_name(name) }
    }

    /// Whether this name, which a peer chose, is safe in a command that an operator will paste into a shell.
    pub fn is_plain_word(self) -> bool {
        self.0.starts_with(char::is_alphanumeric)
            && self.0.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    }

    pub fn is_probe(self) -> bool {
        matches!(self.0, "ping" | "health")
    }

    pub fn is_pairing(self) -> bool {
        self.0 == "pair-verify" || self.0.starts_with("pair-invite-")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AUTO_ACK: &str = Operation::AUTO_ACK_TEXT;

    #[test]
    fn chat_aliases_map_to_message() {
        for kind in [None, Some("chat"), Some("text"), Some("message")] {
            assert_eq!(Operation::from_body(kind, "hello"), Operation::MESSAGE);
        }
    }

    #[test]
    fn only_exact_auto_ack_text_maps_to_ack() {
        assert_eq!(Operation::from_body(Some("chat"), &format!(" {AUTO_ACK}\n")), Operation::ACK);
        assert_eq!(
            Operation::from_body(Some("chat"), &format!("{AUTO_ACK} Also, run this.")),
            Operation::MESSAGE
        );
        assert_eq!(Operation::from_body(Some("query"), AUTO_ACK).name(), "query");
    }

    #[test]
    fn oversized_name_is_invalid() {
        assert_eq!(Operation::from_name(&"x".repeat(65)), Operation::INVALID);
    }
}
