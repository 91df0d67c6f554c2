//! The state that [`super::apply_event`] transforms.

use std::{sync::Arc, time::Duration};

use doorkeep_domain::Timestamp;

use crate::model::{cause::Cause, record::SessionRecord, refresh::RefreshJob};

/// A shorter `idle_after` would make the idle timer spin.
const MIN_IDLE_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct SessionState {
    /// The stored part. Its `status` is the lifecycle state.
    pub record: SessionRecord,
    pub(super) refresh: Option<PendingRefresh>,
    pub(super) idle_timeout: Duration,
    /// The monotonic time at which the live run was first found to be stale.
    pub(super) stale_since: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub(super) struct PendingRefresh {
    pub job: Arc<RefreshJob>,
    pub step: RefreshStep,
}

/// The step is not stored: after a restart of the service, a refresh resumes from `Scheduled`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum RefreshStep {
    Scheduled,
    Restarting,
    Respawning,
    FollowUp { started_at: Timestamp, respawner_error: Option<Cause> },
}

impl SessionState {
    pub fn new(record: SessionRecord, refresh_job: Option<RefreshJob>, idle_after: Duration) -> Self {
        Self {
            record,
            refresh: refresh_job.map(|job| PendingRefresh { job: job.into(), step: RefreshStep::Scheduled }),
            idle_timeout: idle_after.max(MIN_IDLE_TIMEOUT),
            stale_since: None,
        }
    }

    /// An active session has an actor and, if it is a peer's, a capacity permit.
    pub fn is_active(&self) -> bool {
        self.record.is_live() || self.refresh.is_some()
    }

    pub fn get_refresh_job(&self) -> Option<&Arc<RefreshJob>> {
        self.refresh.as_ref().map(|refresh| &refresh.job)
    }

    /// Returns the refresh for which the program is being terminated or started.
    pub(super) fn get_restarting_job(&self) -> Option<Arc<RefreshJob>> {
        let refresh = self.refresh.as_ref().filter(|refresh| refresh.step == RefreshStep::Restarting)?;
        Some(refresh.job.clone())
    }
}
