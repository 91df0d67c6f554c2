//! Why a call to another service failed.

use doorkeep_config::ServiceId;
use tonic::{Code, Status};

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("{}", .0.message())]
    Rpc(#[from] Status),
    #[error("the {} service's response has an invalid `{field}`", service.key)]
    InvalidResponse { service: ServiceId, field: &'static str },
    #[error("trust returned {verdict_count} verdicts for {request_count} messages")]
    VerdictCountMismatch { request_count: usize, verdict_count: usize },
    #[error("trust closed the stream of changes")]
    StreamClosed,
}

impl ClientError {
    pub fn new_invalid_trust_response(field: &'static str) -> Self {
        Self::InvalidResponse { service: ServiceId::TRUST, field }
    }

    pub fn is_unavailable(&self) -> bool {
        matches!(self, Self::Rpc(status) if status.code() == Code::Unavailable)
    }
}
