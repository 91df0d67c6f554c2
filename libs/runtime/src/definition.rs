//! What a service declares, and what it is given.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use doorkeep_config::{Home, ServiceId, Settings};
use doorkeep_system::files::remove_file_if_exists;
use doorkeep_telemetry::Telemetry;
use futures_util::future::LocalBoxFuture;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy)]
pub struct ServiceDefinition {
    pub id: ServiceId,
    /// Validates the service's table of the settings, and returns whether `doorkeep up` runs the service.
    pub configure: fn(&Settings) -> Result<bool>,
    /// Runs the service until [`Context::stop`] is cancelled.
    pub run: fn(Context) -> LocalBoxFuture<'static, Result<()>>,
}

#[derive(Clone)]
pub struct Context {
    pub service: ServiceId,
    pub home: Home,
    pub settings: Arc<Settings>,
    pub telemetry: Arc<Telemetry>,
    /// Cancelled when the service is to finish its work and return.
    pub stop: CancellationToken,
    pub(crate) started: CancellationToken,
}

impl Context {
    /// Lets the next service start.
    pub fn report_started(&self) {
        // A service that never calls `run_if_restored` has nothing to adapt.
        remove_file_if_exists(&self.home.get_restore_marker(self.service)).ok();
        self.started.cancel();
    }

    /// Runs `adapt` at the first start after a restore. Call it before [`Self::report_started`]. A crash
    /// can make it run again.
    pub fn run_if_restored(&self, adapt: impl FnOnce() -> Result<()>) -> Result<()> {
        let marker = self.home.get_restore_marker(self.service);
        if marker.try_exists()? { adapt().and_then(|()| remove_file_if_exists(&marker)) } else { Ok(()) }
    }

    pub fn database_file(&self) -> PathBuf {
        self.home.path().join(self.service.get_database_path())
    }
}
