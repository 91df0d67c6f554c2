//! Resolving the operator's name for a peer. Labels are valid in calls, and never affect a verdict.

use doorkeep_domain::PeerId;
use doorkeep_threadline::Peer;
use rusqlite::Connection;

use crate::{
    error::{Argument, ConflictError, InputError, Result},
    store::profiles,
    validation::is_hex_identifier,
};

/// `name` is a fingerprint, a public key or a label.
pub fn resolve_peer(db: &Connection, name: &str) -> Result<PeerId> {
    let argument = || Argument::PeerName(name.into());
    if is_hex_identifier(name) {
        let peer: Peer =
            name.parse().map_err(|cause| InputError::InvalidKey(cause).for_argument(argument()))?;
        return Ok(peer.fingerprint);
    }
    match profiles::find_peers_by_label(db, name, 2)?[..] {
        [peer] => Ok(peer),
        [first, second, ..] => Err(ConflictError::AmbiguousLabel { first, second }.for_argument(argument())),
        [] => Err(ConflictError::LabelNotFound.for_argument(argument())),
    }
}
