//! The inputs and outputs of the state machine.

use std::{sync::Arc, time::Duration};

use doorkeep_config::token::{Digest, Token};
use doorkeep_domain::RunId;
use doorkeep_policy::refresh::Turn;
use doorkeep_supervisor::{ExitReason, ExitRecord};

use crate::{
    agent::hook_state::HookState,
    model::{
        cause::{Cause, StopReason},
        deferral::Deferral,
        record::Binding,
        refresh::{RefreshJob, RefreshOutcome},
        start_error::{StartError, StartErrorKind},
        thread::ThreadContext,
    },
};

/// An event with a `run_id` is ignored unless that run is live.
#[derive(Debug)]
pub enum Event {
    StartRequested(StartSettings),
    LaunchPrepared(LaunchInput),
    /// The start could not be stored, so no program was started.
    StartAborted(StartError),
    ProgramStarted {
        run_id: RunId,
    },
    Ready {
        run_id: RunId,
        has_hooks: bool,
    },
    /// The program may still be running, and must be terminated.
    RunFailed {
        run_id: RunId,
        kind: StartErrorKind,
    },
    Exited {
        run_id: RunId,
        outcome: RunOutcome,
    },
    Terminated {
        termination: Termination,
        outcome: RunOutcome,
    },
    StopRequested(StopReason),
    /// `is_idle` means that stopping is known to interrupt neither a turn nor a user.
    EvictionRequested {
        is_idle: bool,
    },
    /// The settings have the thread at its new level, and that level's profile.
    LevelChanged(StartSettings),
    MessageAccepted(ThreadContext),
    PromptConfirmed {
        paste_id: String,
        hook_state: Option<HookState>,
    },
    IdleChecked {
        idle_time: Duration,
    },
    StaleChecked {
        is_stale: bool,
        turn: Turn,
    },
    /// The service has started, and found this session active.
    Recovered {
        is_state_missing: bool,
        supervisor: SupervisorStatus,
    },
    RefreshAccepted(RefreshJob),
    RefreshDue {
        is_stale: bool,
        restart_error: Option<Cause>,
    },
    RespawnerFinished {
        error: Option<Cause>,
    },
    FollowUpDeferred {
        deferral: Deferral,
        timeout: Duration,
    },
    FollowUpFinished {
        error: Option<Cause>,
    },
}

#[derive(Debug)]
#[cfg_attr(test, derive(strum::IntoStaticStr))]
pub enum Effect {
    /// Results in `LaunchPrepared`.
    PrepareLaunch,
    /// Results in `ProgramStarted` or `RunFailed`.
    StartProgram {
        run_id: RunId,
        token: Token,
    },
    /// Results in `Ready`, `RunFailed` or `Exited`.
    WaitUntilReady {
        run_id: RunId,
    },
    /// Results in `Exited`.
    MonitorExit {
        run_id: RunId,
    },
    /// Abandons any wait for the program or the respawner, and results in `Terminated`.
    Terminate(Termination),
    /// Responds to the caller that waits for the start, if there is one.
    CompleteStart(Result<(), StartError>),
    InterruptStart,
    RemoveHookState,
    /// Commits together with the record.
    ConfirmPaste {
        paste_id: String,
    },
    /// Reports the record's `detail` as a health issue of its profile.
    ReportFailedStart,
    Log(LogEntry),
    SetTimer(Timer, Duration),
    /// Results in `RefreshDue`.
    ScheduleRefresh(Arc<RefreshJob>),
    /// Results in `RespawnerFinished`.
    RunRespawner(Arc<RefreshJob>),
    /// Results in `FollowUpDeferred` or `FollowUpFinished`.
    PasteFollowUp {
        delay: Duration,
    },
    /// Commits together with the record.
    FinishRefresh(RefreshOutcome),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// Results in `IdleChecked`.
    Idle,
    /// Results in `StaleChecked`.
    Stale,
    Refresh,
}

#[derive(Debug)]
pub enum LogEntry {
    ProgramExited(ExitReason),
    RunFailed(StartErrorKind),
    ConversationReplaced,
}

/// Why a program is terminated, and what follows.
#[derive(Debug)]
pub enum Termination {
    Stop(StopReason),
    Restart(StopReason, StartSettings),
    Failure(StartErrorKind),
}

#[derive(Debug)]
pub struct StartSettings {
    pub profile: String,
    /// Set if `profile` has another program, which cannot continue the conversation.
    pub new_resume_id: Option<String>,
    pub assignment: Option<Assignment>,
}

#[derive(Debug)]
pub enum Assignment {
    Peer(ThreadContext),
    /// Without a `binding`, the session keeps its current one.
    Operator {
        name: String,
        workspace: Option<String>,
        binding: Option<Binding>,
    },
}

#[derive(Debug)]
pub struct LaunchInput {
    pub token: Token,
    /// Used if the run needs a new conversation.
    pub new_resume_id: String,
    pub launch_digest: Option<Digest>,
    pub has_hooks: bool,
    /// The profile stores conversations in `{state}`, and that directory is missing.
    pub is_conversation_missing: bool,
}

/// The exit record and the hook state of a run that has ended.
#[derive(Debug, Default)]
pub struct RunOutcome {
    pub exit: Option<ExitRecord>,
    pub hook_state: Option<HookState>,
    /// The run's last paste, if it was acknowledged and is not yet stored as confirmed.
    pub confirmed_paste_id: Option<String>,
}

#[derive(Debug)]
pub enum SupervisorStatus {
    Running,
    Absent(RunOutcome),
    /// It uses another protocol version. The settings are those of the restart.
    Incompatible(StartSettings),
}
