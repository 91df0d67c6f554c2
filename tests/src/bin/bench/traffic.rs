//! Generated traffic from granted and unknown peers.

use std::sync::Arc;

use doorkeep_domain::PeerId;
use doorkeep_threadline::{Body, EnvelopeHeader, Identity, PeerCipher, PublicKey};
use rand::{
    distr::{Alphanumeric, SampleString},
    seq::IndexedRandom,
};
use uuid::Uuid;

use crate::relay::Frames;

pub const TEXT_BYTES: usize = 1024;

pub type Peers = [Arc<Identity>];

pub fn generate_peers(count: usize) -> Vec<Arc<Identity>> {
    (0..count).map(|_| Identity::generate().into()).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Traffic {
    Sealed,
    Plaintext,
    /// Plaintext, each message from a new fingerprint.
    UnknownPeers,
}

/// Frames to measure, with their expected verdict counts.
pub struct Load {
    pub frames: Frames,
    pub admitted: usize,
    pub refused: usize,
}

impl Traffic {
    /// Builds `count` messages to `recipient`, each from a random element of `senders`.
    pub fn build_load(self, count: usize, senders: &Peers, recipient: PublicKey) -> Load {
        self.build_load_with_size(TEXT_BYTES, count, senders, recipient)
    }

    pub fn build_load_with_size(
        self,
        text_bytes: usize,
        count: usize,
        senders: &Peers,
        recipient: PublicKey,
    ) -> Load {
        let body = Body::new_chat(Alphanumeric.sample_string(&mut rand::rng(), text_bytes));
        let mut frames = Frames::default();
        let mut add_frame = |traffic: Self| {
            frames.push(&traffic.build_envelope(senders.choose(&mut rand::rng()).unwrap(), recipient, &body));
        };
        (0..count).for_each(|_| add_frame(self));
        if self != Self::UnknownPeers {
            return Load { frames, admitted: count, refused: 0 };
        }
        // Unknown peers get no ack. Messages are evaluated in order, so a granted peer's ack marks the end.
        add_frame(Self::Plaintext);
        Load { frames, admitted: 1, refused: count }
    }

    fn build_envelope(self, sender: &Arc<Identity>, recipient: PublicKey, body: &Body) -> String {
        let header = EnvelopeHeader {
            from: if self == Self::UnknownPeers { PeerId(rand::random()) } else { sender.fingerprint() },
            to: recipient.fingerprint(),
            thread_id: "bench",
            message_id: &Uuid::new_v4().to_string(),
            sent_at: jiff::Timestamp::now(),
        };
        match self {
            Self::Sealed => PeerCipher::new(sender.clone(), recipient).seal(&header, body).unwrap(),
            Self::Plaintext | Self::UnknownPeers => header.encode_plaintext(body).unwrap(),
        }
    }
}
