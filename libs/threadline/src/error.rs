//! Why an envelope or its body is rejected.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EnvelopeError {
    #[error("the envelope is malformed")]
    Malformed,
    #[error("the envelope's `to` is not this agent's fingerprint")]
    WrongRecipient,
    #[error("the body is over 64 KiB as JSON, in which each newline, quote and backslash takes two bytes")]
    BodyTooLarge,
    #[error("a message id is 1 to 128 printable ASCII characters")]
    BadMessageId,
    #[error("the thread id is over 1,024 bytes")]
    ThreadIdTooLong,
    #[error("the seal does not verify or open")]
    BadSeal,
}
