//! A Threadline-compatible relay. It routes envelopes by their header fields, and never reads a payload.

mod api;
mod client_handle;
mod connection;
mod journal;
mod queue;
mod refusal_recorder;
mod registry;
mod replay;
mod router;
mod state;
mod store;
pub mod wire;

use std::sync::Arc;

use anyhow::Result;
use doorkeep_config::ServiceId;
use doorkeep_rpc::server::Server;
use doorkeep_runtime::{Context, ServiceDefinition};

use crate::{router::Router, state::RelayState};

pub const SERVICE: ServiceDefinition = ServiceDefinition {
    id: ServiceId::RELAY,
    configure: |settings| Ok(settings.relay.is_embedded()),
    run: |context| Box::pin(run_relay(context)),
};

async fn run_relay(context: Context) -> Result<()> {
    let server = Server::bind(&context).await?;
    let relay = Arc::new(RelayState::load(&context)?);
    register_gauges(&relay, &context);

    tracing::info!(address = %context.settings.get_endpoint(ServiceId::RELAY).listen, "the relay is listening");
    let serve = async {
        // Stops the journal writer if the server fails.
        let _stop_guard = relay.stop.clone().drop_guard();
        server.serve(api::build_api(relay.clone(), &context)).await
    };
    let save_clock = relay.retention_clock.save_periodically(relay.store.get_database(), &relay.stop);
    let (result, (), ()) = tokio::join!(serve, journal::run_writer(&relay), save_clock);
    relay.connections.close();
    relay.connections.wait().await;
    result
}

fn register_gauges(relay: &Arc<RelayState>, context: &Context) {
    let register_gauge = |name, description, read_value: fn(&Router) -> usize| {
        let relay = relay.clone();
        let observe = move || Some(read_value(&relay.router.lock()) as u64);
        context.telemetry.register_gauge(name, description, observe);
    };
    register_gauge("doorkeep.relay.agents", "Agents that are logged in", |router| {
        router.registry.count_online()
    });
    register_gauge("doorkeep.relay.queued", "Messages in the offline queue", |router| {
        router.queue.count_queued()
    });
}
