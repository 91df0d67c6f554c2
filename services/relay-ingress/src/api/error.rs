//! The status and the stable code of each error.

use doorkeep_rpc::status::{create_status, internal_error, invalid_argument};
use tonic::{Code, Status};

use crate::{clients::ClientError, error::IngressError};

impl From<IngressError> for Status {
    fn from(error: IngressError) -> Self {
        let (code, error_code) = match error {
            IngressError::Storage(error) => return internal_error(error),
            // The other service's status has its own code.
            IngressError::Client(ClientError::Rpc(status)) => return status,
            IngressError::InvalidArgument { field, cause } => return invalid_argument(field, cause),
            IngressError::Client(_) => (Code::Internal, "invalid_response"),
            IngressError::MessageNotFound => (Code::NotFound, "message_not_found"),
            IngressError::MessageIsOutgoing { .. } => (Code::NotFound, "message_is_outgoing"),
            IngressError::OutboxMessageNotFound => (Code::NotFound, "outbox_message_not_found"),
            IngressError::NotAThreadSession => (Code::FailedPrecondition, "not_a_thread_session"),
            IngressError::PeerNotAdmitted { .. } => (Code::PermissionDenied, "peer_not_admitted"),
            IngressError::TokenRevoked => (Code::Unauthenticated, "token_revoked"),
            IngressError::CredentialNotAllowed => (Code::FailedPrecondition, "credential_not_allowed"),
            IngressError::OutboxFull { .. } => (Code::ResourceExhausted, "outbox_full"),
            IngressError::InboxFull => (Code::ResourceExhausted, "inbox_full"),
            IngressError::Stopping => (Code::Unavailable, "service_stopping"),
            IngressError::EnvelopeHeld { .. } => (Code::Unavailable, "envelope_held"),
            IngressError::SpoolFull { .. } => (Code::ResourceExhausted, "spool_full"),
            IngressError::RelayDisconnected => (Code::Unavailable, "relay_disconnected"),
            IngressError::SearchRateLimited { .. } => (Code::ResourceExhausted, "search_rate_limited"),
            IngressError::SearchTimedOut => (Code::Unavailable, "search_timed_out"),
        };
        create_status(code, error_code, error)
    }
}
