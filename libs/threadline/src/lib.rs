//! The Threadline wire protocol: identities, relay frames, and plaintext and sealed envelopes.

mod body;
pub mod client;
mod encoding;
mod envelope;
mod error;
pub mod frame;
mod identity;
mod json;
pub mod pairing;
pub mod proxy;
mod seal;

pub use body::{AckDetail, Body, BodyType, MAX_BODY_BYTES};
pub use encoding::BASE64;
pub use envelope::{Envelope, EnvelopeHeader, MAX_THREAD_ID_BYTES};
pub use error::EnvelopeError;
pub use identity::{Identity, KeyError, Peer, PublicKey};
pub use json::{parse_lossy, replace_unpaired_surrogates};
pub use seal::PeerCipher;
