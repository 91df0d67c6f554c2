//! The path of every envelope: decode, judge, commit, acknowledge. The stages run concurrently, and each
//! takes whatever is queued, so batches grow with the load and nothing waits to fill one.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    commit::CommitStage,
    connection::RelayConnection,
    decoder::Decoder,
    deferred_acks::DeferredAcks,
    intake::Arrival,
    spool::{DecodeTask, SpoolStage},
};
use crate::clients::MAX_BATCH_SIZE;

/// How many batches may be queued before each stage. When all queues are full, the relay's socket is not read.
const MAX_DECODING_BATCHES: usize = 4;
const MAX_JUDGED_BATCHES: usize = 8;

pub struct Pipeline {
    pub decoder: Arc<Decoder>,
    pub spool_stage: SpoolStage,
    pub commit_stage: CommitStage,
    pub deferred_acks: Arc<DeferredAcks>,
    pub connection: Arc<RelayConnection>,
}

impl Pipeline {
    /// Runs until `socket_closed` is cancelled and every earlier envelope has been committed or spooled.
    pub async fn run_until_drained(
        mut self,
        arrivals: mpsc::Receiver<Arrival>,
        socket_closed: CancellationToken,
    ) {
        let (decode_queue, decode_tasks) = mpsc::channel(MAX_DECODING_BATCHES);
        let (commit_queue, judged_batches) = mpsc::channel(MAX_JUDGED_BATCHES);
        let commit = async {
            self.commit_stage.run_stage(judged_batches).await;
            self.deferred_acks.send_all().await;
            self.connection.close_requested.cancel();
        };
        tokio::join!(
            spawn_decode_tasks(&self.decoder, arrivals, decode_queue, &socket_closed),
            self.spool_stage.run_stage(decode_tasks, commit_queue),
            commit
        );
    }
}

async fn spawn_decode_tasks(
    decoder: &Arc<Decoder>,
    mut arrivals: mpsc::Receiver<Arrival>,
    decode_queue: mpsc::Sender<DecodeTask>,
    socket_closed: &CancellationToken,
) {
    while let Ok(permit) = decode_queue.reserve().await {
        let mut batch = Vec::new();
        if socket_closed.run_until_cancelled(arrivals.recv_many(&mut batch, MAX_BATCH_SIZE)).await.is_none() {
            arrivals.close();
            arrivals.recv_many(&mut batch, MAX_BATCH_SIZE).await;
        }
        if batch.is_empty() {
            break;
        }
        let decoder = decoder.clone();
        permit.send(AbortOnDropHandle::new(tokio::spawn(async move { decoder.decode_batch(batch).await })));
    }
}
