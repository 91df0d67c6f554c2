//! The actors by session id. A command creates an actor, which exits when its session is inactive.

use std::{collections::HashMap, sync::Arc, time::Duration};

use doorkeep_domain::SessionId;
use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Span;

use crate::{
    actor::{Command, Envelope, Reply, run_actor},
    context::ServiceContext,
    error::{Result, SessionError},
    work_counter::WorkCounter,
};

#[derive(Clone)]
pub struct SessionManager {
    pub context: Arc<ServiceContext>,
    /// A command is queued, and an actor is removed, only under this lock. So no command is lost, and
    /// no session has two actors.
    actors: Arc<Mutex<HashMap<SessionId, ActorHandle>>>,
    tasks: TaskTracker,
    shutdown: CancellationToken,
}

struct ActorHandle {
    /// A peer can add only one delivery at a time, and the refreshes that its rate limit allows.
    queue: mpsc::UnboundedSender<Envelope>,
    /// Counts the queued commands, the command or wakeup being handled, and the pending operation.
    work: WorkCounter,
}

impl SessionManager {
    pub fn new(context: ServiceContext) -> Self {
        Self {
            context: context.into(),
            actors: Arc::default(),
            tasks: TaskTracker::new(),
            shutdown: CancellationToken::new(),
        }
    }

    /// The command completes even if this future is dropped.
    pub async fn send_command<T>(
        &self,
        id: SessionId,
        create: impl FnOnce(Reply<T>) -> Command,
    ) -> Result<T> {
        let (reply, response) = oneshot::channel();
        self.enqueue_command(&mut self.actors.lock(), id, create(reply));
        response.await.map_err(|_| SessionError::ShuttingDown)?
    }

    /// Returns `None`, and sends nothing, if the command would have to wait for other work.
    pub async fn send_if_idle<T>(
        &self,
        id: SessionId,
        create: impl FnOnce(Reply<T>) -> Command,
    ) -> Result<Option<T>> {
        let (reply, response) = oneshot::channel();
        {
            let mut actors = self.actors.lock();
            if actors.get(&id).is_some_and(|actor| !actor.work.is_idle()) {
                return Ok(None);
            }
            self.enqueue_command(&mut actors, id, create(reply));
        }
        response.await.map_err(|_| SessionError::ShuttingDown)?.map(Some)
    }

    pub async fn wait_until_idle(&self, id: SessionId, max_wait: Duration) {
        let Some(work) = self.actors.lock().get(&id).map(|actor| actor.work.clone()) else { return };
        timeout(max_wait, work.wait_until_idle()).await.ok();
    }

    /// Runs `task` until it completes or [`Self::stop_tasks`] is called.
    pub fn spawn_task(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.shutdown.clone().run_until_cancelled_owned(task));
    }

    /// Cancels every task at its current `await`. The next start recovers, as after a crash.
    pub async fn stop_tasks(&self) {
        self.shutdown.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn enqueue_command(&self, actors: &mut HashMap<SessionId, ActorHandle>, id: SessionId, command: Command) {
        let actor = actors.entry(id).or_insert_with(|| self.spawn_actor(id));
        actor.queue.send(Envelope { command, span: Span::current(), guard: actor.work.begin_work() }).ok();
    }

    fn spawn_actor(&self, id: SessionId) -> ActorHandle {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let handle = ActorHandle { queue: sender, work: WorkCounter::default() };
        let (manager, work) = (self.clone(), handle.work.clone());
        self.spawn_task(async move {
            while let Some(first) = manager.dequeue_or_remove(id, &mut receiver) {
                run_actor(manager.context.clone(), id, work.clone(), first, &mut receiver).await;
            }
        });
        handle
    }

    fn dequeue_or_remove(
        &self,
        id: SessionId,
        queue: &mut mpsc::UnboundedReceiver<Envelope>,
    ) -> Option<Envelope> {
        let mut actors = self.actors.lock();
        queue.try_recv().inspect_err(|_| drop(actors.remove(&id))).ok()
    }
}
