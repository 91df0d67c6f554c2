//! The only way into the inbox.
//!
//! A transport passes each batch to [`Admission::judge_batch`] and then to [`Admission::commit_batch`], and
//! acknowledges a message only after that. The two steps are separate so that one batch can be judged
//! while the previous one is committed.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::SystemTime,
};

use doorkeep_policy::Rule;
use doorkeep_runtime::Context;
use doorkeep_telemetry::LogRateLimiter;
use opentelemetry::metrics::Histogram;
use rusqlite::Connection;
use tokio::sync::watch;

use super::dispatch::DispatchControl;
use crate::{
    clients::{Authorizer, Judged, Unjudged},
    domain::{InboundMessage, PeerStatus, Verdict},
    store::{InboxWriter, InsertOutcome, MessageIdIndex, Store, peer_reports},
};

const LATENCY_BUCKETS: [f64; 12] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 60.0];

pub struct Admission {
    authorizer: Authorizer,
    store: Store,
    id_index: MessageIdIndex,
    dispatch: Arc<DispatchControl>,
    thread_updated: watch::Sender<()>,
    max_waiting: u64,
    dropped_count: AtomicU64,
    overflow_log: LogRateLimiter,
    latency: Histogram<f64>,
}

/// A batch whose effects are on disk, so that its messages may be acknowledged.
pub struct CommittedBatch {
    messages: Arc<Vec<Judged>>,
    outcomes: Vec<Option<InsertOutcome>>,
    pub commit_started_at: SystemTime,
    pub committed_at: SystemTime,
}

impl CommittedBatch {
    /// Yields the messages in their original order. The outcome is `None` for one that was not admitted.
    pub fn iter(&self) -> impl Iterator<Item = (&InboundMessage, &Verdict, Option<InsertOutcome>)> {
        let parts = self.messages.iter().map(Judged::as_parts);
        parts.zip(&self.outcomes).map(|((message, verdict), &outcome)| (message, verdict, outcome))
    }
}

impl Admission {
    pub fn new(
        context: &Context,
        authorizer: Authorizer,
        store: Store,
        id_index: MessageIdIndex,
        dispatch: Arc<DispatchControl>,
        thread_updated: watch::Sender<()>,
    ) -> Self {
        let meter = context.telemetry.meter();
        let latency = meter
            .f64_histogram("doorkeep.admission.duration")
            .with_description("From a frame's arrival to its message being on disk")
            .with_unit("s")
            .with_boundaries(LATENCY_BUCKETS.into());
        Self {
            authorizer,
            store,
            id_index,
            dispatch,
            thread_updated,
            max_waiting: context.settings.ingress.max_waiting,
            dropped_count: AtomicU64::new(0),
            overflow_log: LogRateLimiter::new("messages dropped because the inbox was full"),
            latency: latency.build(),
        }
    }

    /// Gets a verdict for each message. Budgets are charged in order, so a transport awaits one batch
    /// before it submits the next.
    pub async fn judge_batch(&self, messages: Vec<InboundMessage>) -> Result<Vec<Judged>, Unjudged> {
        self.authorizer.judge_batch(messages).await
    }

    /// Stores the admitted messages and the peers' reports in one transaction, and retries until that
    /// succeeds. `transport_write` runs in the same transaction.
    ///
    /// Call [`Self::publish_batch`] once the acks are queued.
    pub async fn commit_batch(
        &self,
        messages: Vec<Judged>,
        transport_write: Option<impl Fn(&Connection) -> rusqlite::Result<()> + Send + Sync + 'static>,
    ) -> CommittedBatch {
        let (messages, commit_started_at) = (Arc::new(messages), SystemTime::now());
        let needs_write = |judged: &Judged| matches!(judged, Judged::Admitted(_)) || affects_outbox(judged);
        let outcomes = if transport_write.is_some() || messages.iter().any(needs_write) {
            let (messages, id_index, max_waiting) =
                (messages.clone(), self.id_index.clone(), self.max_waiting);
            let commit = move |db: &mut Connection| {
                let transaction = db.transaction()?;
                transport_write.iter().try_for_each(|write| write(&transaction))?;
                let outcomes = write_batch(&transaction, &id_index, &messages, max_waiting)?;
                transaction.commit().map(|()| outcomes)
            };
            self.store.run_with_retry(commit).await
        } else {
            vec![None; messages.len()]
        };
        let batch = CommittedBatch { messages, outcomes, commit_started_at, committed_at: SystemTime::now() };
        self.record_metrics(&batch);
        batch
    }

