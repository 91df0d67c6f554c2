//! Starting and stopping the service.

use std::sync::Arc;

use doorkeep_config::ServiceId;
use doorkeep_policy::{Mode, Policy};
use doorkeep_rpc::{
    backup::BackupHandler,
    server::{Api, Server},
};
use doorkeep_runtime::{Context, ServiceDefinition};
use doorkeep_store::ReadOnlyDatabase;
use parking_lot::Mutex;

use crate::{
    admin::{Admin, pairing},
    api::{self, GrpcHandlers},
    engine::VerdictEngine,
    maintenance::Maintenance,
    notifier::Notifier,
    pipeline::VerdictPipeline,
    queries::TrustQueries,
    settings::TrustSettings,
    statistics::Statistics,
    store::TrustStore,
};

pub const SERVICE: ServiceDefinition = ServiceDefinition {
    id: ServiceId::TRUST,
    configure: |settings| TrustSettings::from_settings(settings).map(|_| true),
    run: |context| Box::pin(run_service(context)),
};

async fn run_service(context: Context) -> anyhow::Result<()> {
    let server = Server::bind(&context).await?;
    let store = TrustStore::open(&context.database_file())?;
    let statistics = Statistics::load_from(store.get_connection(), context.telemetry.clone())?;
    let default_policy = Policy {
        mode: if context.settings.development_agent { Mode::DryRun } else { Mode::Enforce },
        levels: TrustSettings::from_settings(&context.settings)?.build_level_table(),
    };
    let engine = Arc::new(Mutex::new(VerdictEngine::new(store, default_policy)?));
    let (statistics, notifier) = (Arc::new(Mutex::new(statistics)), Arc::new(Notifier::default()));

    let admin = Arc::new(Admin::new(engine.clone(), statistics.clone(), notifier.clone()));
    context.run_if_restored(|| Ok(pairing::revoke_invites_after_restore(&admin)?))?;
    // No verdict may depend on a change that a crash left partly applied.
    drop(admin.lock_admin_writes().await?);

    let maintenance = Maintenance::new(engine.clone(), statistics.clone(), notifier.clone());
    maintenance.spawn_tasks(context.settings.ingress.get_retention_period());

    let database = ReadOnlyDatabase::new(&context.database_file());
    let queries = Arc::new(TrustQueries::new(database, engine.clone(), statistics.clone()));
    let pipeline = VerdictPipeline::new(engine.clone(), statistics.clone(), notifier.clone());
    let ready = pipeline.subscribe_to_readiness();
    let handlers = GrpcHandlers {
        pipeline,
        engine,
        statistics,
        admin,
        queries,
        notifier,
        local_key: context.home.load_public_key()?,
        settings: context.settings.clone(),
        stop: context.stop.clone(),
    };
    let routes = api::build_router(handlers);
    let backup = BackupHandler::new(&context);
    server.serve(Api { routes, access: api::ROUTES, sessions: None, backup, ready }).await?;
    Ok(maintenance.flush_at_shutdown()?)
}
