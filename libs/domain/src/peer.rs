//! A peer's identifier.

use std::{fmt, str::FromStr};

use serde::Serialize;

/// Identifies a peer on every transport. The manual calls its 32 hex digits a fingerprint; on
/// Threadline they are the first 16 bytes of the peer's public key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PeerId(pub [u8; 16]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a fingerprint is 32 hex digits")]
pub struct InvalidPeerId;

impl FromStr for PeerId {
    type Err = InvalidPeerId;

    fn from_str(hex: &str) -> Result<Self, InvalidPeerId> {
        // The length check rejects the "0x" prefix, which the decoder would accept.
        const_hex::decode_to_array(hex).ok().filter(|_| hex.len() == 32).map(Self).ok_or(InvalidPeerId)
    }
}

impl fmt::Display for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(const_hex::Buffer::<16>::new().format(&self.0))
    }
}

impl fmt::Debug for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for PeerId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(const_hex::Buffer::<16>::new().format(&self.0))
    }
}