    /// Wakes the dispatcher and the callers that wait for replies. It is separate from the commit so that
    /// a message's ack is queued before any later status of it.
    pub fn publish_batch(&self, batch: &CommittedBatch) {
        if batch.messages.iter().any(affects_outbox) {
            self.thread_updated.send_replace(());
        }
        if batch.outcomes.contains(&Some(InsertOutcome::Inserted)) {
            self.dispatch.notify_admission();
        }
    }

    /// Counts messages that were dropped unacknowledged, because a queue was full or they expired in it.
    pub fn record_drops(&self, count: u64) {
        self.dropped_count.fetch_add(count, Ordering::Relaxed);
    }

    pub fn get_dropped_count(&self) -> u64 {
        self.dropped_count.load(Ordering::Relaxed)
    }

    fn record_metrics(&self, batch: &CommittedBatch) {
        for (message, _, outcome) in batch.iter().filter(|(.., outcome)| outcome.is_some()) {
            let latency = batch.committed_at.duration_since(message.arrived_at).unwrap_or_default();
            self.latency.record(latency.as_secs_f64(), &[]);
            if outcome == Some(InsertOutcome::QueueFull) {
                self.record_drops(1);
                if self.overflow_log.try_acquire() {
                    tracing::warn!(
                        message_id = message.id.as_str(),
                        trace_id = message.trace.id(),
                        "dropped unacknowledged: the inbox is at its capacity; see `max_waiting`"
                    );
                }
            }
        }
    }
}

/// Whether the message is an ack, or a well-formed reply to an outgoing message.
fn affects_outbox(judged: &Judged) -> bool {
    let (message, verdict) = judged.as_parts();
    match verdict.get_rule() {
        Some(Rule::Ack) => true,
        Some(Rule::Form) => false,
        _ => !message.in_reply_to.is_empty(),
    }
}

fn write_batch(
    db: &Connection,
    id_index: &MessageIdIndex,
    messages: &[Judged],
    max_waiting: u64,
) -> rusqlite::Result<Vec<Option<InsertOutcome>>> {
    let mut inbox = InboxWriter::new(db, id_index, max_waiting)?;
    let mut outcomes = Vec::with_capacity(messages.len());
    for judged in messages {
        if affects_outbox(judged) {
            update_outbox(db, judged)?;
        }
        outcomes.push(match judged {
            Judged::Admitted(admitted) => Some(inbox.insert_message(admitted)?),
            Judged::NotAdmitted(..) => None,
        });
    }
    inbox.save_counts()?;
    Ok(outcomes)
}

/// A reply acknowledges the messages that it names. One that was not admitted counts as a plain ack.
fn update_outbox(db: &Connection, judged: &Judged) -> rusqlite::Result<()> {
    let (message, verdict) = judged.as_parts();
    let Some(peer) = message.sender else { return Ok(()) };
    let status = match (judged, &message.report) {
        (_, Some(report)) if verdict.get_rule() == Some(Rule::Ack) => {
            return peer_reports::record_report(db, peer, report, message);
        }
        (Judged::Admitted(_), _) => PeerStatus::new_read(),
        (Judged::NotAdmitted(..), _) => PeerStatus::new_received(),
    };
    peer_reports::record_status(db, peer, &status, &message.in_reply_to)
}
