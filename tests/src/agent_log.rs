//! The event log of the fake agents. `bin/fake_agent.rs` lists the events.

use std::{fs, path::PathBuf};

use crate::{json::Json, wait::wait_for_value};

pub struct AgentLog {
    pub(crate) path: PathBuf,
}

impl AgentLog {
    /// Returns the events of type `kind` from all fake agents, oldest first.
    pub fn get_events(&self, kind: &str) -> Vec<Json> {
        let log = fs::read_to_string(&self.path).unwrap_or_default();
        let complete_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let events = complete_lines.map(|line| line.parse::<Json>().unwrap());
        events.filter(|event| event["event"] == kind).collect()
    }

    /// Waits until there are `count` events of type `kind`, and returns the last of those.
    #[track_caller]
    pub fn wait_for_event(&self, kind: &str, count: usize) -> Json {
        wait_for_value(&format!("{kind} event {count}"), || self.get_events(kind).into_iter().nth(count - 1))
    }

    /// Returns the `submit` events whose prompt contains `text`.
    pub fn find_prompts(&self, text: &str) -> Vec<Json> {
        let events = self.get_events("submit").into_iter();
        events.filter(|event| event["text"].expect_str().contains(text)).collect()
    }

    /// Waits for a prompt that contains `text`, and returns the latest such `submit` event.
    #[track_caller]
    pub fn wait_for_prompt(&self, text: &str) -> Json {
        wait_for_value(&format!("a prompt that contains {text:.80?}"), || self.find_prompts(text).pop())
    }
}
