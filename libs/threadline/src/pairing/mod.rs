//! Pairing: invite codes, the steps that redeem one, and the words that two operators compare.

mod code;
mod hkdf;
pub(crate) mod steps;
mod transcript;
mod words;

pub use code::{CodeError, InvalidInviteId, InviteCode, InviteId, InviteKey, Labels};
pub use steps::{Proof, Step};
pub use transcript::Transcript;
pub use words::derive_words;
