//! The pipeline's first stage: decoding a batch of envelopes, and opening the sealed ones.

use std::sync::Arc;

use doorkeep_domain::PeerId;
use doorkeep_system::run_blocking;

use super::{
    codec::{decode_envelope, get_unopened_sender, open_envelope},
    intake::Arrival,
    key_cache::KeyCache,
};
use crate::{clients::ClientError, domain::InboundMessage, store::Retention};

/// A smaller batch is decoded in less time than a switch to a blocking thread takes.
const MIN_BYTES_FOR_BLOCKING_THREAD: usize = 64 << 10;

/// `messages[i]` was decoded from `arrivals[i]`.
pub struct Batch<Message> {
    pub messages: Vec<Message>,
    pub arrivals: Vec<Arrival>,
}

/// A batch that cannot be judged now, because a call to trust failed.
pub struct FailedBatch {
    pub batch: Batch<InboundMessage>,
    pub error: Box<ClientError>,
}

pub type DecodeResult = Result<Batch<InboundMessage>, FailedBatch>;

pub struct Decoder {
    pub local_id: PeerId,
    pub keys: Arc<KeyCache>,
    pub retention: Arc<Retention>,
}

impl Decoder {
    /// Several batches may be decoded concurrently.
    pub async fn decode_batch(&self, mut arrivals: Vec<Arrival>) -> DecodeResult {
        let byte_count: usize = arrivals.iter().map(|arrival| arrival.envelope.len()).sum();
        let (local_id, replay_window) = (self.local_id, self.retention.get_replay_window());
        let decode = move || {
            let messages =
                arrivals.iter_mut().map(|it| decode_envelope(it, local_id, replay_window)).collect();
            Batch { messages, arrivals }
        };
        let mut batch =
            if byte_count < MIN_BYTES_FOR_BLOCKING_THREAD { decode() } else { run_blocking(decode).await };

        let unopened_senders = Vec::from_iter(batch.messages.iter().filter_map(get_unopened_sender));
        if unopened_senders.is_empty() {
            return Ok(batch);
        }
        let ciphers = match self.keys.load_ciphers(unopened_senders).await {
            Ok(ciphers) if ciphers.is_empty() => return Ok(batch),
            Ok(ciphers) => ciphers,
            Err(error) => return Err(FailedBatch { batch, error: error.into() }),
        };
        let open = move || {
            for (message, arrival) in batch.messages.iter_mut().zip(&mut batch.arrivals) {
                if let Some(cipher) = get_unopened_sender(message).and_then(|sender| ciphers.get(&sender)) {
                    open_envelope(message, arrival, cipher);
                }
            }
            batch
        };
        Ok(run_blocking(open).await)
    }
}
