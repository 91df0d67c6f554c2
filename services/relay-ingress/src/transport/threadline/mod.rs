//! The Threadline transport: one WebSocket connection to a relay.
//!
//! Incoming: `socket` → `frames` → `intake` → `pipeline`, whose stages are `decoder`, `spool` and `commit`.
//! Outgoing: `sender` and `acks` → `connection` → `socket`.

mod acks;
mod adapter;
mod codec;
mod commit;
mod connection;
mod decoder;
mod deferred_acks;
mod discovery;
mod envelope_ids;
mod frames;
mod intake;
mod key_cache;
mod pairing;
mod pipeline;
mod rate_limiter;
mod receipts;
mod reconnect;
mod rejection;
mod reports;
mod sender;
mod setup;
mod socket;
mod spans;
mod spool;

pub use codec::{PlaintextParts, encode_incoming_plaintext};
pub use connection::{ConnectionFailure, ConnectionState, ConnectionStatus, RelayConnection};
pub use discovery::{AgentFilter, ListedAgent};
pub use intake::Intake;
pub use setup::{Threadline, ThreadlineSetup};
