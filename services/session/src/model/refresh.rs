//! A refresh: its request, its job and its outcome.

use doorkeep_domain::{SessionId, Timestamp};
use doorkeep_telemetry::Trace;

use super::cause::{Cause, CauseCode};

#[derive(Clone, Debug, Default)]
pub struct RefreshRequest {
    pub tmux_name: String,
    pub is_fresh: bool,
    pub is_forced: bool,
    pub reason: String,
    pub follow_up_prompt: String,
    /// Only the authorization is reported, and nothing is stored.
    pub is_check: bool,
    /// The caller is the session that is to be refreshed.
    pub is_self_request: bool,
}

/// A refresh that has been accepted and has not ended.
#[derive(Clone, Debug)]
pub struct RefreshJob {
    pub id: String,
    pub session_id: SessionId,
    pub is_fresh: bool,
    pub follow_up_prompt: String,
    pub trace: Trace,
    pub due_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum RefreshState {
    Accepted,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug)]
pub struct RefreshOutcome {
    pub id: String,
    pub trace: Trace,
    pub state: RefreshState,
    pub cause: Cause,
    pub finished_at: Timestamp,
}

/// A stored refresh, as `GetRefresh` reports it.
#[derive(Clone, Debug)]
pub struct RefreshRecord {
    pub id: String,
    pub tmux_name: String,
    pub state: RefreshState,
    /// It may include the output of the program or of the respawner.
    pub cause: String,
    pub cause_code: Option<CauseCode>,
    pub is_fresh: bool,
    pub reason: String,
    pub accepted_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub trace: Trace,
}
