//! The ciphers for recently used peer keys.
//!
//! Caching a key is not caching a verdict: trust checks for each message that a key is pinned.

use std::sync::Arc;

use doorkeep_domain::PeerId;
use doorkeep_threadline::{Identity, PeerCipher, PublicKey};
use foldhash::HashMap;
use hashlink::LruCache;
use parking_lot::Mutex;

use crate::clients::{ClientError, TrustService};

const CAPACITY: usize = 16_384;

pub struct KeyCache {
    identity: Arc<Identity>,
    trust: TrustService,
    ciphers: Mutex<LruCache<PeerId, Arc<PeerCipher>>>,
}

impl KeyCache {
    pub fn new(identity: Arc<Identity>, trust: TrustService) -> Self {
        Self { identity, trust, ciphers: Mutex::new(LruCache::new(CAPACITY)) }
    }

    /// Returns the ciphers for those of `peers` whose keys trust has: pinned, or in an accepted invite.
    pub async fn load_ciphers(
        &self,
        mut peers: Vec<PeerId>,
    ) -> Result<HashMap<PeerId, Arc<PeerCipher>>, ClientError> {
        peers.sort_unstable();
        peers.dedup();
        let mut ciphers =
            HashMap::from_iter(peers.iter().filter_map(|&peer| Some((peer, self.get_cached(peer)?))));
        peers.retain(|peer| !ciphers.contains_key(peer));
        if !peers.is_empty() {
            for key in self.trust.get_keys(&peers).await? {
                let key = parse_key(&key, "public_keys")?;
                ciphers.insert(key.fingerprint(), self.get_or_create(key));
            }
        }
        Ok(ciphers)
    }

    pub fn get_cached(&self, peer: PeerId) -> Option<Arc<PeerCipher>> {
        self.ciphers.lock().get(&peer).cloned()
    }

    /// `key` must come from trust.
    pub fn get_or_create(&self, key: PublicKey) -> Arc<PeerCipher> {
        self.get_cached(key.fingerprint()).filter(|cipher| cipher.peer_key() == key).unwrap_or_else(|| {
            let cipher = Arc::new(PeerCipher::new(self.identity.clone(), key));
            self.ciphers.lock().insert(key.fingerprint(), cipher.clone());
            cipher
        })
    }

    /// Returns the cipher for a send plan's `sealing_key`, or `None` for plaintext.
    pub fn get_for_plan(&self, sealing_key: Option<&str>) -> Result<Option<Arc<PeerCipher>>, ClientError> {
        sealing_key.map(|key| Ok(self.get_or_create(parse_key(key, "seal_to")?))).transpose()
    }

    /// Needed after a change in trust, since another key may replace the one in an accepted invite.
    pub fn clear(&self) {
        self.ciphers.lock().clear();
    }
}

fn parse_key(hex: &str, field: &'static str) -> Result<PublicKey, ClientError> {
    hex.parse().map_err(|_| ClientError::new_invalid_trust_response(field))
}
