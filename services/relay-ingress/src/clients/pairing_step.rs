//! A step of pairing, as trust plans or verifies it.

use doorkeep_proto::trust::v1 as proto;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum StepKind {
    Accept,
    Finish,
    Ack,
    Used,
}

/// The fields are those of `doorkeep.trust.v1.PairingStep`, and are not validated.
#[derive(Clone)]
pub struct PairingStep {
    pub kind: StepKind,
    pub invite_id: String,
    pub peer_key: String,
    pub expiry: String,
    pub nonce: String,
    pub tag: String,
    pub signature: String,
}

impl PairingStep {
    /// Returns `None` if `kind` is not set.
    pub fn from_proto(step: proto::PairingStep) -> Option<Self> {
        let kind = match step.kind() {
            proto::StepKind::Unspecified => return None,
            proto::StepKind::Accept => StepKind::Accept,
            proto::StepKind::Finish => StepKind::Finish,
            proto::StepKind::Ack => StepKind::Ack,
            proto::StepKind::Used => StepKind::Used,
        };
        let proto::PairingStep { invite_id, peer_key, expiry, nonce, tag, signature, .. } = step;
        Some(Self { kind, invite_id, peer_key, expiry, nonce, tag, signature })
    }

    pub(super) fn into_proto(self) -> proto::PairingStep {
        let Self { kind, invite_id, peer_key, expiry, nonce, tag, signature } = self;
        let kind = match kind {
            StepKind::Accept => proto::StepKind::Accept,
            StepKind::Finish => proto::StepKind::Finish,
            StepKind::Ack => proto::StepKind::Ack,
            StepKind::Used => proto::StepKind::Used,
        };
        proto::PairingStep { kind: kind.into(), invite_id, peer_key, expiry, nonce, tag, signature }
    }
}
