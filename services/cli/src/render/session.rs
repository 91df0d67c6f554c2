//! The output of `session`.

use doorkeep_proto::session::v1::{Refresh, RefreshState, RestartResult, Session};
use doorkeep_text::truncate_text;

use super::{
    table::Row,
    text::{DASH, format_or_dash, format_time},
};

pub const START_PROGRESS: &str = "Waiting for the agent to be ready";
pub const STOP_PROGRESS: &str = "Waiting for the agent to exit";
pub const OUTCOME_PROGRESS: &str = "Waiting for the refresh";
pub const RESTART_ALL_PROGRESS: &str = "Checking each session";

const MAX_PLATFORM_ID_CHARS: usize = 72;
const MAX_DETAIL_CHARS: usize = 200;

pub fn format_started(session: &Session) -> String {
    format!("{} is running as {}.", session.name, session.tmux_session)
}

pub fn format_stopped(session: &Session, is_removed: bool) -> String {
    format!("{} is stopped{}.", session.tmux_session, if is_removed { " and removed" } else { "" })
}

pub fn format_refresh_check(tmux_name: &str) -> String {
    format!("A refresh of {tmux_name} would be accepted.")
}

pub fn format_refresh_scheduled(refresh: &Refresh) -> String {
    format!("Refresh scheduled. For its outcome: doorkeep session outcome {} --wait", refresh.refresh_id)
}

pub fn format_refresh_state(refresh: &Refresh) -> String {
    let state = match refresh.state() {
        RefreshState::Accepted => "is in progress",
        state => state.into(),
    };
    format!("The refresh of {} {state}.", refresh.tmux_session)
}

impl Row for Session {
    const HEADER: &[&str] = &["NAME", "TMUX NAME", "STATUS", "PROFILE", "STARTED", "BOUND TO", "DETAIL"];
    const EMPTY_TEXT: &str = "There are no sessions.";

    fn format_cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.tmux_session.clone(),
            self.status().to_string(),
            self.profile.clone(),
            format_time(self.started_at),
            if self.platform_id.is_empty() {
                DASH.into()
            } else {
                format!("{} {}", self.platform(), truncate_text(&self.platform_id, MAX_PLATFORM_ID_CHARS))
            },
            format_or_dash(truncate_text(&self.detail, MAX_DETAIL_CHARS)),
        ]
    }
}

impl Row for RestartResult {
    const HEADER: &[&str] = &["TMUX NAME", "RESULT", "DETAIL"];
    const EMPTY_TEXT: &str = "No session is running.";

    fn format_cells(&self) -> Vec<String> {
        let (result, detail) =
            if self.code.is_empty() { ("scheduled", &self.refresh_id) } else { (&*self.code, &self.error) };
        vec![self.tmux_session.clone(), result.into(), detail.clone()]
    }
}
