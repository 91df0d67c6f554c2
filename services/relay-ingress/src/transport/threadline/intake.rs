//! The queue through which every envelope enters the pipeline, from the relay or from `Submit`.

use std::{sync::Arc, time::SystemTime};

use doorkeep_domain::MessageId;
use doorkeep_telemetry::Trace;
use doorkeep_threadline::pairing::Proof;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::{clients::MAX_BATCH_SIZE, domain::Verdict, error::IngressError};

/// The most bytes of envelopes in the pipeline. Beyond it, the relay's socket is not read.
const MAX_BYTES_IN_FLIGHT: u32 = 32 << 20;

/// The result of a submitted envelope that was judged.
pub struct SubmitOutcome {
    pub message_id: MessageId,
    pub verdict: Verdict,
    pub trace: Trace,
}

/// An envelope as it was received, and what this transport keeps about it while the core has its message.
pub struct Arrival {
    pub envelope: String,
    pub arrived_at: SystemTime,
    pub trace: Trace,
    /// Its row in the spool, if it was read from there.
    pub spool_seq: Option<i64>,
    /// Set by decoding, if it is a step of pairing.
    pub pairing_proof: Option<Box<Proof>>,
    /// The `Submit` call that waits for its verdict.
    response_sender: Option<oneshot::Sender<Result<SubmitOutcome, IngressError>>>,
    /// Its part of [`MAX_BYTES_IN_FLIGHT`].
    memory_permit: Option<OwnedSemaphorePermit>,
}

impl Arrival {
    pub fn new(envelope: String) -> Self {
        Self {
            envelope,
            arrived_at: SystemTime::now(),
            trace: Trace::generate(),
            spool_seq: None,
            pairing_proof: None,
            response_sender: None,
            memory_permit: None,
        }
    }

    /// Calls `build_response` only if the envelope came through `Submit`.
    pub fn send_response(&mut self, build_response: impl FnOnce() -> Result<SubmitOutcome, IngressError>) {
        if let Some(sender) = self.response_sender.take() {
            sender.send(build_response()).ok();
        }
    }
}

#[derive(Clone)]
pub struct Intake {
    arrivals: mpsc::Sender<Arrival>,
    memory_limit: Arc<Semaphore>,
}

impl Intake {
    pub(super) fn new() -> (Self, mpsc::Receiver<Arrival>) {
        let (arrivals, receiver) = mpsc::channel(2 * MAX_BATCH_SIZE);
        (Self { arrivals, memory_limit: Arc::new(Semaphore::new(MAX_BYTES_IN_FLIGHT as usize)) }, receiver)
    }

    /// Handles `envelope` as if the relay had sent it. If it is admitted, it is on disk on return.
    pub async fn submit_envelope(&self, envelope: String) -> Result<SubmitOutcome, IngressError> {
        let (response_sender, response) = oneshot::channel();
        self.enqueue_arrival(Arrival { response_sender: Some(response_sender), ..Arrival::new(envelope) })
            .await;
        response.await.unwrap_or(Err(IngressError::Stopping))
    }

    /// Waits for capacity. An envelope that arrives after the shutdown is dropped.
    pub(super) async fn enqueue_arrival(&self, mut arrival: Arrival) {
        let byte_count = u32::try_from(arrival.envelope.len()).unwrap_or(u32::MAX).min(MAX_BYTES_IN_FLIGHT);
        // Each await would use up the task's cooperative budget, and so keep batches small.
        tokio::task::unconstrained(async {
            arrival.memory_permit = self.memory_limit.clone().acquire_many_owned(byte_count).await.ok();
            self.arrivals.send(arrival).await.ok();
        })
        .await;
    }

    pub fn count_queued(&self) -> u64 {
        (self.arrivals.max_capacity() - self.arrivals.capacity()) as u64
    }
}
