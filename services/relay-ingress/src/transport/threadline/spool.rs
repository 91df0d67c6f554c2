//! The pipeline's second stage: getting each batch judged, or spooling it while trust is unavailable or the
//! service is stopping. The relay never sends an envelope twice, so it cannot be refused and retried.

use std::{sync::Arc, time::Duration};

use doorkeep_domain::Timestamp;
use doorkeep_system::clock::now_monotonic;
use tokio::{
    sync::{mpsc, watch},
    time::{MissedTickBehavior, interval},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    decoder::{Batch, DecodeResult, Decoder, FailedBatch},
    intake::Arrival,
};
use crate::{
    clients::{ClientError, Judged, Unjudged},
    core::Admission,
    domain::InboundMessage,
    error::{IngressError, SpoolCause},
    store::{
        Retention, Store,
        spool::{self, SpoolEntry, SpooledEnvelope},
    },
};

const REPLAY_INTERVAL: Duration = Duration::from_millis(250);

pub type DecodeTask = AbortOnDropHandle<DecodeResult>;
type CommitQueue = mpsc::Sender<Batch<Judged>>;

pub struct SpoolStage {
    pub store: Store,
    pub admission: Arc<Admission>,
    pub decoder: Arc<Decoder>,
    pub retention: Arc<Retention>,
    /// True from a failed call to trust until the spool is empty again.
    pub is_judging_failing: watch::Sender<bool>,
    pub stop: CancellationToken,
}

impl SpoolStage {
    pub async fn run_stage(&self, mut decode_tasks: mpsc::Receiver<DecodeTask>, commit_queue: CommitQueue) {
        let started_at = now_monotonic();
        // The spooled envelopes up to this one are judged. Their rows are deleted when they are committed.
        let mut last_judged_seq = 0;
        let mut replay_timer = interval(REPLAY_INTERVAL);
        replay_timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // While the spool is not empty, new envelopes are appended to it, so that each thread keeps its order.
        // An earlier process may have left envelopes there.
        let mut is_spooling = !self.replay_spool(&mut last_judged_seq, &commit_queue, started_at).await;
        loop {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => break,
                _ = replay_timer.tick(), if is_spooling => {
                    is_spooling = !self.replay_spool(&mut last_judged_seq, &commit_queue, started_at).await;
                    // An unresponsive trust uses up the whole deadline, and new envelopes must be read too.
                    replay_timer.reset();
                }
                task = decode_tasks.recv() => {
                    let Some(task) = task else { return };
                    let unjudged = match join_decode_task(task).await {
                        Ok(batch) if is_spooling => Some(batch),
                        decoded => self.judge_and_forward(decoded, &commit_queue).await.err(),
                    };
                    if let Some(batch) = unjudged {
                        is_spooling = true;
                        self.spool_batch(batch).await;
                    }
                }
            }
        }
        // This ends the commit stage, so that its acks are written before the connection is closed. The relay
        // sends until it sees the close, and what arrives now could not be acknowledged.
        drop(commit_queue);
        while let Some(task) = decode_tasks.recv().await {
            self.spool_batch(join_decode_task(task).await.unwrap_or_else(|failed| failed.batch)).await;
        }
    }

    /// Sends the batch to `commit_queue` with its verdicts, or returns it if a call to trust has failed.
    async fn judge_and_forward(
        &self,
        decoded: DecodeResult,
        commit_queue: &CommitQueue,
    ) -> Result<(), Batch<InboundMessage>> {
        let Batch { messages, arrivals } = decoded.map_err(|FailedBatch { batch, error }| {
            self.record_failure(&error);
            batch
        })?;
        match self.admission.judge_batch(messages).await {
            Ok(messages) => {
                commit_queue.send(Batch { messages, arrivals }).await.ok();
                Ok(())
            }
            Err(Unjudged { messages, error }) => {
                self.record_failure(&error);
                Err(Batch { messages, arrivals })
            }
        }
    }

    /// Judges the spooled envelopes after `last_judged_seq`, and returns whether it has judged them all.
    async fn replay_spool(
        &self,
        last_judged_seq: &mut i64,
        commit_queue: &CommitQueue,
        started_at: Timestamp,
    ) -> bool {
        while !self.stop.is_cancelled() {
            let after_seq = *last_judged_seq;
            let page = self.store.run_with_retry(move |db| spool::list_page(db, after_seq)).await;
            let Some(&(last_seq, _)) = page.last() else {
                if self.is_judging_failing.send_replace(false) {
                    tracing::info!("trust answers again, and the held envelopes are judged");
                }
                return true;
            };
            let decoded = self.decoder.decode_batch(page.into_iter().map(to_arrival).collect()).await;
            if self.judge_and_forward(decoded, commit_queue).await.is_err() {
                self.delete_expired(started_at).await;
                break;
            }
            *last_judged_seq = last_seq;
        }
        false
    }

    /// Stores envelopes to be judged later, and responds to those that came through `Submit`.
    async fn spool_batch(&self, Batch { messages, mut arrivals }: Batch<InboundMessage>) {
        let is_stopping = self.stop.is_cancelled();
        let entries = Vec::from_iter(messages.into_iter().zip(&mut arrivals).map(|(message, arrival)| {
            let (json, arrived_at) = (std::mem::take(&mut arrival.envelope), arrival.arrived_at.into());
            let envelope = SpooledEnvelope { json, arrived_at, trace: arrival.trace };
            SpoolEntry { sender: message.sender, message_id: message.id, envelope }
        }));
        let outcomes =
            self.store.run_with_retry(move |db| spool::insert_batch(db, &entries, is_stopping)).await;
        let cause = if is_stopping { SpoolCause::Stopping } else { SpoolCause::TrustUnavailable };
        for (arrival, is_stored) in arrivals.iter_mut().zip(outcomes) {
            self.admission.record_drops((!is_stored).into());
            arrival.send_response(|| {
                Err(if is_stored {
                    IngressError::EnvelopeHeld { cause }
                } else {
                    IngressError::SpoolFull { cause }
                })
            });
        }
    }

    /// Nothing expires until the service has run for [`spool::MAX_AGE`], so that envelopes from before a
    /// long downtime are still judged.
    async fn delete_expired(&self, started_at: Timestamp) {
        if now_monotonic().duration_since(started_at) > spool::MAX_AGE {
            let now = self.retention.clock.now();
            self.admission
                .record_drops(self.store.run_with_retry(move |db| spool::delete_expired(db, now)).await);
        }
    }

    fn record_failure(&self, error: &ClientError) {
        if !self.is_judging_failing.send_replace(true) {
            tracing::warn!(
                cause = error.to_string(),
                "trust does not answer; envelopes are held, unacknowledged"
            );
        }
    }
}

async fn join_decode_task(task: DecodeTask) -> DecodeResult {
    task.await.expect("decoding an envelope does not panic")
}

fn to_arrival((seq, envelope): (i64, SpooledEnvelope)) -> Arrival {
    let mut arrival = Arrival::new(envelope.json);
    (arrival.spool_seq, arrival.arrived_at, arrival.trace) =
        (Some(seq), envelope.arrived_at.into(), envelope.trace);
    arrival
}
