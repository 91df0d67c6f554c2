//! Access to the operating system: clocks, atomic file writes, executables and blocking threads.

pub mod clock;
pub mod executable;
pub mod files;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use tokio::sync::oneshot;

/// Runs `operation` on a blocking thread, so that the runtime's thread stays free.
pub async fn run_blocking<T: Send + 'static>(operation: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = oneshot::channel();
    spawn_boxed(Box::new(move || drop(sender.send(catch_unwind(AssertUnwindSafe(operation))))));
    match receiver.await {
        Ok(result) => result.unwrap_or_else(|panic| resume_unwind(panic)),
        // The runtime is shutting down, and is about to drop this task too.
        Err(_) => std::future::pending().await,
    }
}

/// It is not generic, so that the binary has one copy of tokio's task code and not one for each caller.
fn spawn_boxed(operation: Box<dyn FnOnce() + Send>) {
    tokio::task::spawn_blocking(operation);
}
