//! Counting work in progress, so that another task can wait for all of it to end.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct WorkCounter(watch::Sender<usize>);

/// Counts until it is dropped.
pub struct WorkGuard(WorkCounter);

impl WorkCounter {
    pub fn begin_work(&self) -> WorkGuard {
        self.0.send_modify(|count| *count += 1);
        WorkGuard(self.clone())
    }

    pub fn is_idle(&self) -> bool {
        *self.0.borrow() == 0
    }

    pub async fn wait_until_idle(&self) {
        self.0.subscribe().wait_for(|&count| count == 0).await.ok();
    }
}

impl Drop for WorkGuard {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}
