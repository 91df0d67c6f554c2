//! The conversion of errors to gRPC statuses.

use std::collections::HashMap;

use doorkeep_policy::refresh::Refusal;
use doorkeep_rpc::status::{build_refusal_details, create_status, internal_error, invalid_argument};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::{
    error::{RefreshRefusal, SessionError},
    model::{cause::Cause, start_error::ProfileError},
};

impl From<SessionError> for Status {
    fn from(error: SessionError) -> Self {
        let (code, error_code) = match error {
            SessionError::InvalidArgument { field, error } => return invalid_argument(field, error),
            SessionError::Profile(ProfileError::Unknown { .. }) => return invalid_argument("profile", error),
            SessionError::RefreshRefused(refusal) => return convert_refusal(&refusal),
            // Only the operator can start a session, and may see the program's output.
            SessionError::StartFailed(error) => {
                return create_status(
                    Code::FailedPrecondition,
                    "start_failed",
                    Cause::from(error).format_with_output(),
                );
            }
            SessionError::Tmux(_)
            | SessionError::Supervisor(_)
            | SessionError::ListDirectory { .. }
            | SessionError::Storage(_) => return internal_error(error),
            SessionError::SessionNotFound(_) => (Code::NotFound, "unknown_session"),
            SessionError::SessionRemoved => (Code::NotFound, "session_removed"),
            SessionError::TokenNotFound => (Code::NotFound, "token_not_found"),
            SessionError::RefreshNotFound => (Code::NotFound, "refresh_not_found"),
            SessionError::AlreadyRunning { .. } => (Code::AlreadyExists, "session_already_running"),
            SessionError::NameInUse { .. } => (Code::AlreadyExists, "name_in_use"),
            SessionError::TmuxNameCollision { .. } => (Code::AlreadyExists, "tmux_name_collision"),
            SessionError::BindingInUse { .. } => (Code::AlreadyExists, "binding_in_use"),
            SessionError::NotOwnSession => (Code::PermissionDenied, "not_own_session"),
            SessionError::Profile(ProfileError::Invalid { .. }) => {
                (Code::FailedPrecondition, "invalid_profile")
            }
            SessionError::NoCapacity(_) => (Code::FailedPrecondition, "session_limit"),
            SessionError::RemovalFailed(_) => (Code::FailedPrecondition, "removal_failed"),
            SessionError::Interrupted => (Code::Aborted, "start_interrupted"),
            SessionError::ShuttingDown => (Code::Unavailable, "service_unavailable"),
        };
        create_status(code, error_code, error)
    }
}

fn convert_refusal(error: &RefreshRefusal) -> Status {
    let metadata = match error.refusal {
        Refusal::Busy { turn_in_flight } => [("turnInFlight".to_owned(), turn_in_flight.to_string())].into(),
        _ => HashMap::new(),
    };
    let mut details = build_refusal_details(error.refusal.get_code(), metadata);
    let code = match error.refusal {
        Refusal::InProgress => Code::Aborted,
        Refusal::RateLimited { retry_after } => {
            details.set_retry_info(Some(retry_after));
            Code::ResourceExhausted
        }
        _ => Code::FailedPrecondition,
    };
    Status::with_error_details(code, error.to_string(), details)
}
