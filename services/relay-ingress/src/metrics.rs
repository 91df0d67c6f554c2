//! Ingress's gauges.

use std::sync::Arc;

use doorkeep_store::Database;
use doorkeep_telemetry::Telemetry;

use crate::{
    core::Admission,
    store::{QueueCounts, outbox, spool},
    transport::threadline::{Intake, RelayConnection},
};

/// A gauge's name, its description, and the function that reads it.
type Gauge = (&'static str, &'static str, fn(&GaugeSources) -> rusqlite::Result<u64>);

const GAUGES: [Gauge; 6] = [
    ("doorkeep.relay.connected", "1 while logged in to the relay", |sources| {
        Ok(sources.connection.is_connected().into())
    }),
    ("doorkeep.intake.depth", "Envelopes waiting to be read", |sources| Ok(sources.intake.count_queued())),
    ("doorkeep.held.depth", "Envelopes waiting for trust to answer", |sources| {
        spool::count_envelopes(&sources.database.lock())
    }),
    ("doorkeep.inbox.depth", "Messages waiting for a session", |sources| {
        QueueCounts::load_total(&sources.database.lock())
    }),
    ("doorkeep.outbox.depth", "Messages waiting for the relay", |sources| {
        outbox::count_pending(&sources.database.lock())
    }),
    ("doorkeep.dropped", "Envelopes dropped unacknowledged since the start", |sources| {
        Ok(sources.admission.get_dropped_count())
    }),
];

pub struct GaugeSources {
    pub database: Database,
    pub admission: Arc<Admission>,
    pub connection: Arc<RelayConnection>,
    pub intake: Intake,
}

impl GaugeSources {
    /// Exports the gauges until this future is dropped. `telemetry` gets only weak references, so that it
    /// does not keep the database open after a stop.
    pub async fn export_gauges(self, telemetry: Arc<Telemetry>) {
        let sources = Arc::new(self);
        for (name, description, read) in GAUGES {
            let sources = Arc::downgrade(&sources);
            telemetry.register_gauge(name, description, move || read(&*sources.upgrade()?).ok());
        }
        std::future::pending().await
    }
}
