//! Creating the transport's components, and spawning their tasks.

use std::sync::Arc;

use doorkeep_config::ServiceId;
use doorkeep_rpc::tls;
use doorkeep_runtime::Context;
use doorkeep_telemetry::LogRateLimiter;
use doorkeep_threadline::{Identity, PublicKey, client::Connector};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    acks::AckSender,
    adapter::ThreadlineAdapter,
    commit::CommitStage,
    connection::{OutgoingFrames, RelayConnection},
    decoder::Decoder,
    deferred_acks::DeferredAcks,
    discovery::Discovery,
    frames::FrameHandler,
    intake::Intake,
    key_cache::KeyCache,
    pairing::{Pairing, PairingQueues},
    pipeline::Pipeline,
    rate_limiter::OutboundRateLimiter,
    receipts::ReceiptSender,
    reconnect::Reconnector,
    sender::Sender,
    spool::SpoolStage,
};
use crate::{
    clients::{Clients, TrustService},
    core::{Admission, DispatchControl, Outbox, Transport},
    store::{MessageIdIndex, Retention, Store},
};

/// The parts of the running transport that the API, the metrics and the readiness check use.
pub struct Threadline {
    pub public_key: PublicKey,
    pub connection: Arc<RelayConnection>,
    pub intake: Intake,
    pub discovery: Arc<Discovery>,
    pub pairing: Arc<Pairing>,
    pub is_judging_failing: watch::Receiver<bool>,
}

/// The transport before it is started. The core is created in between, with [`Self::create_adapter`].
pub struct ThreadlineSetup {
    context: Context,
    store: Store,
    trust: TrustService,
    identity: Arc<Identity>,
    tls_connector: Connector,
    connection: Arc<RelayConnection>,
    frames: OutgoingFrames,
    keys: Arc<KeyCache>,
    deferred_acks: Arc<DeferredAcks>,
    acks: Arc<AckSender>,
}

impl ThreadlineSetup {
    pub fn new(
        context: &Context,
        identity: Identity,
        clients: &Clients,
        store: &Store,
        id_index: &MessageIdIndex,
        dispatch: &Arc<DispatchControl>,
    ) -> anyhow::Result<Self> {
        let (home, settings, identity) = (&context.home, &context.settings, Arc::new(identity));
        let url = settings.get_endpoint(ServiceId::RELAY).url;
        let rate_limiter = settings
            .relay
            .is_paced()
            .then(|| OutboundRateLimiter::load(store.get_database(), &url))
            .transpose()?;
        let (connection, frames) = RelayConnection::new(url, rate_limiter, settings.relay.is_listed(home));
        let connection = Arc::new(connection);
        let deferred_acks = Arc::new(DeferredAcks::new(store.clone(), id_index.clone(), connection.clone()));
        let acks = AckSender::new(
            identity.fingerprint(),
            connection.clone(),
            deferred_acks.clone(),
            dispatch.clone(),
        );
        Ok(Self {
            context: context.clone(),
            store: store.clone(),
            trust: clients.trust.clone(),
            keys: Arc::new(KeyCache::new(identity.clone(), clients.admission_trust.clone())),
            identity,
            tls_connector: tls::create_relay_connector(home, settings)?,
            connection,
            frames,
            deferred_acks,
            acks: Arc::new(acks),
        })
    }

    pub fn create_adapter(&self) -> Arc<dyn Transport> {
        Arc::new(ThreadlineAdapter {
            local_id: self.identity.fingerprint(),
            trust: self.trust.clone(),
            keys: self.keys.clone(),
            acks: self.acks.clone(),
        })
    }

    /// Spawns the transport's tasks on `tasks`. The returned task ends after a stop, once every received
    /// envelope has been committed or spooled.
    pub fn spawn_tasks(
        self,
        admission: Arc<Admission>,
        outbox: Arc<Outbox>,
        retention: Arc<Retention>,
        tasks: &mut JoinSet<()>,
    ) -> (Threadline, AbortOnDropHandle<()>) {
        let Self {
            context,
            store,
            trust,
            identity,
            tls_connector,
            connection,
            frames,
            keys,
            deferred_acks,
            acks,
        } = self;
        let (public_key, (intake, arrivals)) = (identity.public_key(), Intake::new());
        let discovery = Arc::new(Discovery::new(connection.clone()));

        let sender =
            Arc::new(Sender { store: store.clone(), outbox: outbox.clone(), connection: connection.clone() });
        tasks.spawn(sender.clone().run_forever());
        tasks.spawn(deferred_acks.clone().run_forever());

        let (pairing_queues, step_receivers) = PairingQueues::new();
        let settings = context.settings.clone();
        let pairing =
            Arc::new(Pairing { identity: identity.clone(), settings, trust, keys: keys.clone(), outbox });
        for receiver in step_receivers {
            tasks.spawn(pairing.clone().report_queued_steps(receiver));
        }

        let (judging_state, is_judging_failing) = watch::channel(false);
        let decoder = Arc::new(Decoder {
            local_id: public_key.fingerprint(),
            keys: keys.clone(),
            retention: retention.clone(),
        });
        let spool_stage = SpoolStage {
            store,
            admission: admission.clone(),
            decoder: decoder.clone(),
            retention,
            is_judging_failing: judging_state,
            stop: context.stop.clone(),
        };
        let receipts = ReceiptSender::new(acks, keys);
        let commit_stage = CommitStage { admission, receipts, pairing_queues, telemetry: context.telemetry };
        let pipeline =
            Pipeline { decoder, spool_stage, commit_stage, deferred_acks, connection: connection.clone() };
        let socket_closed = CancellationToken::new();
        let pipeline_task = tokio::spawn(pipeline.run_until_drained(arrivals, socket_closed.clone()));

        let frame_handler = FrameHandler {
            connection: connection.clone(),
            intake: intake.clone(),
            sender,
            discovery: discovery.clone(),
            error_log: LogRateLimiter::new("bad frames and errors from the relay"),
        };
        let reconnector = Reconnector {
            connection: connection.clone(),
            identity,
            agent_name: context.settings.name.0.clone(),
            tls_connector,
            frame_handler,
            stop: context.stop,
        };
        tasks.spawn(async move {
            reconnector.run_until_stopped(frames).await;
            socket_closed.cancel();
        });

        let threadline =
            Threadline { public_key, connection, intake, discovery, pairing, is_judging_failing };
        (threadline, AbortOnDropHandle::new(pipeline_task))
    }
}
