//! States and events for the table tests.

use std::time::Duration;

use doorkeep_config::token::Token;
use doorkeep_domain::{RunId, SessionId, Timestamp};
use doorkeep_supervisor::{ExitReason, ExitRecord};
use doorkeep_telemetry::Trace;

use crate::{
    actor::machine::{Effect, Event, LaunchInput, RunOutcome, SessionState, StartSettings, apply_event},
    model::{
        cause::Cause,
        conversation::{Conversation, RecoveryStep},
        record::{SessionRecord, SessionStatus},
        refresh::RefreshJob,
        thread::create_test_thread,
    },
};

pub const SECOND: Duration = Duration::from_secs(1);
pub const IDLE_TIMEOUT: Duration = Duration::from_mins(30);
pub const OUTPUT: &str = "peer text";

/// A state machine with a simulated clock, and the effects of the last event.
#[derive(Debug)]
pub struct Simulation {
    pub state: SessionState,
    pub effects: Vec<Effect>,
    pub now: Timestamp,
    monotonic_time: Timestamp,
}

impl Simulation {
    /// A peer's session whose saved conversation is "old".
    pub fn create_stopped() -> Self {
        let thread = create_test_thread();
        let record = SessionRecord {
            id: SessionId(1),
            name: "a".into(),
            tmux_name: "a".parse().unwrap(),
            binding: Some((&thread.key).into()),
            thread: Some(thread),
            profile: "agent".into(),
            workspace: None,
            conversation: Conversation {
                resume_id: "old".into(),
                is_saved: true,
                recovery_step: RecoveryStep::Inactive,
                previous_resume_id: None,
            },
            status: SessionStatus::Stopped,
            detail: Cause::default(),
            token_digest: None,
            launched_for: None,
            launch_digest: None,
            started_at: None,
            last_turn_at: None,
            ended_at: None,
            failed_start_count: 0,
        };
        let state = SessionState::new(record, None, IDLE_TIMEOUT);
        Self {
            state,
            effects: Vec::new(),
            now: Timestamp::from_millis(1_000_000),
            monotonic_time: Timestamp::EPOCH,
        }
    }

    pub fn create_starting() -> Self {
        Self::create_stopped().apply_event(Event::StartRequested(create_settings("agent"))).complete_launch()
    }

    pub fn create_running() -> Self {
        Self::create_starting().become_ready()
    }

    pub fn create_with_refresh() -> Self {
        Self::create_running().accept_refresh(false, "")
    }

    pub fn get_run_id(&self) -> RunId {
        self.state.record.get_live_run().unwrap()
    }

    pub fn list_effects(&self) -> Vec<&'static str> {
        self.effects.iter().map(Into::into).collect()
    }

    pub fn apply_event(self, event: Event) -> Self {
        let (state, effects) = apply_event(self.state, event, self.now, self.monotonic_time);
        Self { state, effects, ..self }
    }

    pub fn advance_clock(self, elapsed: Duration) -> Self {
        Self { now: self.now + elapsed, monotonic_time: self.monotonic_time + elapsed, ..self }
    }

    pub fn step_system_clock(self, offset: Duration) -> Self {
        Self { now: self.now + offset, ..self }
    }

    /// Applies the result of `PrepareLaunch`, which must be the last effect.
    #[track_caller]
    pub fn complete_launch(self) -> Self {
        assert_eq!(self.list_effects().last(), Some(&"PrepareLaunch"));
        self.apply_event(Event::LaunchPrepared(create_launch_input()))
    }

    /// Applies the result of `Terminate`, which must be the last effect.
    #[track_caller]
    pub fn complete_termination(mut self) -> Self {
        let Some(Effect::Terminate(termination)) = self.effects.pop() else {
            panic!("no termination: {self:?}")
        };
        self.apply_event(Event::Terminated {
            termination,
            outcome: create_outcome(Some(ExitReason::Stopped)),
        })
    }

    pub fn become_ready(self) -> Self {
        let run_id = self.get_run_id();
        self.apply_event(Event::Ready { run_id, has_hooks: false })
    }

    pub fn exit_with(self, reason: Option<ExitReason>) -> Self {
        let run_id = self.get_run_id();
        self.apply_event(Event::Exited { run_id, outcome: create_outcome(reason) })
    }

    pub fn confirm_prompt(self) -> Self {
        self.apply_event(Event::PromptConfirmed { paste_id: "p".into(), hook_state: None })
    }

    pub fn accept_refresh(self, is_fresh: bool, follow_up_prompt: &str) -> Self {
        let job = RefreshJob {
            id: "r".into(),
            session_id: self.state.record.id,
            is_fresh,
            follow_up_prompt: follow_up_prompt.into(),
            trace: Trace::generate(),
            due_at: self.now,
        };
        self.apply_event(Event::RefreshAccepted(job))
    }

    pub fn begin_refresh(self) -> Self {
        self.apply_event(Event::RefreshDue { is_stale: false, restart_error: None })
    }
}

pub fn create_settings(profile: &str) -> StartSettings {
    StartSettings { profile: profile.into(), new_resume_id: None, assignment: None }
}

pub fn create_launch_input() -> LaunchInput {
    LaunchInput {
        token: Token::generate("dks"),
        new_resume_id: "new".into(),
        launch_digest: None,
        has_hooks: false,
        is_conversation_missing: false,
    }
}

pub fn create_outcome(reason: Option<ExitReason>) -> RunOutcome {
    let exit = reason.map(|reason| ExitRecord { reason, output_tail: OUTPUT.into(), last_paste_id: None });
    RunOutcome { exit, ..RunOutcome::default() }
}
