//! Acks that are delayed so that a reply can replace them.
//!
//! A rate-limited gateway may send few envelopes. A reply with `inReplyTo` acknowledges the peer's message
//! by itself, so a message's acks are delayed, and only the latest is sent if there is no reply by then.

use std::{sync::Arc, time::Duration};

use doorkeep_domain::{MessageId, PeerId};
use hashlink::LinkedHashMap;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::{connection::RelayConnection, rate_limiter::TrafficClass};
use crate::{
    domain::OutboxState,
    store::{MessageIdIndex, Store, outbox},
};

const ACK_DELAY: Duration = Duration::from_secs(20);
/// The rate limiter allows far fewer acks in one [`ACK_DELAY`], so further ones would only wait to be dropped.
const CAPACITY: usize = 256;

/// The sender and the id of the acknowledged message.
type MessageKey = (PeerId, MessageId);

/// Returns the envelope that was not inserted.
pub struct QueueFull {
    pub envelope: String,
}

struct DeferredAck {
    envelope: String,
    class: TrafficClass,
    due_at: Instant,
}

pub struct DeferredAcks {
    store: Store,
    id_index: MessageIdIndex,
    connection: Arc<RelayConnection>,
    /// Ordered by `due_at`.
    queue: Mutex<LinkedHashMap<MessageKey, DeferredAck>>,
    inserted: Notify,
}

impl DeferredAcks {
    pub fn new(store: Store, id_index: MessageIdIndex, connection: Arc<RelayConnection>) -> Self {
        Self { store, id_index, connection, queue: Mutex::default(), inserted: Notify::new() }
    }

    /// Replaces the message's earlier ack, whose due time and class it keeps.
    pub fn try_insert(
        &self,
        key: MessageKey,
        envelope: String,
        class: TrafficClass,
    ) -> Result<(), QueueFull> {
        let mut queue = self.queue.lock();
        if let Some(earlier) = queue.get_mut(&key) {
            earlier.envelope = envelope;
        } else if queue.len() < CAPACITY {
            queue.insert(key, DeferredAck { envelope, class, due_at: Instant::now() + ACK_DELAY });
            self.inserted.notify_one();
        } else {
            return Err(QueueFull { envelope });
        }
        Ok(())
    }

    pub async fn run_forever(self: Arc<Self>) {
        loop {
            let due_at = self.queue.lock().front().map(|(_, ack)| ack.due_at);
            match due_at {
                Some(due_at) if due_at <= Instant::now() => {
                    self.connection.wait_until_writable().await;
                    self.send_oldest().await;
                }
                Some(due_at) => sleep_until(due_at).await,
                None => self.inserted.notified().await,
            }
        }
    }

    /// For a shutdown.
    pub async fn send_all(&self) {
        while self.send_oldest().await {}
    }

    /// Returns false if the queue is empty.
    async fn send_oldest(&self) -> bool {
        let Some(((peer, message_id), ack)) = self.queue.lock().pop_front() else { return false };
        let id_index = self.id_index.clone();
        let replies = self.store.run_once(move |db| {
            id_index
                .find_seq(db, peer, &message_id)?
                .map_or(Ok(Vec::new()), |seq| outbox::list_replies(db, seq))
        });
        if replies.await.unwrap_or_default().iter().all(|reply| reply.state == OutboxState::Failed) {
            self.connection.send_ack(&ack.envelope, ack.class, peer).await;
        }
        true
    }
}
