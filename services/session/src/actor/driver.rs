//! Drives the state machine: applies an event, stores the new state, and runs the effects.

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use doorkeep_domain::{RunId, SessionId};
use doorkeep_system::{clock, run_blocking};
use futures_util::FutureExt;
use tokio::time::sleep;
use tracing::{Instrument, Span, field::Empty};
use uuid::Uuid;

use super::{
    command::{Reply, send_reply},
    machine::{Assignment, Effect, Event, SessionState, StartSettings, Timer, apply_event},
    operations,
    storage::RecordWriter,
    waits::{WaitKey, Waits, Wakeup},
};
use crate::{
    agent::process::AgentProcess,
    capacity::CapacityPermit,
    context::ServiceContext,
    error::{Result, SessionError},
    model::{
        health::HealthIssue, record::SessionRecord, refresh::RefreshState, start_error::StartErrorKind,
        thread::ThreadContext,
    },
    store::{PromptAdmission, StoreChange, refreshes, sessions},
    work_counter::WorkCounter,
};

const SAVE_RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct SessionDriver {
    pub context: Arc<ServiceContext>,
    pub waits: Waits,
    /// The caller that waits for the current start.
    pub start_reply: Option<Reply<SessionRecord>>,
    state: SessionState,
    writer: RecordWriter,
    /// A peer's session holds it from before its start until it is inactive, also between two runs.
    permit: Option<CapacityPermit>,
    start_span: Span,
    refresh_span: Span,
}

impl SessionDriver {
    pub async fn load_session(
        context: Arc<ServiceContext>,
        id: SessionId,
        work: WorkCounter,
    ) -> Result<Self> {
        let rows = context
            .store
            .run_query(move |db| Ok((sessions::find_by_id(db, id)?, refreshes::find_pending_job(db, id)?)));
        let (Some(record), refresh_job) = rows.await? else { return Err(SessionError::SessionRemoved) };
        let mut driver = Self {
            waits: Waits::new(work),
            start_reply: None,
            state: SessionState::new(record.clone(), refresh_job, context.settings.idle_after),
            writer: RecordWriter { stored_record: record, pending_changes: Vec::new() },
            permit: None,
            start_span: Span::none(),
            refresh_span: Span::none(),
            context,
        };
        // A session is active without an actor only when the service starts.
        if let Some(thread) = driver.state.record.thread.as_ref().filter(|_| driver.state.is_active()) {
            driver.permit = Some(driver.context.capacity.force_acquire(thread.get_owner()));
        }
        Ok(driver)
    }

    pub fn get_state(&self) -> &SessionState {
        &self.state
    }

    pub fn get_record(&self) -> &SessionRecord {
        &self.state.record
    }

