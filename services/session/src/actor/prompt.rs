//! Pasting a prompt into a running program: once, whole, and only when the program is idle.

use std::time::Duration;

use doorkeep_policy::Operation;
use doorkeep_supervisor::Paste;
use tokio::time::timeout;
use tracing::Instrument;

use super::{driver::SessionDriver, machine::Event};
use crate::{
    agent::{
        acknowledgement::PromptAck,
        activity::{Activity, Observation},
        hook_state::HookState,
        prompt::Prompt,
    },
    context::ServiceContext,
    error::Result,
    model::{deferral::Deferral, start_error::StartErrorKind},
    store::{
        PromptAdmission,
        pastes::{self, PasteRow},
    },
};

/// How long to wait for the program to read. The supervisor completes the paste after this timeout too.
const READ_TIMEOUT: Duration = Duration::from_secs(3);

/// Returns `None` if the program has the prompt with `paste_id`, from this call or an earlier one.
/// `observation` is `None` if the program has exited.
pub async fn paste_prompt(
    driver: &mut SessionDriver,
    observation: Option<Observation>,
    paste_id: &str,
    prompt: Prompt<'_>,
) -> Result<Option<Deferral>> {
    let (context, live_run) = (driver.context.clone(), driver.get_record().get_live_run());
    let (Some(observation), Some(run_id)) = (observation, live_run) else {
        return driver.dispatch_exit(live_run).await.map(|()| Some(Deferral::Exited));
    };
    let profile = context.launcher.environment.get_profile(&driver.get_record().profile)?;
    let mut last_ack = PromptAck::Confirmed;
    if let Some(last_paste_id) = &observation.supervisor.last_paste_id
        && let Some(last_paste) = find_paste(&context, last_paste_id).await?
    {
        last_ack = confirm_paste(driver, last_paste_id, last_paste, observation.hook_state.clone()).await?;
        if last_ack == PromptAck::Confirmed && last_paste_id == paste_id {
            return Ok(None);
        }
    }
    if let Some(loss) = last_ack.get_failure_reason(&observation, profile.start_timeout) {
        driver.dispatch_event(Event::RunFailed { run_id, kind: StartErrorKind::PromptLost(loss) }).await?;
        return Ok(Some(Deferral::Exited));
    }
    if let Some(deferral) = find_deferral(observation.activity, last_ack) {
        return Ok(Some(deferral));
    }

    let thread = prompt.get_thread();
    let (started_at, is_repeat) = match driver.try_begin_prompt(paste_id, thread).await? {
        PromptAdmission::Admitted { started_at, is_repeat } => (started_at, is_repeat),
        PromptAdmission::AlreadyConfirmed => return Ok(None),
        PromptAdmission::LimitExceeded(deferral) => return Ok(Some(deferral)),
    };
    let is_bracketed = observation.supervisor.accepts_bracketed_paste;
    let paste = Paste {
        id: paste_id.into(),
        text: prompt.render_text(is_repeat, is_bracketed),
        is_bracketed,
        submit_pause: profile.submit_pause,
        is_secret: thread.is_some_and(|thread| thread.operation == Operation::CREDENTIAL.name()),
    };
    let (tmux_name, supervisor) = (&driver.get_record().tmux_name, driver.get_process().get_supervisor());
    let span =
        tracing::info_span!("tmux paste", doorkeep.session = %tmux_name, doorkeep.bracketed = is_bracketed);
    match timeout(READ_TIMEOUT, supervisor.paste_text(paste)).instrument(span).await.unwrap_or(Ok(None))? {
        Some(true) => {
            let paste = PasteRow { started_at, is_from_peer: thread.is_some(), is_confirmed: false };
            let hook_state = driver.get_process().read_hook_state().await;
            let ack = confirm_paste(driver, paste_id, paste, hook_state).await?;
            Ok((ack != PromptAck::Confirmed).then_some(Deferral::PromptUnconfirmed))
        }
        // Nothing was ever written, so the next attempt is neither a repeat nor a second turn.
        Some(false) if !is_repeat => {
            let paste_id = paste_id.to_owned();
            context.store.run_transaction(move |db| Ok(pastes::delete_paste(db, &paste_id)?)).await?;
            Ok(Some(Deferral::Busy))
        }
        Some(false) | None => Ok(Some(Deferral::Busy)),
    }
}

/// Confirms an unconfirmed paste on ingress's report that the program fetched its message.
pub async fn confirm_fetch(driver: &mut SessionDriver, paste_id: String) -> Result<()> {
    if find_paste(&driver.context, &paste_id).await?.is_none_or(|paste| paste.is_confirmed) {
        return Ok(());
    }
    driver.dispatch_event(Event::PromptConfirmed { paste_id, hook_state: None }).await
}

pub async fn find_paste(context: &ServiceContext, paste_id: &str) -> Result<Option<PasteRow>> {
    let paste_id = paste_id.to_owned();
    Ok(context.store.run_query(move |db| pastes::find_paste(db, &paste_id)).await?)
}

/// Stores `paste`, which the program has read, as confirmed if the program has acknowledged it.
async fn confirm_paste(
    driver: &mut SessionDriver,
    paste_id: &str,
    paste: PasteRow,
    hook_state: Option<HookState>,
) -> Result<PromptAck> {
    if paste.is_confirmed {
        return Ok(PromptAck::Confirmed);
    }
    let ack = driver.get_process().check_acknowledgement(paste, hook_state.as_ref()).await;
    if ack == PromptAck::Confirmed {
        driver.dispatch_event(Event::PromptConfirmed { paste_id: paste_id.into(), hook_state }).await?;
    }
    Ok(ack)
}

fn find_deferral(activity: Activity, last_ack: PromptAck) -> Option<Deferral> {
    match activity {
        Activity::NotReady => Some(Deferral::NotReady),
        Activity::Dialog => Some(Deferral::DialogOpen),
        Activity::Draft => Some(Deferral::InputPending),
        _ if last_ack != PromptAck::Confirmed => Some(Deferral::PromptUnconfirmed),
        Activity::Busy | Activity::Settling { .. } => Some(Deferral::Busy),
        Activity::Idle => None,
    }
}
