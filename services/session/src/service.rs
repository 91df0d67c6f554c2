//! Starting and stopping the service.

use std::sync::Arc;

use doorkeep_config::{Home, ServiceId, Settings};
use doorkeep_rpc::{backup::BackupHandler, server::Server};
use doorkeep_runtime::{Context, ServiceDefinition};
use doorkeep_system::run_blocking;
use doorkeep_tmux::Tmux;
use tracing::Dispatch;

use crate::{
    api::create_api,
    capacity::CapacityLimiter,
    context::ServiceContext,
    launch::{LaunchEnvironment, Launcher, list_profile_errors, validate_profile},
    manager::{SessionManager, maintenance, queries},
    settings::SessionSettings,
    store::SessionStore,
};

pub const SERVICE: ServiceDefinition = ServiceDefinition {
    id: ServiceId::SESSION,
    configure: |settings| SessionSettings::validate(settings).map(|()| true),
    run: |context| Box::pin(run_service(context)),
};

/// Lists what would prevent peers' sessions from starting, if the service ran in this process's
/// environment. It blocks.
pub fn list_profile_problems(home: &Home, settings: &Settings) -> anyhow::Result<Vec<String>> {
    let environment = LaunchEnvironment::new(home, settings, Dispatch::default())?;
    let session_settings = SessionSettings::load(settings)?;
    let profiles = session_settings.list_peer_profiles().into_iter();
    let errors = list_profile_errors(profiles.map(|name| validate_profile(&environment, name, None)));
    Ok(errors.iter().map(ToString::to_string).collect())
}

async fn run_service(runtime: Context) -> anyhow::Result<()> {
    let server = Server::bind(&runtime).await?;
    let (runtime_clone, log_dispatch) = (runtime.clone(), Dispatch::default());
    let manager =
        SessionManager::new(run_blocking(move || create_context(&runtime_clone, log_dispatch)).await?);
    let context = &manager.context;
    for issue in queries::list_profile_issues(context).await {
        tracing::warn!("messages will wait, because {issue}");
    }
    maintenance::recover_sessions(&manager).await?;
    manager.spawn_task(maintenance::prune_hourly(manager.clone()));
    let weak_context = Arc::downgrade(context);
    runtime.telemetry.register_gauge(
        "doorkeep.sessions",
        "Sessions that are starting or running",
        move || Some(weak_context.upgrade()?.store.count_active_blocking().ok()? as u64),
    );

    let served = server.serve(create_api(&manager, BackupHandler::new(&runtime))).await;
    manager.stop_tasks().await;
    served?;
    // Running sessions outlive the service. An empty tmux server need not.
    if queries::list_active_sessions(context).await?.is_empty() {
        context.tmux.kill_server().await;
    }
    Ok(())
}

fn create_context(runtime: &Context, log_dispatch: Dispatch) -> anyhow::Result<ServiceContext> {
    let settings = SessionSettings::load(&runtime.settings)?;
    let refresh_outcomes = runtime
        .telemetry
        .meter()
        .u64_counter("doorkeep.refreshes")
        .with_description("Refreshes by outcome")
        .build();
    Ok(ServiceContext {
        tmux: Tmux::new(runtime.home.tmux_socket())?,
        store: SessionStore::open_file(&runtime.database_file())?,
        launcher: Launcher::new(LaunchEnvironment::new(&runtime.home, &runtime.settings, log_dispatch)?),
        capacity: CapacityLimiter::new(settings.max_sessions.get()),
        tmux_name_prefix: runtime.settings.name.0.clone(),
        last_start_errors: Default::default(),
        restart_barrier: Default::default(),
        refresh_completed: Default::default(),
        refresh_outcomes,
        settings,
    })
}
