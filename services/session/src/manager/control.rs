//! Starting and stopping sessions for the operator, and after a change of trust.

use doorkeep_domain::ThreadKey;
use doorkeep_policy::{Level, refresh::Platform};
use doorkeep_tmux::Name;

use super::{eviction::evict_idle_session, queries::find_session, registry::SessionManager};
use crate::{
    actor::{Assignment, Command},
    context::ServiceContext,
    error::{ArgumentError, Result, SessionError},
    launch::Freshness,
    model::{
        cause::StopReason,
        record::{Binding, SessionRecord},
    },
    store::sessions::{self, NewSession},
};

const MAX_NAME_BYTES: usize = 100;
const MAX_TMUX_NAME_BYTES: usize = 200;
const MAX_BINDING_ID_BYTES: usize = 128;

pub struct StartRequest {
    pub name: String,
    /// Without a profile, `name` must be that of an existing session.
    pub profile: Option<String>,
    pub binding: Option<Binding>,
    pub workspace: Option<String>,
}

/// Returns when the program is ready.
pub async fn start_session(manager: &SessionManager, mut request: StartRequest) -> Result<SessionRecord> {
    if let Some(profile) = request.profile.take() {
        let tmux_name = create_tmux_name(&manager.context, &request.name)?;
        return start_operator_session(manager, request, profile, tmux_name).await;
    }
    let record = find_session(&manager.context, &request.name).await.map_err(|error| match error {
        SessionError::SessionNotFound(unknown) => {
            ArgumentError::RequiredForNewSession(unknown).in_field("profile")
        }
        error => error,
    })?;
    if record.thread.is_none() {
        let request = StartRequest { name: record.name, ..request };
        return start_operator_session(manager, request, record.profile, record.tmux_name).await;
    }
    if let Some(field) =
        request.binding.as_ref().map(get_binding_field).or(request.workspace.map(|_| "workspace"))
    {
        return Err(ArgumentError::SetForPeerSession.in_field(field));
    }
    let resume = || manager.send_command(record.id, |reply| Command::Resume { reply });
    match resume().await {
        Err(SessionError::NoCapacity(error)) if evict_idle_session(manager, error).await? => resume().await,
        result => result,
    }
}

pub async fn stop_session(
    manager: &SessionManager,
    name: &str,
    should_remove: bool,
) -> Result<SessionRecord> {
    let id = find_session(&manager.context, name).await?.id;
    manager
        .send_command(id, |reply| Command::Stop { reason: StopReason::Operator, should_remove, reply })
        .await
}

/// Restarts the thread's session if `level` has another profile, and stops it if there is no level.
pub async fn reconcile_level(manager: &SessionManager, key: &ThreadKey, level: Option<Level>) -> Result<()> {
    let binding = Binding::from(key);
    let record = manager.context.store.run_query(move |db| sessions::find_by_binding(db, &binding)).await?;
    match (record, level) {
        (None, _) => Ok(()),
        // Ingress waits for all threads before the next change, so an unchanged one must not wait for its actor.
        (Some(record), Some(level))
            if record.profile == manager.context.settings.get_profile_name(level)
                && record.thread.as_ref().is_some_and(|thread| thread.level == level) =>
        {
            Ok(())
        }
        (Some(record), Some(level)) => {
            manager.send_command(record.id, |reply| Command::SetLevel { level, reply }).await
        }
        (Some(record), None) => {
            let stop =
                |reply| Command::Stop { reason: StopReason::PeerNotAdmitted, should_remove: false, reply };
            manager.send_command(record.id, stop).await.map(drop)
        }
    }
}

pub(super) fn create_tmux_name(context: &ServiceContext, name: &str) -> Result<Name> {
    let error = if name.len() > MAX_NAME_BYTES {
        ArgumentError::TooManyBytes { byte_count: name.len(), maximum: MAX_NAME_BYTES }
    } else if let Some(offset) = name.find(char::is_control) {
        ArgumentError::ControlCharacter { offset }
    } else if slug::slugify(name).is_empty() {
        ArgumentError::NoAlphanumeric
    } else {
        let mut tmux_name = slug::slugify(format!("{}-{name}", context.tmux_name_prefix));
        tmux_name.truncate(MAX_TMUX_NAME_BYTES);
        return Ok(tmux_name.parse()?);
    };
    Err(error.in_field("name"))
}

async fn start_operator_session(
    manager: &SessionManager,
    StartRequest { name, binding, workspace, .. }: StartRequest,
    profile: String,
    tmux_name: Name,
) -> Result<SessionRecord> {
    let context = &manager.context;
    binding.as_ref().map_or(Ok(()), validate_binding)?;
    let lookup_name = tmux_name.clone();
    let existing =
        context.store.run_query(move |db| sessions::find_by_tmux_name(db, lookup_name.as_str())).await?;
    existing.as_ref().map_or(Ok(()), |record| ensure_same_name(record, &name))?;
    if let Some(directory) = workspace.clone() {
        let validation =
            context.launcher.run_blocking(move |environment| environment.validate_workspace(&directory));
        validation.await.map_err(|cause| ArgumentError::InvalidDirectory(cause).in_field("workspace"))?;
    }
    let workspace = workspace.or_else(|| existing?.workspace);
    context.launcher.validate_profile(&profile, workspace.as_deref(), Freshness::since_now()).await?;

    let session = NewSession {
        name: name.clone(),
        tmux_name,
        profile: profile.clone(),
        binding: binding.clone(),
        thread: None,
    };
    let id = find_or_insert_session(context, session).await?.id;
    let assignment = Assignment::Operator { name, workspace, binding };
    manager.send_command(id, |reply| Command::Start { profile, assignment, reply }).await
}

/// Checks the name and the binding in the transaction of the insert. An existing session gets its new
/// binding later, from its actor, where the table's unique constraint resolves a race.
async fn find_or_insert_session(context: &ServiceContext, session: NewSession) -> Result<SessionRecord> {
    let transaction = context.store.run_transaction(move |db| {
        if let Some(binding) = &session.binding
            && let Some(owner) = sessions::find_by_binding(db, binding)?
            && owner.tmux_name != session.tmux_name
        {
            return Err(SessionError::BindingInUse { binding: binding.clone(), owner: owner.tmux_name });
        }
        match sessions::find_by_tmux_name(db, session.tmux_name.as_str())? {
            Some(record) => ensure_same_name(&record, &session.name).map(|()| record),
            None => Ok(sessions::insert_session(db, &session)?),
        }
    });
    transaction.await
}

/// Different names can have the same tmux name, and must not share a conversation.
fn ensure_same_name(record: &SessionRecord, name: &str) -> Result<()> {
    (record.name.to_lowercase() == name.to_lowercase()).ok_or_else(|| SessionError::TmuxNameCollision {
        owner_name: record.name.clone(),
        tmux_name: record.tmux_name.clone(),
    })
}

fn validate_binding(binding: &Binding) -> Result<()> {
    let id = &binding.id;
    let is_valid =
        (1..=MAX_BINDING_ID_BYTES).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    is_valid.ok_or_else(|| ArgumentError::InvalidBindingId.in_field(get_binding_field(binding)))
}

fn get_binding_field(binding: &Binding) -> &'static str {
    if binding.platform == Platform::Slack { "slack_channel" } else { "telegram_topic" }
}
