//! The wire protocol, tested through its public interface and against envelopes recorded from instar.

mod identities;
mod plaintext;
mod sealed;
mod validation;
mod vectors;
