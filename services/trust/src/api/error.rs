//! The conversion of a [`TrustError`] to a gRPC status with a stable error code.

use std::fmt::Display;

use doorkeep_rpc::status::{create_status, internal_error, invalid_argument};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::error::{Argument, TrustError};

impl From<TrustError> for Status {
    fn from(error: TrustError) -> Self {
        let create_precondition_status =
            |error_code| create_status(Code::FailedPrecondition, error_code, &error);
        match &error {
            TrustError::InvalidInput { argument, cause } => create_argument_status(argument, cause),
            TrustError::Conflict { argument, cause } => {
                replace_error_code(create_argument_status(argument, cause), cause.into())
            }
            TrustError::InviteNotFound { .. } => create_status(Code::NotFound, "invite_not_found", &error),
            TrustError::KeyNotPinned { .. } => create_precondition_status("key_not_pinned"),
            TrustError::PairingWordsMismatch { .. } => create_precondition_status("pairing_words_mismatch"),
            TrustError::GrantRequired { .. } => create_precondition_status("grant_required"),
            TrustError::ClockStepNotApplied { .. } => create_precondition_status("clock_step_not_applied"),
            TrustError::ChangeUnfinished { .. } => {
                replace_error_code(internal_error(&error), "change_unfinished")
            }
            TrustError::Storage(_) => internal_error(&error),
        }
    }
}

/// `BadRequest` takes only a field's name. A peer or a line is named in the message alone.
fn create_argument_status(argument: &Argument, cause: impl Display) -> Status {
    match argument {
        Argument::Field(field) => invalid_argument(field, cause),
        _ => create_status(Code::InvalidArgument, "invalid_argument", format_args!("{argument}: {cause}")),
    }
}

/// Keeps the gRPC code, the message and the other details of `status`.
fn replace_error_code(status: Status, error_code: &str) -> Status {
    let mut details = status.get_error_details();
    if let Some(info) = details.error_info().cloned() {
        details.set_error_info(error_code, info.domain, info.metadata);
    }
    Status::with_error_details(status.code(), status.message(), details)
}

#[cfg(test)]
mod tests {
    use doorkeep_rpc::status::{format_with_field_name, get_error_code};

    use super::*;
    use crate::error::ConflictError;

    #[test]
    fn conflict_has_its_own_code_and_names_its_field() {
        let status = Status::from(ConflictError::OwnInvite.for_argument("code"));
        assert_eq!(status.code(), Code::InvalidArgument);
        assert_eq!(get_error_code(&status).as_deref(), Some("own_invite"));
        let message = format_with_field_name(&status, |field| Some(field.to_uppercase()));
        assert_eq!(message, format!("CODE: {}", ConflictError::OwnInvite));
    }

    #[test]
    fn line_number_is_not_reported_as_a_field() {
        let status = Status::from(ConflictError::OwnInvite.for_argument(Argument::Line(7)));
        assert!(status.message().starts_with("line 7: ") && status.get_details_bad_request().is_none());
    }
}