    pub fn get_process(&self) -> AgentProcess<'_> {
        self.context.get_process(&self.state.record)
    }

    /// Whether the actor has nothing left to monitor or to store.
    pub fn is_finished(&self) -> bool {
        !self.state.is_active() && !self.waits.has_operation() && self.writer.is_stored(&self.state.record)
    }

    pub fn create_start_settings(&self, profile: &str, assignment: Option<Assignment>) -> StartSettings {
        let is_same_program =
            self.context.launcher.environment.is_same_program(&self.state.record.profile, profile);
        let new_resume_id = (!is_same_program).then(|| Uuid::new_v4().to_string());
        StartSettings { profile: profile.into(), new_resume_id, assignment }
    }

    /// Returns once the run is stored. The session must be inactive, and a peer's needs a `permit`.
    pub async fn start_session(
        &mut self,
        settings: StartSettings,
        permit: Option<CapacityPermit>,
    ) -> Result<()> {
        self.permit = permit;
        self.dispatch_event(Event::StartRequested(settings)).await
    }

    /// Records the exit of `run_id`, unless another run is live or none is.
    pub async fn dispatch_exit(&mut self, run_id: Option<RunId>) -> Result<()> {
        let Some(run_id) = run_id.filter(|_| run_id == self.state.record.get_live_run()) else {
            return Ok(());
        };
        let outcome = operations::collect_run_outcome(&self.context, &self.state.record).await;
        self.dispatch_event(Event::Exited { run_id, outcome }).await
    }

    /// Applies `event`, and every event that its effects produce without a wait. Returns the first
    /// storage error.
    ///
    /// A start that cannot be stored is rolled back, since its token would be unknown. Any other state
    /// is kept and stored later, so that a full disk does not prevent a stop.
    pub async fn dispatch_event(&mut self, event: Event) -> Result<()> {
        let (mut events, mut result) = (VecDeque::from([event]), Ok(()));
        while let Some(event) = events.pop_front() {
            let is_start = matches!(event, Event::StartRequested(_) | Event::LaunchPrepared(_));
            let (state, effects) =
                apply_event(self.state.clone(), event, clock::now(), clock::now_monotonic());
            let previous_state = mem::replace(&mut self.state, state);
            self.writer.pending_changes.extend(effects.iter().filter_map(to_store_change));
            self.update_permit_holder();
            let saved = self.save_state().await;
            if let (Err(error), true) = (&saved, is_start) {
                self.state = previous_state;
                events.push_back(Event::StartAborted(StartErrorKind::from_system_error(error).into()));
            } else {
                for effect in effects {
                    events.extend(self.run_effect(effect).await);
                }
            }
            result = result.and(saved);
        }
        if !self.state.is_active() && !self.waits.has_operation() {
            self.permit = None;
        }
        result
    }

    /// After a failure, the actor repeats the write every `SAVE_RETRY_INTERVAL`.
    pub async fn save_state(&mut self) -> Result<()> {
        self.writer.save_record(&self.context, &self.state.record).await.inspect_err(|_| {
            let retry = sleep(SAVE_RETRY_INTERVAL).map(|()| Wakeup::SaveDue);
            self.waits.set_wait(WaitKey::SaveRetry, Span::none(), retry);
        })
    }

    /// Stores the paste, with `thread` as the session's current message, unless a turn limit is reached.
    /// The program may request that message as soon as it has read the prompt.
    pub async fn try_begin_prompt(
        &mut self,
        paste_id: &str,
        thread: Option<&ThreadContext>,
    ) -> Result<PromptAdmission> {
        let mut state = self.state.clone();
        if let Some(thread) = thread {
            (state, _) = apply_event(
                state,
                Event::MessageAccepted(thread.clone()),
                clock::now(),
                clock::now_monotonic(),
            );
        }
        let (owner, limits) = (thread.map(ThreadContext::get_owner), self.context.get_turn_limits());
        let admission =
            self.context.store.try_begin_prompt(state.record.clone(), paste_id.into(), owner, limits).await?;
        if let PromptAdmission::Admitted { .. } = admission {
            self.writer.stored_record.clone_from(&state.record);
            self.state = state;
            self.update_permit_holder();
        }
        Ok(admission)
    }

    /// Deletes a session for which `is_finished` holds. Its workspace stays unless it is empty.
    pub async fn remove_session(&mut self) -> Result<()> {
        let (id, directories) = (self.state.record.id, self.get_process().get_directories());
        // The directories are renamed first, so that the sweep finds them after a crash.
        run_blocking(move || directories.remove_all()).await.map_err(SessionError::RemovalFailed)?;
        self.context.store.run_transaction(move |db| Ok(sessions::delete_session(db, id)?)).await?;
        self.get_process().get_supervisor().remove_files().await;
        Ok(())
    }

    fn update_permit_holder(&self) {
        if let (Some(permit), Some(thread)) = (&self.permit, &self.state.record.thread) {
            permit.set_holder(thread.get_owner(), self.state.record.id);
        }
    }

    /// Returns the effect's result, unless that arrives later as a wakeup.
    async fn run_effect(&mut self, effect: Effect) -> Option<Event> {
        let (context, record) = (self.context.clone(), &self.state.record);
        match effect {
            Effect::PrepareLaunch => {
                return Some(Event::LaunchPrepared(operations::collect_launch_input(&context, record).await));
            }
            Effect::StartProgram { run_id, token } => {
                self.start_span = tracing::info_span!(
                    "tmux start",
                    doorkeep.session = %record.tmux_name,
                    doorkeep.profile = record.profile
                );
                // A stop could not reach a supervisor that does not listen yet.
                let start = operations::start_program(context, record.clone(), run_id, token);
                self.waits.set_uninterruptible_operation(start.instrument(self.start_span.clone()));
            }
            Effect::WaitUntilReady { run_id } => {
                let span = mem::replace(&mut self.start_span, Span::none());
                self.waits.set_operation(
                    operations::wait_until_ready(context, record.clone(), run_id).instrument(span),
                );
            }
            Effect::MonitorExit { run_id } => {
                let exit = operations::wait_for_exit(self.get_process().get_supervisor(), run_id);
                self.waits.set_wait(WaitKey::ExitMonitor, Span::none(), exit);
            }
            Effect::Terminate(termination) => {
                self.start_span = Span::none();
                self.waits.cancel_wait(WaitKey::Operation);
                self.waits.cancel_wait(WaitKey::ExitMonitor);
                context.get_process(record).terminate_program().await;
                let outcome = operations::collect_run_outcome(&context, record).await;
                return Some(Event::Terminated { termination, outcome });
            }
            Effect::CompleteStart(result) => {
                let result = result.map(|()| record.clone()).map_err(SessionError::StartFailed);
                send_reply(self.start_reply.take()?, result);
            }
            Effect::InterruptStart => send_reply(self.start_reply.take()?, Err(SessionError::Interrupted)),
            Effect::RemoveHookState => self.get_process().remove_hook_state().await,
            Effect::ConfirmPaste { .. } => {}
            Effect::ReportFailedStart => {
                let (profile, tmux_name) = (record.profile.clone(), record.tmux_name.clone());
                let issue =
                    HealthIssue::StartFailed { profile, tmux_name, detail: record.detail.message.clone() };
                context.last_start_errors.lock().insert(record.profile.clone(), issue);
            }
            Effect::Log(entry) => operations::write_log_entry(record, entry),
            Effect::SetTimer(timer, delay) => {
                let expiry = sleep(delay).map(move |()| Wakeup::TimerExpired(timer));
                self.waits.set_wait(WaitKey::Timer(timer), Span::none(), expiry);
            }
            Effect::ScheduleRefresh(job) => {
                self.refresh_span = job.trace.set_as_parent_of(tracing::info_span!(
                    parent: None,
                    "refresh",
                    doorkeep.refresh_id = job.id,
                    doorkeep.fresh = job.is_fresh,
                    doorkeep.state = Empty,
                    otel.status_code = Empty
                ));
                let due = operations::wait_until_refresh_due(context.restart_barrier.clone(), job.due_at);
                self.waits.set_wait(WaitKey::Timer(Timer::Refresh), self.refresh_span.clone(), due);
            }
            Effect::RunRespawner(job) => {
                self.waits.set_operation(operations::run_respawner(context, record.clone(), job))
            }
            Effect::PasteFollowUp { delay } => {
                self.waits.set_operation(sleep(delay).map(|()| Wakeup::FollowUpDue))
            }
            Effect::FinishRefresh(outcome) => {
                self.waits.cancel_wait(WaitKey::Timer(Timer::Refresh));
                let span = mem::replace(&mut self.refresh_span, Span::none());
                span.record("doorkeep.state", <&str>::from(outcome.state));
                span.record("otel.status_code", (outcome.state == RefreshState::Failed).then_some("error"));
            }
        }
        None
    }
}

fn to_store_change(effect: &Effect) -> Option<StoreChange> {
    match effect {
        Effect::ConfirmPaste { paste_id } => Some(StoreChange::ConfirmPaste { paste_id: paste_id.clone() }),
        Effect::FinishRefresh(outcome) => Some(StoreChange::FinishRefresh(outcome.clone())),
        _ => None,
    }
}
