//! The pipeline's last stage: one transaction for every batch that is queued, and only then the acks.

use std::sync::Arc;

use doorkeep_policy::Rule;
use doorkeep_telemetry::Telemetry;
use tokio::sync::mpsc;

use super::{
    decoder::Batch,
    intake::{Arrival, SubmitOutcome},
    pairing::PairingQueues,
    receipts::ReceiptSender,
    spans::MessageSpans,
};
use crate::{
    clients::Judged,
    core::{Admission, CommittedBatch},
    error::IngressError,
    store::{InsertOutcome, spool},
};

pub struct CommitStage {
    pub admission: Arc<Admission>,
    pub receipts: ReceiptSender,
    pub pairing_queues: PairingQueues,
    pub telemetry: Arc<Telemetry>,
}

impl CommitStage {
    pub async fn run_stage(&mut self, mut commit_queue: mpsc::Receiver<Batch<Judged>>) {
        let (mut batches, max_batch_count) = (Vec::new(), commit_queue.max_capacity());
        while commit_queue.recv_many(&mut batches, max_batch_count).await > 0 {
            let Batch { messages, mut arrivals } = merge_batches(&mut batches);
            let spool_seqs = Vec::from_iter(arrivals.iter().filter_map(|arrival| arrival.spool_seq));
            let delete_spooled = (!spool_seqs.is_empty()).then_some(move |db: &rusqlite::Connection| {
                spool_seqs.iter().try_for_each(|&seq| spool::delete_envelope(db, seq))
            });
            let committed = self.admission.commit_batch(messages, delete_spooled).await;
            self.acknowledge_batch(&committed, &mut arrivals).await;
            self.admission.publish_batch(&committed);
        }
    }

    async fn acknowledge_batch(&mut self, batch: &CommittedBatch, arrivals: &mut [Arrival]) {
        for ((message, verdict, outcome), arrival) in batch.iter().zip(arrivals) {
            if verdict.get_rule() == Some(Rule::Pairing)
                && let Some(proof) = arrival.pairing_proof.take()
                && !self.pairing_queues.try_enqueue_step(message, *proof)
            {
                self.admission.record_drops(1);
            }
            let is_acked = self.receipts.send_receipt(message, verdict, outcome).await;
            if message.trace.sampled {
                MessageSpans { message, arrival, verdict, outcome, is_acked }
                    .record_all(&self.telemetry, batch);
            }
            arrival.send_response(|| match outcome {
                Some(InsertOutcome::QueueFull) => Err(IngressError::InboxFull),
                _ => Ok(SubmitOutcome {
                    message_id: message.id.clone(),
                    verdict: *verdict,
                    trace: message.trace,
                }),
            });
        }
    }
}

/// Empties `batches` into one batch, in order.
fn merge_batches(batches: &mut Vec<Batch<Judged>>) -> Batch<Judged> {
    let message_count = batches.iter().map(|batch| batch.messages.len()).sum();
    let mut merged =
        Batch { messages: Vec::with_capacity(message_count), arrivals: Vec::with_capacity(message_count) };
    for batch in batches.drain(..) {
        merged.messages.extend(batch.messages);
        merged.arrivals.extend(batch.arrivals);
    }
    merged
}
