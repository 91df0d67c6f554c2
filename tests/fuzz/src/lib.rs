//! Fixtures and assertions that several fuzz targets use.

use std::sync::LazyLock;

use doorkeep_domain::PeerId;
use doorkeep_threadline::{EnvelopeHeader, Identity};

pub const SENDER_SEED: [u8; 32] = [1; 32];
pub const RECIPIENT_SEED: [u8; 32] = [2; 32];

/// Builds the header of an envelope between the two fixed identities.
pub fn build_header(thread_id: &str) -> EnvelopeHeader<'_> {
    let [from, to] = *FINGERPRINTS;
    EnvelopeHeader { from, to, thread_id, message_id: "id", sent_at: jiff::Timestamp::UNIX_EPOCH }
}

static FINGERPRINTS: LazyLock<[PeerId; 2]> =
    LazyLock::new(|| [SENDER_SEED, RECIPIENT_SEED].map(|seed| Identity::from_seed(seed).fingerprint()));

/// Panics if `text` has a control, line separator or bidirectional control character that is not in `allowed`.
#[track_caller]
pub fn assert_no_control_chars(text: &str, allowed: &[char]) {
    let is_control = |character| matches!(character, '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    assert_eq!(
        text.chars().find(|character| is_control(*character) && !allowed.contains(character)),
        None,
        "in {text:?}"
    );
}
