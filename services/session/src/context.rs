//! The resources that the manager and all actors share. No session's state is among them.

use std::collections::BTreeMap;

use doorkeep_tmux::Tmux;
use opentelemetry::metrics::Counter;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    agent::{process::AgentProcess, respawner::Respawner},
    capacity::CapacityLimiter,
    launch::{Freshness, Launcher},
    model::{
        cause::{Cause, CauseCode},
        health::HealthIssue,
        record::SessionRecord,
    },
    settings::SessionSettings,
    store::{SessionStore, pastes::TurnLimits},
    work_counter::WorkCounter,
};

pub struct ServiceContext {
    pub settings: SessionSettings,
    /// The gateway's name, with which every tmux name starts.
    pub tmux_name_prefix: String,
    pub store: SessionStore,
    pub tmux: Tmux,
    pub launcher: Launcher,
    pub capacity: CapacityLimiter,
    /// By profile name, the last failed start, until a session of that profile confirms a prompt.
    pub last_start_errors: Mutex<BTreeMap<String, HealthIssue>>,
    /// Counts the `RestartAll` calls in progress. No refresh terminates a program before they respond.
    pub restart_barrier: WorkCounter,
    pub refresh_completed: watch::Sender<()>,
    pub refresh_outcomes: Counter<u64>,
}

impl ServiceContext {
    pub fn get_process<'a>(&'a self, record: &'a SessionRecord) -> AgentProcess<'a> {
        AgentProcess { launcher: &self.launcher, tmux: &self.tmux, record }
    }

    pub fn get_turn_limits(&self) -> TurnLimits {
        TurnLimits {
            per_thread: self.settings.turns_per_thread_per_hour.get(),
            total: self.settings.turns_per_hour.get(),
        }
    }

    /// Returns the profile that the settings now assign: by level for a peer's session.
    pub fn get_current_profile<'a>(&'a self, record: &'a SessionRecord) -> &'a str {
        record.thread.as_ref().map_or(&record.profile, |thread| self.settings.get_profile_name(thread.level))
    }

    /// Whether a live session runs with other launch settings than the current ones. A digest that is
    /// missing, or that cannot be computed, counts as changed.
    pub async fn is_stale(&self, record: &SessionRecord, freshness: Freshness) -> bool {
        if !record.is_live() {
            return false;
        }
        if self.get_current_profile(record) != record.profile || record.launch_digest.is_none() {
            return true;
        }
        // A cached digest may be older than the run, so a mismatch is confirmed with a new one.
        self.launcher.get_digest(record, freshness).await != record.launch_digest
            && self.launcher.get_digest(record, Freshness::since_now()).await != record.launch_digest
    }

    /// Finds what is certain to make a restart fail, while the old program is still running.
    pub async fn find_restart_error(&self, record: &SessionRecord) -> Option<Cause> {
        let (profile, workspace) = (&record.profile, record.workspace.as_deref());
        if let Err(error) = self.launcher.validate_profile(profile, workspace, Freshness::since_now()).await {
            return Some(Cause::new(CauseCode::InvalidProfile, error));
        }
        Respawner::find_for_session(&self.settings.respawners, self.get_process(record))?
            .validate_program()
            .await
            .err()
    }
}
