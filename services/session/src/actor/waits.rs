//! The futures that an actor polls beside its queue. Dropping one cancels it.

use std::{
    collections::BTreeMap,
    task::{Context, Poll},
};

use doorkeep_domain::RunId;
use futures_util::{FutureExt, future::BoxFuture};
use tracing::{Instrument, Span};

use super::machine::{Event, Timer};
use crate::work_counter::{WorkCounter, WorkGuard};

/// The output of a wait. Except for `Event`, the actor must do I/O to derive the event.
pub enum Wakeup {
    Event(Box<Event>),
    ProgramExited(RunId),
    TimerExpired(Timer),
    FollowUpDue,
    SaveDue,
}

impl From<Event> for Wakeup {
    fn from(event: Event) -> Self {
        Self::Event(event.into())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitKey {
    /// A step of a start or of a refresh. While it is pending the actor is busy, and its timers are paused.
    Operation,
    ExitMonitor,
    SaveRetry,
    Timer(Timer),
}

struct Wait {
    future: BoxFuture<'static, Wakeup>,
    /// The span in which the wakeup is handled.
    span: Span,
    /// Only an operation has one.
    guard: Option<WorkGuard>,
    blocks_commands: bool,
}

pub struct Waits {
    pending: BTreeMap<WaitKey, Wait>,
    work: WorkCounter,
}

impl Waits {
    pub fn new(work: WorkCounter) -> Self {
        Self { pending: BTreeMap::new(), work }
    }

    /// Replaces the wait under `key`.
    pub fn set_wait(
        &mut self,
        key: WaitKey,
        span: Span,
        future: impl Future<Output = Wakeup> + Send + 'static,
    ) {
        let future = future.instrument(span.clone()).boxed();
        let guard = (key == WaitKey::Operation).then(|| self.work.begin_work());
        self.pending.insert(key, Wait { future, span, guard, blocks_commands: false });
    }

    /// The operation continues the current span, and a stop can cancel it at any `await`.
    pub fn set_operation(&mut self, future: impl Future<Output = Wakeup> + Send + 'static) {
        self.set_wait(WaitKey::Operation, Span::current(), future);
    }

    /// For a future that is unsafe to cancel. Commands stay queued until it completes.
    pub fn set_uninterruptible_operation(&mut self, future: impl Future<Output = Wakeup> + Send + 'static) {
        self.set_operation(future);
        self.pending.entry(WaitKey::Operation).and_modify(|wait| wait.blocks_commands = true);
    }

    pub fn cancel_wait(&mut self, key: WaitKey) {
        self.pending.remove(&key);
    }

    pub fn has_operation(&self) -> bool {
        self.pending.contains_key(&WaitKey::Operation)
    }

    pub fn accepts_commands(&self) -> bool {
        !self.pending.values().any(|wait| wait.blocks_commands)
    }

    /// The guard keeps the actor busy until the wakeup is handled.
    pub fn poll_wakeup(&mut self, context: &mut Context) -> Poll<(Wakeup, Span, WorkGuard)> {
        let has_operation = self.has_operation();
        let ready = self.pending.iter_mut().find_map(|(&key, wait)| match key {
            WaitKey::Timer(_) if has_operation => None,
            _ => match wait.future.poll_unpin(context) {
                Poll::Ready(wakeup) => Some((key, wakeup)),
                Poll::Pending => None,
            },
        });
        let Some((wait, wakeup)) = ready.and_then(|(key, wakeup)| Some((self.pending.remove(&key)?, wakeup)))
        else {
            return Poll::Pending;
        };
        Poll::Ready((wakeup, wait.span, wait.guard.unwrap_or_else(|| self.work.begin_work())))
    }
}
