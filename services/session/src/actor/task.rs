//! An actor's loop, which turns commands and wakeups into events.

use std::{future::poll_fn, sync::Arc};

use doorkeep_domain::{SessionId, Timestamp};
use doorkeep_policy::{Level, refresh::Turn};
use doorkeep_supervisor::SupervisorError;
use tokio::sync::mpsc::UnboundedReceiver;
use tracing::Instrument;

use super::{
    command::{Command, Envelope, Reply, send_reply},
    delivery::deliver_message,
    driver::SessionDriver,
    machine::{Assignment, Event, SupervisorStatus, Timer},
    operations::collect_run_outcome,
    prompt::confirm_fetch,
    refresh,
    waits::Wakeup,
};
use crate::{
    agent::activity::Observation,
    context::ServiceContext,
    error::{Result, SessionError},
    launch::Freshness,
    model::{
        cause::StopReason,
        record::{SessionRecord, SessionStatus},
        thread::ThreadContext,
    },
    work_counter::WorkCounter,
};

/// Handles `first`, and then `queue` for as long as the session is active.
pub async fn run_actor(
    context: Arc<ServiceContext>,
    id: SessionId,
    work: WorkCounter,
    first: Envelope,
    queue: &mut UnboundedReceiver<Envelope>,
) {
    let mut driver = match SessionDriver::load_session(context, id, work).await {
        Ok(driver) => driver,
        Err(error) => return first.command.reply_with_error(error),
    };
    handle_envelope(&mut driver, first).await;
    while !driver.is_finished() {
        let accepts_commands = driver.waits.accepts_commands();
        tokio::select! {
            // A delivery that was queued because the actor was idle must not wait behind a wakeup.
            biased;
            Some(envelope) = queue.recv(), if accepts_commands => handle_envelope(&mut driver, envelope).await,
            (wakeup, span, _guard) = poll_fn(|context| driver.waits.poll_wakeup(context)) => {
                if let Err(error) = handle_wakeup(&mut driver, wakeup).instrument(span).await {
                    tracing::error!(session = %driver.get_record().tmux_name, "cannot store the state; retrying: {error}");
                }
            }
        }
    }
}

async fn handle_envelope(driver: &mut SessionDriver, Envelope { command, span, guard }: Envelope) {
    // Boxed, so that an idle actor does not hold the memory of the largest handler.
    Box::pin(handle_command(driver, command).instrument(span)).await;
    drop(guard);
}

async fn handle_command(driver: &mut SessionDriver, command: Command) {
    match command {
        Command::Deliver { request, permit, reply } => {
            send_reply(reply, deliver_message(driver, request, permit).await);
        }
        Command::ConfirmFetch { paste_id, reply } => send_reply(reply, confirm_fetch(driver, paste_id).await),
        Command::Start { profile, assignment, reply } => {
            let result = start_operator_session(driver, &profile, assignment).await;
            reply_when_ready(driver, result, reply);
        }
        Command::Resume { reply } => {
            let result = resume_peer_session(driver).await;
            reply_when_ready(driver, result, reply);
        }
        Command::Stop { reason, should_remove, reply } => {
            send_reply(reply, stop_session(driver, reason, should_remove).await);
        }
        Command::SetLevel { level, reply } => send_reply(reply, set_level(driver, level).await),
        Command::Refresh { request, delay, reply } => {
            send_reply(reply, refresh::accept_refresh(driver, request, delay).await);
        }
        Command::EvictIfIdle { reply } => send_reply(reply, evict_if_idle(driver).await),
        Command::RemoveIfExpired { ended_at, reply } => {
            send_reply(reply, remove_if_expired(driver, ended_at).await)
        }
        Command::Recover { reply } => send_reply(reply, recover_session(driver).await),
    }
}

async fn handle_wakeup(driver: &mut SessionDriver, wakeup: Wakeup) -> Result<()> {
    match wakeup {
        Wakeup::Event(event) => driver.dispatch_event(*event).await,
        Wakeup::ProgramExited(run_id) => driver.dispatch_exit(Some(run_id)).await,
        Wakeup::TimerExpired(Timer::Idle) => {
            let idle_time = try_observe(driver).await.as_ref().map_or_default(Observation::get_idle_time);
            driver.dispatch_event(Event::IdleChecked { idle_time }).await
        }
        Wakeup::TimerExpired(Timer::Stale) => {
            let is_stale = driver.context.is_stale(driver.get_record(), Freshness::Cached).await;
            let observation = if is_stale { try_observe(driver).await } else { None };
            let turn = observation.as_ref().map_or(Turn::Unknown, Observation::get_turn);
            driver.dispatch_event(Event::StaleChecked { is_stale, turn }).await
        }
        Wakeup::TimerExpired(Timer::Refresh) => refresh::begin_refresh(driver).await,
        Wakeup::FollowUpDue => refresh::paste_follow_up(driver).await,
        Wakeup::SaveDue => driver.save_state().await,
    }
}

