//! Starting and stopping the service: creating each component with what it uses, and owning the tasks.

use std::{sync::Arc, time::Duration};

use doorkeep_config::ServiceId;
use doorkeep_rpc::server::{Api, Server};
use doorkeep_runtime::{Context, ServiceDefinition};
use futures_util::FutureExt;
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    api::{Handlers, create_api},
    clients::Clients,
    core::{
        Admission, Conversations, DeliveryAttempts, DispatchControl, Explainer, Inbox, Outbox, Reconciler,
        run_dispatcher,
    },
    metrics::GaugeSources,
    readiness::ReadinessInputs,
    store::{
        MessageIdIndex, Retention, Store,
        credentials::CredentialEraser,
        pause::{self, PauseState},
    },
    transport::threadline::ThreadlineSetup,
};

pub const SERVICE: ServiceDefinition = ServiceDefinition {
    id: ServiceId::INGRESS,
    configure: |_| Ok(true),
    run: |context| Box::pin(run_service(context)),
};

/// How long a shutdown waits for the envelopes in flight to be committed or spooled.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// The database, and the state that is loaded from it at startup.
struct Storage {
    store: Store,
    id_index: MessageIdIndex,
    eraser: CredentialEraser,
    retention: Arc<Retention>,
}

impl Storage {
    fn open(context: &Context) -> anyhow::Result<Self> {
        let store = Store::open(&context.database_file())?;
        let mut db = store.get_database().lock();
        let retention = Arc::new(Retention::load(&db, context.settings.ingress.get_retention_period())?);
        let id_index = MessageIdIndex::load(&db)?;
        let restored = PauseState { is_paused: true, is_restored: true };
        context.run_if_restored(|| Ok(pause::save_pause_state(&mut db, restored)?))?;
        drop(db);
        Ok(Self { store, id_index, eraser: CredentialEraser::default(), retention })
    }

    fn spawn_maintenance(&self, tasks: &mut JoinSet<()>) {
        let (database, retention) = (self.store.get_database().clone(), self.retention.clone());
        let (id_index, eraser) = (self.id_index.clone(), self.eraser.clone());
        tasks.spawn(eraser.clone().run_log_truncation(database.clone()));
        tasks.spawn(async move { retention.prune_periodically(&database, &id_index, &eraser).await });
    }
}

async fn run_service(context: Context) -> anyhow::Result<()> {
    let server = Server::bind(&context).await?;
    let (identity, clients) = (context.home.load_identity()?, Clients::new(&context)?);
    let storage = Storage::open(&context)?;
    let dispatch = Arc::new(DispatchControl::load(storage.store.clone())?);
    if dispatch.is_restored() {
        tracing::warn!("this home was restored from a backup, so delivery is paused; see `doorkeep status`");
    }
    let threadline =
        ThreadlineSetup::new(&context, identity, &clients, &storage.store, &storage.id_index, &dispatch)?;

    // These tasks run through the drain, and are aborted when this function returns.
    let mut tasks = JoinSet::new();
    storage.spawn_maintenance(&mut tasks);
    let (api, pipeline) = start_components(&context, clients, &storage, dispatch, threadline, &mut tasks);

    let serve = async {
        // If serving fails, the pipeline must still drain.
        let _stop = context.stop.clone().drop_guard();
        server.serve(api).await
    };
    let drain = async {
        let save_clock =
            storage.retention.clock.save_periodically(storage.store.get_database(), &context.stop);
        tokio::select! {
            _ = async { tokio::join!(save_clock, pipeline) } => {}
            () = context.stop.cancelled().then(|()| sleep(DRAIN_TIMEOUT)) => {
                tracing::warn!("stopped with envelopes in flight; none of them was acknowledged");
            }
        }
    };
    tokio::join!(serve, drain).0
}

/// Returns the API to serve, and the transport's task that a shutdown waits for.
fn start_components(
    context: &Context,
    Clients { authorizer, trust, sessions, .. }: Clients,
    Storage { store, id_index, eraser, retention }: &Storage,
    dispatch: Arc<DispatchControl>,
    threadline: ThreadlineSetup,
    tasks: &mut JoinSet<()>,
) -> (Api, AbortOnDropHandle<()>) {
    let (transport, thread_updated) = (threadline.create_adapter(), watch::Sender::new(()));
    let admission = Arc::new(Admission::new(
        context,
        authorizer.clone(),
        store.clone(),
        id_index.clone(),
        dispatch.clone(),
        thread_updated.clone(),
    ));
    let outbox = Arc::new(Outbox {
        store: store.clone(),
        trust: trust.clone(),
        authorizer: authorizer.clone(),
        dispatch: dispatch.clone(),
        transport: transport.clone(),
        queue_changed: Notify::new(),
        thread_updated: thread_updated.clone(),
    });
    let conversations = Arc::new(Conversations {
        store: store.clone(),
        id_index: id_index.clone(),
        eraser: eraser.clone(),
        authorizer: authorizer.clone(),
        outbox: outbox.clone(),
        messaging_system: transport.get_system_name(),
    });

    let attempts = DeliveryAttempts {
        store: store.clone(),
        eraser: eraser.clone(),
        authorizer: authorizer.clone(),
        sessions: sessions.clone(),
        transport: transport.clone(),
        telemetry: context.telemetry.clone(),
        thread_updated,
    };
    tasks.spawn(run_dispatcher(store.clone(), dispatch.clone(), attempts));

    let (trust_state, is_trust_connected) = watch::channel(false);
    let reconciler = Reconciler {
        trust: trust.clone(),
        authorizer,
        sessions: sessions.clone(),
        dispatch: dispatch.clone(),
        transport,
        is_trust_connected: trust_state,
    };
    tasks.spawn(reconciler.run_forever());

    let (threadline, pipeline) =
        threadline.spawn_tasks(admission.clone(), outbox.clone(), retention.clone(), tasks);
    let gauges = GaugeSources {
        database: store.get_database().clone(),
        admission: admission.clone(),
        connection: threadline.connection.clone(),
        intake: threadline.intake.clone(),
    };
    tasks.spawn(gauges.export_gauges(context.telemetry.clone()));

    let (readiness, is_ready) = watch::channel(false);
    let readiness_inputs = ReadinessInputs {
        connection_state: threadline.connection.watch_state(),
        is_trust_connected,
        is_judging_failing: threadline.is_judging_failing.clone(),
        storage_error: store.watch_error(),
    };
    tasks.spawn(readiness_inputs.publish_readiness(readiness));

    let handlers = Handlers {
        context: context.clone(),
        inbox: Inbox { store: store.clone(), admission, dispatch: dispatch.clone() },
        explainer: Explainer {
            store: store.clone(),
            id_index: id_index.clone(),
            trust,
            dispatch: dispatch.clone(),
        },
        outbox,
        dispatch,
        conversations,
        threadline,
        storage_error: store.watch_error(),
    };
    (create_api(handlers, sessions, is_ready), pipeline)
}
