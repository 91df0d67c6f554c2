//! The state that an agent's hooks have reported during one run.
//!
//! They write it to a file in `{run}`, so nothing is missed while the service is down.
//! The agent can write there too, and so can mislead the service about itself and nothing else.

use std::{
    env,
    fs::File,
    io::Read,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use doorkeep_domain::Timestamp;
use doorkeep_rpc::session_env;
use doorkeep_system::{clock, files::stage_file};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::model::conversation::Conversation;

const MAX_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum HookEvent {
    /// The program has started, or has moved to another conversation.
    Start,
    /// It has accepted a prompt, and a turn begins.
    Prompt,
    Dialog,
    /// It has fetched the whole text that a notice announced. This counts without hooks too.
    Fetched,
    Done,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Idle,
    InTurn,
    Dialog,
    Failed,
}

/// The content of `report.json`. The file outlives an upgrade, so its keys are fixed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HookState {
    pub has_started: bool,
    pub phase: Phase,
    pub conversation: Option<String>,
    /// A user has left the conversation for a new one, which has had no prompt yet.
    pub is_cleared: bool,
    pub prompted_at: Option<Timestamp>,
    pub fetched_at: Option<Timestamp>,
}

/// Applies `event` to the hook state of the session in which this process runs.
pub fn record_hook_event(event: HookEvent, conversation: Option<String>) -> Result<()> {
    let path = env::var_os(session_env::REPORT).map(PathBuf::from);
    let path = path.context("this works only inside a session that Doorkeep started")?;
    update_file(&path, event, conversation).with_context(|| format!("cannot write {}", path.display()))
}

fn update_file(path: &Path, event: HookEvent, conversation: Option<String>) -> Result<()> {
    let directory = path.parent().unwrap_or(path);
    let directory_lock = File::open(directory)?;
    directory_lock.lock()?;
    let mut state = HookState::read_file(path);
    state.apply_hook_event(event, conversation, clock::now());
    // No fsync: the state is irrelevant once the machine has restarted.
    stage_file(path, &serde_json::to_string(&state)?)?.persist(path)?;
    Ok(())
}

impl HookState {
    /// Blocks. Anything else that the agent has put at `path` reads as the default state.
    pub fn read_file(path: &Path) -> Self {
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
        let mut json = Vec::new();
        let file = File::options().read(true).custom_flags(flags).open(path);
        file.and_then(|file| file.take(MAX_BYTES).read_to_end(&mut json)).ok();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    /// The id goes on the next run's command line, where it must not be parsed as an option or a path.
    pub fn get_conversation_id(&self) -> Option<&str> {
        self.conversation.as_deref().filter(|id| {
            id.len() <= 128
                && id.starts_with(|first: char| first.is_ascii_alphanumeric())
                && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
        })
    }

    /// Copies the reported conversation. An agent saves a conversation only once it has had a prompt.
    pub fn update_conversation(&self, conversation: &mut Conversation) {
        if !self.is_cleared && self.prompted_at.is_none() {
            return;
        }
        conversation.is_saved = !self.is_cleared;
        if let Some(id) = self.get_conversation_id() {
            conversation.resume_id = id.into();
        }
    }

    fn apply_hook_event(&mut self, event: HookEvent, conversation: Option<String>, now: Timestamp) {
        match event {
            HookEvent::Start => {
                self.is_cleared |=
                    self.has_started && conversation.is_some() && conversation != self.conversation;
                self.has_started = true;
            }
            HookEvent::Prompt => {
                (self.phase, self.prompted_at, self.is_cleared) = (Phase::InTurn, Some(now), false)
            }
            HookEvent::Dialog => self.phase = Phase::Dialog,
            HookEvent::Fetched => self.fetched_at = Some(now),
            HookEvent::Done => self.phase = Phase::Idle,
            HookEvent::Failed => self.phase = Phase::Failed,
        }
        self.conversation = conversation.or(self.conversation.take());
    }
}