async fn try_observe(driver: &mut SessionDriver) -> Option<Observation> {
    driver.get_process().observe_activity().await.ok().flatten()
}

fn reply_when_ready(driver: &mut SessionDriver, start_result: Result<()>, reply: Reply<SessionRecord>) {
    match start_result {
        Ok(()) => driver.start_reply = Some(reply),
        Err(error) => send_reply(reply, Err(error)),
    }
}

async fn start_operator_session(
    driver: &mut SessionDriver,
    profile: &str,
    assignment: Assignment,
) -> Result<()> {
    if driver.get_state().is_active() || driver.get_record().thread.is_some() {
        return Err(SessionError::NameInUse { tmux_name: driver.get_record().tmux_name.clone() });
    }
    driver.start_session(driver.create_start_settings(profile, Some(assignment)), None).await
}

/// The peer need not be admitted now: ingress authorizes each read, reply and message.
async fn resume_peer_session(driver: &mut SessionDriver) -> Result<()> {
    let (context, record) = (&driver.context, driver.get_record());
    if driver.get_state().is_active() {
        return Err(SessionError::AlreadyRunning { tmux_name: record.tmux_name.clone() });
    }
    let profile = context.get_current_profile(record);
    context.launcher.validate_profile(profile, None, Freshness::since_now()).await?;
    let permit =
        record.thread.as_ref().map(|thread| context.capacity.try_acquire(thread.get_owner())).transpose()?;
    driver.start_session(driver.create_start_settings(profile, None), permit).await
}

async fn stop_session(
    driver: &mut SessionDriver,
    reason: StopReason,
    should_remove: bool,
) -> Result<SessionRecord> {
    driver.dispatch_event(Event::StopRequested(reason)).await?;
    if should_remove {
        driver.remove_session().await?;
    }
    Ok(driver.get_record().clone())
}

async fn set_level(driver: &mut SessionDriver, level: Level) -> Result<()> {
    let Some(thread) = driver.get_record().thread.clone() else { return Ok(()) };
    let assignment = Assignment::Peer(ThreadContext { level, ..thread });
    let settings =
        driver.create_start_settings(driver.context.settings.get_profile_name(level), Some(assignment));
    driver.dispatch_event(Event::LevelChanged(settings)).await
}

async fn evict_if_idle(driver: &mut SessionDriver) -> Result<bool> {
    let observation = driver.get_process().observe_activity().await?;
    let is_idle = observation.as_ref().is_some_and(Observation::is_known_idle);
    driver.dispatch_event(Event::EvictionRequested { is_idle }).await?;
    Ok(!driver.get_state().is_active())
}

async fn remove_if_expired(driver: &mut SessionDriver, ended_at: Option<Timestamp>) -> Result<()> {
    if driver.is_finished() && driver.get_record().ended_at == ended_at {
        driver.remove_session().await?;
    }
    Ok(())
}

/// The database may be a restored one, which has no record of the runs since its backup.
async fn recover_session(driver: &mut SessionDriver) -> Result<()> {
    let (context, record, process) = (&driver.context, driver.get_record(), driver.get_process());
    let client = process.get_supervisor();
    let supervisor = match client.get_state().await {
        Err(SupervisorError::VersionMismatch) => SupervisorStatus::Incompatible(
            driver.create_start_settings(context.get_current_profile(record), None),
        ),
        Ok(None) => {
            if record.status == SessionStatus::Starting {
                // A supervisor that does not listen yet would otherwise run unmonitored.
                context.tmux.kill_session(&record.tmux_name).await;
            }
            SupervisorStatus::Absent(collect_run_outcome(context, record).await)
        }
        // A supervisor that does not respond may still be alive.
        _ if client.read_run_id().await == record.get_live_run() => SupervisorStatus::Running,
        _ => {
            client.stop_program().await;
            client.remove_files().await;
            SupervisorStatus::Absent(collect_run_outcome(context, record).await)
        }
    };
    let is_state_missing = process.is_state_missing().await;
    driver.dispatch_event(Event::Recovered { is_state_missing, supervisor }).await
}
