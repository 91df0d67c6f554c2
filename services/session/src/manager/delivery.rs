//! Routing a peer's message to its session. A call that has waited returns a deferral, so that ingress
//! authorizes the message again immediately before the paste.

use std::time::Duration;

use doorkeep_domain::MessageId;
use doorkeep_system::clock;
use doorkeep_tmux::Name;

use super::{control::create_tmux_name, eviction::evict_idle_session, registry::SessionManager};
use crate::{
    actor::{Command, DeliveryOutcome, DeliveryRequest, reserve_start},
    context::ServiceContext,
    error::Result,
    model::{
        deferral::Deferral,
        record::{Binding, SessionRecord},
        thread::ThreadContext,
    },
    settings::Delivery,
    store::{
        pastes::{self, PasteRow},
        refreshes,
        sessions::{self, NewSession},
    },
};

/// How long one call waits for a start or a refresh, so that the caller need not poll.
const LONG_POLL_TIMEOUT: Duration = Duration::from_millis(500);

pub struct DeliveryResponse {
    pub tmux_name: Option<Name>,
    /// `None` if the program has the message.
    pub deferral: Option<Deferral>,
    pub is_by_notice: bool,
}

/// The stored state that concerns one message, from one snapshot.
struct DeliverySnapshot {
    record: Option<SessionRecord>,
    is_refreshing: bool,
    paste: Option<PasteRow>,
    /// It avoids starting a session for a message that must wait. The paste's transaction enforces the limits.
    exceeded_limit: Option<Deferral>,
}

/// `is_fetched` is ingress's report that the program has read the whole message.
pub async fn deliver_message(
    manager: &SessionManager,
    request: DeliveryRequest,
    is_fetched: bool,
) -> Result<DeliveryResponse> {
    let context = &manager.context;
    let profile =
        context.launcher.environment.get_profile(context.settings.get_profile_name(request.thread.level))?;
    let mut snapshot = load_snapshot(context, &request.thread).await?;
    let deferral = match (snapshot.paste, &snapshot.record) {
        (Some(paste), _) if paste.is_confirmed => None,
        (Some(_), Some(record)) if is_fetched && is_confirmed_by_fetch(context, record) => {
            let paste_id = request.thread.get_paste_id();
            manager.send_command(record.id, |reply| Command::ConfirmFetch { paste_id, reply }).await?;
            None
        }
        _ if snapshot.exceeded_limit.is_some() => snapshot.exceeded_limit.take(),
        _ => send_to_session(manager, request, &mut snapshot).await?,
    };
    Ok(DeliveryResponse {
        tmux_name: snapshot.record.map(|record| record.tmux_name),
        deferral,
        is_by_notice: profile.delivery == Delivery::Notice,
    })
}

/// With hooks, only the agent's own report proves that ingress's response reached it.
fn is_confirmed_by_fetch(context: &ServiceContext, record: &SessionRecord) -> bool {
    let process = context.get_process(record);
    process.uses_notices() && !process.has_hooks()
}

async fn load_snapshot(context: &ServiceContext, thread: &ThreadContext) -> Result<DeliverySnapshot> {
    let (binding, paste_id) = (Binding::from(&thread.key), thread.get_paste_id());
    let (owner, limits) = (thread.get_owner(), context.get_turn_limits());
    let snapshot = context.store.run_query(move |db| {
        let (record, paste) = (sessions::find_by_binding(db, &binding)?, pastes::find_paste(db, &paste_id)?);
        let session_id = record.as_ref().map(|record| record.id);
        let is_refreshing = session_id.map_or(Ok(false), |id| refreshes::has_pending_job(db, id))?;
        let exceeded_limit = match paste {
            None => pastes::find_exceeded_limit(db, limits, owner, session_id, clock::now())?,
            Some(_) => None,
        };
        Ok(DeliverySnapshot { record, is_refreshing, paste, exceeded_limit })
    });
    Ok(snapshot.await?)
}

/// Sets `snapshot.record` if it creates the session.
async fn send_to_session(
    manager: &SessionManager,
    request: DeliveryRequest,
    snapshot: &mut DeliverySnapshot,
) -> Result<Option<Deferral>> {
    let (id, permit) = match &snapshot.record {
        Some(record) => (record.id, None),
        None => match reserve_start(&manager.context, &request, None).await {
            Ok(permit) => {
                let record = find_or_insert_peer_session(&manager.context, &request.thread).await?;
                (snapshot.record.insert(record).id, Some(permit))
            }
            Err(outcome) => return convert_to_deferral(manager, outcome).await,
        },
    };
    let outcome = manager.send_if_idle(id, |reply| Command::Deliver { request, permit, reply }).await?;
    if let None | Some(DeliveryOutcome::Started) = outcome {
        manager.wait_until_idle(id, LONG_POLL_TIMEOUT).await;
    }
    match outcome {
        Some(outcome) => convert_to_deferral(manager, outcome).await,
        None if snapshot.is_refreshing => Ok(Some(Deferral::Refreshing { has_waited: true })),
        None => Ok(Some(Deferral::Starting)),
    }
}

async fn convert_to_deferral(manager: &SessionManager, outcome: DeliveryOutcome) -> Result<Option<Deferral>> {
    Ok(match outcome {
        DeliveryOutcome::Delivered => None,
        DeliveryOutcome::Started => Some(Deferral::Starting),
        DeliveryOutcome::Deferred(deferral) => Some(deferral),
        DeliveryOutcome::NoCapacity(error) => {
            Some(Deferral::SessionLimit { error, has_evicted: evict_idle_session(manager, error).await? })
        }
    })
}

/// A concurrent call for the same thread may have inserted the row.
async fn find_or_insert_peer_session(
    context: &ServiceContext,
    thread: &ThreadContext,
) -> Result<SessionRecord> {
    // The name contains nothing of the thread id, which is the peer's text.
    let name = format!("peer-{:.8}-{:08x}", thread.key.peer.to_string(), rand::random::<u32>());
    let binding = Binding::from(&thread.key);
    let session = NewSession {
        tmux_name: create_tmux_name(context, &name)?,
        name,
        profile: context.settings.get_profile_name(thread.level).into(),
        binding: Some(binding.clone()),
        thread: Some(ThreadContext { message_id: MessageId::default(), ..thread.clone() }),
    };
    let transaction = context.store.run_transaction(move |db| {
        Ok(sessions::find_by_binding(db, &binding)?
            .map_or_else(|| sessions::insert_session(db, &session), Ok)?)
    });
    transaction.await
}
