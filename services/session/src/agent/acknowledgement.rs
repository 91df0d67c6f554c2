//! Whether a program has a prompt that it has read. The evidence is the `prompt` hook event, if the
//! profile has hooks, and for a notice the fetch of the message.

use std::time::Duration;

use super::activity::{Activity, Observation};
use crate::model::start_error::PromptLoss;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptAck {
    Confirmed,
    /// No hook has reported the prompt.
    NotReported,
    /// The agent has the notice, and has not fetched the message.
    NotFetched,
}

impl PromptAck {
    /// Returns why the prompt can no longer be confirmed, if that is so.
    pub fn get_failure_reason(self, observation: &Observation, timeout: Duration) -> Option<PromptLoss> {
        let is_overdue = observation.supervisor.since_submit.is_some_and(|elapsed| elapsed > timeout);
        match (self, observation.activity) {
            (Self::NotFetched, Activity::Idle | Activity::Draft) if observation.hook_state.is_some() => {
                Some(PromptLoss::TurnEnded)
            }
            (Self::NotFetched, Activity::Idle) if is_overdue => Some(PromptLoss::FetchTimeout),
            (Self::NotReported, Activity::Idle) if is_overdue => Some(PromptLoss::HookTimeout),
            _ => None,
        }
    }
}
