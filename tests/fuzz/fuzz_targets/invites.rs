//! Parses the input as text that contains an invite code, as a code's JSON, and as a guest's proof.

#![no_main]

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use base64_simd::URL_SAFE_NO_PAD;
use doorkeep_fuzz::RECIPIENT_SEED;
use doorkeep_threadline::{
    Identity, PublicKey,
    pairing::{CodeError, InviteCode, InviteKey, Labels, Proof, Step, Transcript},
};

static HOST: LazyLock<PublicKey> = LazyLock::new(|| Identity::from_seed(RECIPIENT_SEED).public_key());

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A fuzzer cannot guess the checksum, so it is computed here.
    let checksum = URL_SAFE_NO_PAD.encode_to_string(&digest(&SHA256, text.as_bytes()).as_ref()[..4]);
    let wrapped = format!("tlinv1:{}.{checksum}", URL_SAFE_NO_PAD.encode_to_string(text));
    for invite in [text, &wrapped].into_iter().flat_map(str::parse) {
        check_code(&invite, text);
    }
    if let Ok(proof) = serde_json::from_str(text) {
        check_proof(&proof);
    }
});

fn check_code(invite: &InviteCode, agent_name: &str) {
    let get_fields = |code: &InviteCode| {
        (code.id, code.host, code.expires_at, code.expiry.clone(), code.bound_to, code.derive_key().0)
    };
    let code = invite.encode_with_secret(Labels { owner: agent_name, agent: agent_name });
    assert!(code.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":.-_".contains(&byte)));
    assert_eq!(get_fields(&format!("Join me: \"{code}\".").parse().unwrap()), get_fields(invite));
    assert_eq!(invite.expiry.parse().ok(), Some(invite.expires_at));

    let truncated_length = code.len() - 1 - agent_name.len() % (code.len() - "tlinv1:".len());
    assert_eq!(code[..truncated_length].parse::<InviteCode>().err(), Some(CodeError::Corrupt));
}

/// Without the invite's secret or the guest's private key, no proof verifies.
fn check_proof(proof: &Proof) {
    let (Ok(invite), Ok(guest)) = (proof.iid.parse(), proof.id_b.parse::<PublicKey>()) else { return };
    assert!(guest.to_string().eq_ignore_ascii_case(&proof.id_b), "a key has one canonical encoding");
    let transcript =
        Transcript { step: Step::Accept, invite, host: *HOST, guest, expiry: "", nonce: &proof.nonce };
    assert!(!transcript.verify_tag(InviteKey([3; 32]), &proof.tag));
    assert!(!transcript.verify_signature(&proof.sig));
}
