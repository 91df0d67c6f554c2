//! Notifications between the request handlers and the background tasks.

use tokio::sync::{Notify, watch};

#[derive(Default)]
pub struct Notifier {
    changes: watch::Sender<()>,
    flush_requests: Notify,
}

impl Notifier {
    /// Signals that a profile or the mode has changed, or that a grant has expired.
    pub fn notify_change(&self) {
        self.changes.send_replace(());
        self.request_flush();
    }

    pub fn subscribe_to_changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Signals that the statistics in memory are newer than the stored ones.
    pub fn request_flush(&self) {
        self.flush_requests.notify_one();
    }

    pub async fn wait_for_flush_request(&self) {
        self.flush_requests.notified().await;
    }
}
