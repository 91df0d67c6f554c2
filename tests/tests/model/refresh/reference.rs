//! Reference model of refresh as documented. A run is too short for an attempt to leave the rate limit
//! window.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binding {
    Telegram,
    Slack,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    NeverStarted,
    Idle,
    Working,
    Refreshing,
    Ended,
}

pub struct Session {
    pub binding: Binding,
    pub state: State,
    pub attempts: u32,
}

impl Session {
    /// Returns the refusal code, or `None` if the refresh is accepted.
    pub fn get_refusal_code(&self, has_slack_respawner: bool, force: bool) -> Option<&'static str> {
        let refusals = [
            ("not_telegram_bound", self.binding == Binding::None || self.state == State::NeverStarted),
            ("slack_respawner_unwired", self.binding == Binding::Slack && !has_slack_respawner),
            ("session_not_found", self.state == State::Ended),
            ("refresh_in_progress", self.state == State::Refreshing),
            ("rate_limited", self.attempts >= 5),
            ("session-busy", self.state == State::Working && !force),
        ];
        refusals.into_iter().find_map(|(code, applies)| applies.then_some(code))
    }
}
