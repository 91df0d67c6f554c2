//! Pairing by invite and by words. Ingress signs and transports the steps; every proof is verified here.

mod commands;
mod guest;
mod handshake;
mod host;
mod words;

pub use commands::{
    accept_invite, confirm_words, create_invite, get_words, handle_step, revoke_invite,
    revoke_invites_after_restore,
};
pub use handshake::{OutgoingStep, ReceivedPairingStep};
pub use host::InviteOptions;
