//! Files of peers: a list, or a table with a header.

mod cell;
mod error;
mod expiry;
mod formula;
mod header;
mod list;
mod operations;
mod read;
mod table;
#[cfg(test)]
mod tests;
mod write;

pub use error::{LineError, PeerFileError};
pub use read::{PeerFile, SkippedTitle, parse_peer_file};
pub use write::format_peer_file;
