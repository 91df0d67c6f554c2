//! The I/O on one session's program, through its supervisor, tmux and its hook state file.

use std::{fs, time::Duration};

use doorkeep_config::token::Token;
use doorkeep_domain::RunId;
use doorkeep_supervisor::SupervisorClient;
use doorkeep_system::{clock, run_blocking};
use doorkeep_tmux::Tmux;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::{
    acknowledgement::PromptAck,
    activity::{Activity, Observation, classify_activity},
    hook_state::HookState,
};
use crate::{
    error::Result,
    launch::Launcher,
    model::{record::SessionRecord, start_error::StartErrorKind},
    settings::{Delivery, LaunchProfile},
    store::pastes::PasteRow,
    workspace::SessionDirectories,
};

const SUPERVISOR_START_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SETTLE_WAIT: Duration = Duration::from_millis(500);

pub enum Readiness {
    Ready,
    Exited,
}

#[derive(Clone, Copy)]
pub struct AgentProcess<'a> {
    pub launcher: &'a Launcher,
    pub tmux: &'a Tmux,
    pub record: &'a SessionRecord,
}

impl<'a> AgentProcess<'a> {
    /// Returns `None` if the settings no longer have the profile of a session that outlived a restart.
    pub fn find_profile(self) -> Option<&'a LaunchProfile> {
        self.launcher.environment.find_profile(&self.record.profile)
    }

    pub fn has_hooks(self) -> bool {
        self.find_profile().is_some_and(LaunchProfile::has_hooks)
    }

    pub fn uses_notices(self) -> bool {
        self.find_profile().is_some_and(|profile| profile.delivery == Delivery::Notice)
    }

    pub fn get_supervisor(self) -> SupervisorClient {
        self.launcher.environment.get_supervisor(self.record.id)
    }

    pub fn get_directories(self) -> SessionDirectories {
        self.launcher.environment.workspaces.get_directories(self.record)
    }

    pub async fn is_state_missing(self) -> bool {
        let directories = self.get_directories();
        run_blocking(move || directories.is_state_missing()).await
    }

    /// Returns once the supervisor listens, or has exited.
    pub async fn start_program(self, run_id: RunId, token: Token) -> std::result::Result<(), StartErrorKind> {
        let (supervisor, binary) = (self.get_supervisor(), &self.launcher.environment.binary);
        // The previous run's exit file must not be attributed to this run, even if a later step fails.
        supervisor.remove_files().await;
        let launch = self.launcher.prepare_launch(self.record.clone(), token).await?;
        let path_prefix = supervisor.get_path_prefix();
        supervisor.write_launch_files(launch, run_id).await.map_err(|error| {
            StartErrorKind::from_system_error(format_args!(
                "cannot write {}.*: {error}",
                path_prefix.display()
            ))
        })?;
        let args = [doorkeep_supervisor::SUBCOMMAND.as_ref(), path_prefix.as_os_str()];
        let created = self.tmux.create_session(&self.record.tmux_name, binary, args).await;
        created.map_err(StartErrorKind::from_system_error)?;
        let start = Instant::now();
        while supervisor.get_state().await.map_err(StartErrorKind::from_system_error)?.is_none()
            && supervisor.read_exit_record().await.is_none()
        {
            if start.elapsed() > SUPERVISOR_START_TIMEOUT {
                return Err(StartErrorKind::SupervisorTimeout { binary: binary.clone() });
            }
            sleep(compute_poll_interval(start)).await;
        }
        Ok(())
    }

    /// A program that is busy or shows a dialog counts as ready.
    pub async fn wait_until_ready(self) -> std::result::Result<Readiness, StartErrorKind> {
        let timeout = self.launcher.environment.get_profile(&self.record.profile)?.start_timeout;
        let (conversation, start) = (&self.record.conversation, Instant::now());
        loop {
            let observation = self.observe_activity().await.map_err(StartErrorKind::from_system_error)?;
            let Some(observation) = observation else { return Ok(Readiness::Exited) };
            let reported_id = observation.hook_state.as_ref().and_then(HookState::get_conversation_id);
            if conversation.is_saved && reported_id.is_some_and(|id| id != conversation.resume_id) {
                return Err(StartErrorKind::ConversationMismatch);
            }
            if observation.activity != Activity::NotReady {
                return Ok(Readiness::Ready);
            }
            if start.elapsed() >= timeout {
                return Err(StartErrorKind::ReadyTimeout { timeout });
            }
            sleep(compute_poll_interval(start)).await;
        }
    }

    /// Terminates the program and all its descendants, if the session is live, and closes its tmux session.
    pub async fn terminate_program(self) {
        let tmux_name = &self.record.tmux_name;
        if !self.record.is_live() {
            // Its pane may have been kept, or a user may have opened others.
            return self.tmux.kill_session(tmux_name).await;
        }
        let terminate = async {
            self.get_supervisor().stop_program().await;
            // Closing the pane also stops a supervisor that did not receive the request.
            self.tmux.kill_session(tmux_name).await;
        };
        terminate.instrument(tracing::info_span!("tmux stop", doorkeep.session = %tmux_name)).await;
    }

    /// Returns `None` if the program is not running.
    pub async fn observe_activity(self) -> Result<Option<Observation>> {
        let client = self.get_supervisor();
        let Some(supervisor) = client.get_state().await? else { return Ok(None) };
        let Some(profile) = self.find_profile() else {
            let activity = Activity::NotReady;
            return Ok(Some(Observation { activity, supervisor, hook_state: None, can_detect_turns: false }));
        };
        let hook_state = self.read_hook_state().await;
        // The screen is read last, so it is never older than the supervisor's state or the hook state.
        let screen = if profile.ready.is_some() || profile.busy.is_some() || profile.dialog.is_some() {
            match self.tmux.capture_screen(&supervisor.pane_id).await {
                Err(_) if client.get_state().await?.is_none() => return Ok(None),
                screen => screen?,
            }
        } else {
            String::new()
        };
        Ok(Some(Observation {
            activity: classify_activity(profile, &supervisor, hook_state.as_ref(), &screen, clock::now()),
            supervisor,
            can_detect_turns: profile.busy.is_some() || hook_state.is_some(),
            hook_state,
        }))
    }

    /// As `observe_activity`, but on `Settling` it waits up to `MAX_SETTLE_WAIT` and observes again.
    pub async fn observe_settled_activity(self) -> Result<Option<Observation>> {
        match self.observe_activity().await? {
            Some(Observation { activity: Activity::Settling { remaining }, .. }) => {
                sleep(remaining.min(MAX_SETTLE_WAIT)).await;
                self.observe_activity().await
            }
            observation => Ok(observation),
        }
    }

    /// Returns `None` if the profile has no hooks.
    pub async fn read_hook_state(self) -> Option<HookState> {
        if self.has_hooks() { Some(self.read_hook_state_file().await) } else { None }
    }

    pub async fn remove_hook_state(self) {
        let path = self.get_directories().get_hook_state_path();
        run_blocking(move || fs::remove_file(path)).await.ok();
    }

    /// `paste` must be the last one that the supervisor reports as read.
    pub async fn check_acknowledgement(self, paste: PasteRow, hook_state: Option<&HookState>) -> PromptAck {
        if hook_state.is_some_and(|hooks| hooks.prompted_at < Some(paste.started_at)) {
            return PromptAck::NotReported;
        }
        // `doorkeep read` records the fetch even if the profile has no hooks.
        let needs_fetch = paste.is_from_peer && self.uses_notices();
        if needs_fetch && self.read_hook_state_file().await.fetched_at < Some(paste.started_at) {
            return PromptAck::NotFetched;
        }
        PromptAck::Confirmed
    }

    async fn read_hook_state_file(self) -> HookState {
        let path = self.get_directories().get_hook_state_path();
        run_blocking(move || HookState::read_file(&path)).await
    }
}

/// Returns one fifth of the time elapsed since `start`, clamped to 2-100 ms.
fn compute_poll_interval(start: Instant) -> Duration {
    (start.elapsed() / 5).clamp(Duration::from_millis(2), Duration::from_millis(100))
}
