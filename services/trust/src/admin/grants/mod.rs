//! Grants and revokes. Each applies to all of its peers or, if one is in error, to none.

mod command;
mod evaluation;
mod execution;
mod planning;

pub use command::{GrantCommand, GrantEntry, RevokeCommand};
pub use evaluation::GrantSummary;
pub use execution::{grant_peers, revoke_peers};
