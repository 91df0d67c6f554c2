//! Named SQL conditions on the `state` columns.
//!
//! SQLite uses a partial index only if the query contains the index's condition literally, so states are
//! formatted into the SQL and not bound as parameters.

use std::fmt;

use strum::VariantArray;

use crate::domain::{InboxState, OutboxState};

/// Displays as a condition that lists the states for which the function returns true.
pub struct StatePredicate<State>(fn(State) -> bool);

impl<State: VariantArray + Copy + Into<u8>> fmt::Display for StatePredicate<State> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let states = State::VARIANTS.iter().filter(|&&state| self.0(state));
        match &*Vec::from_iter(states.map(|&state| state.into().to_string())) {
            [number] => write!(f, "state = {number}"),
            numbers => write!(f, "state IN ({})", numbers.join(", ")),
        }
    }
}

/// The condition of the index `inbox_waiting`.
pub const INBOX_WAITING: StatePredicate<InboxState> = StatePredicate(|state| state == InboxState::Waiting);
/// The condition of the index `inbox_delivered`.
pub const INBOX_DELIVERED: StatePredicate<InboxState> =
    StatePredicate(|state| state == InboxState::Delivered);
pub const INBOX_TERMINAL: StatePredicate<InboxState> = StatePredicate(InboxState::is_terminal);

/// The condition of the index `outbox_pending`.
pub const OUTBOX_PENDING: StatePredicate<OutboxState> = StatePredicate(|state| state == OutboxState::Pending);
pub const OUTBOX_QUEUED: StatePredicate<OutboxState> = StatePredicate(|state| state == OutboxState::Queued);
/// The condition of the index `outbox_unacked`.
pub const OUTBOX_UNACKED: StatePredicate<OutboxState> =
    StatePredicate(|state| matches!(state, OutboxState::Pending | OutboxState::Queued | OutboxState::Sent));
/// The states that a peer's report may replace.
pub const OUTBOX_REPORTABLE: StatePredicate<OutboxState> = StatePredicate(|state| {
    use OutboxState::*;
    matches!(state, Pending | Queued | Sent | Acked | Refused)
});
pub const OUTBOX_TERMINAL: StatePredicate<OutboxState> = StatePredicate(OutboxState::is_terminal);

/// A statement that is formatted once.
pub type Sql = std::sync::LazyLock<String>;

/// Creates a [`Sql`] from a format string.
macro_rules! format_sql {
    ($template:literal) => {
        std::sync::LazyLock::new(|| format!($template))
    };
}
pub(super) use format_sql;
