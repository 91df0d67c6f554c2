//! Why a message's delivery is deferred.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum DeferReason {
    /// Earlier messages are being delivered.
    Queued,
    /// The operator has paused delivery.
    Paused,
    /// The trust service or the session service failed or did not answer.
    ServiceUnavailable,
    /// The launch profile cannot be started as it is configured.
    InvalidProfile,
    /// The limit on running sessions is reached.
    SessionLimit,
    /// The thread's hourly turn limit is reached.
    ThreadTurnLimit,
    /// The sender's share of the hourly turn limit is used.
    SenderTurnLimit,
    /// The hourly turn limit of all peers is reached.
    TotalTurnLimit,
    /// The session is starting.
    SessionStarting,
    /// The session is being refreshed.
    SessionRefreshing,
    /// The session's launch settings changed, and it restarts after its turn.
    SessionStale,
    /// The session has failed, and its next start is delayed.
    RestartBackoff,
    /// The session's program has exited.
    SessionExited,
    /// The session's screen does not match the profile's `ready` pattern.
    SessionNotReady,
    /// The session has a turn in flight.
    SessionBusy,
    /// A dialog is open in the session.
    DialogOpen,
    /// A partly typed line is in the session.
    InputPending,
    /// The agent was prompted, and has not fetched the message yet.
    PromptUnconfirmed,
}
