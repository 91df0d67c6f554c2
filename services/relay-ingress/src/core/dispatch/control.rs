//! Pausing and waking the dispatcher, and waiting for its attempts.

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

use crate::{
    error::IngressError,
    store::{
        Store,
        pause::{self, PauseState},
    },
};

pub struct DispatchControl {
    store: Store,
    pause_state: watch::Sender<PauseState>,
    admitted: Notify,
    /// Tracks each attempt, from before it asks trust until its session has answered.
    attempts: Mutex<TaskTracker>,
}

impl DispatchControl {
    pub fn load(store: Store) -> rusqlite::Result<Self> {
        let pause_state = watch::Sender::new(pause::load_pause_state(&store.get_database().lock())?);
        Ok(Self { store, pause_state, admitted: Notify::new(), attempts: Mutex::default() })
    }

    pub fn is_paused(&self) -> bool {
        self.pause_state.borrow().is_paused
    }

    /// Whether delivery is paused because of a restore from a backup.
    pub fn is_restored(&self) -> bool {
        self.pause_state.borrow().is_restored
    }

    /// Returns once the state is on disk and no earlier attempt is in flight.
    pub async fn set_paused(&self, is_paused: bool) -> Result<(), IngressError> {
        let state = PauseState { is_paused, is_restored: is_paused && self.is_restored() };
        self.store.run_once(move |db| pause::save_pause_state(db, state)).await?;
        self.pause_state.send_replace(state);
        self.wait_for_pending_attempts().await;
        Ok(())
    }

    /// Tells the dispatcher that the inbox may have waiting messages that it has not loaded.
    pub fn notify_admission(&self) {
        self.admitted.notify_one();
    }

    /// Returns once every attempt that was in flight has ended. New ones start meanwhile.
    pub async fn wait_for_pending_attempts(&self) {
        let pending = std::mem::take(&mut *self.attempts.lock());
        // The next caller must wait for these attempts too.
        let _token = self.track_attempt();
        pending.close();
        pending.wait().await;
    }

    /// The attempt is in flight until the token is dropped.
    pub(super) fn track_attempt(&self) -> TaskTrackerToken {
        self.attempts.lock().token()
    }

    pub(super) async fn wait_for_admission(&self) {
        self.admitted.notified().await;
    }

    pub(super) async fn wait_until_resumed(&self) {
        self.pause_state.subscribe().wait_for(|state| !state.is_paused).await.ok();
    }
}
