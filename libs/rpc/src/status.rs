//! Building and reading gRPC statuses. Each has a stable code in `google.rpc.ErrorInfo`, so that no
//! caller parses its message.

use std::{collections::HashMap, fmt::Display};

use doorkeep_telemetry::Trace;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// The `ErrorInfo` domain of a refused refresh, whose codes are instar's.
const REFUSAL_DOMAIN: &str = "doorkeep";
const ERROR_DOMAIN: &str = "errors.doorkeep";

/// `error_code` is in snake case, such as `invite_not_found`.
pub fn create_status(code: Code, error_code: &str, message: impl Display) -> Status {
    Status::with_error_details(code, message.to_string(), build_error_details(error_code))
}

/// Logs a failure of the service itself, and returns its status.
pub fn internal_error(error: impl Display) -> Status {
    let trace_id = Trace::current().map(Trace::id);
    tracing::error!(trace_id, "a call failed: {error:#}");
    create_status(Code::Internal, "internal", format_args!("{error:#}"))
}

/// The details carry `field` apart from `cause`, so that a client can substitute its own name for it.
pub fn invalid_argument(field: &str, cause: impl Display) -> Status {
    let mut details = build_error_details("invalid_argument");
    details.add_bad_request_violation(field, cause.to_string());
    Status::with_error_details(Code::InvalidArgument, format!("{field}: {cause}"), details)
}

pub fn build_refusal_details(code: &str, metadata: HashMap<String, String>) -> ErrorDetails {
    ErrorDetails::with_error_info(code, REFUSAL_DOMAIN, metadata)
}

/// Returns the code of an error or of a refusal.
pub fn get_error_code(status: &Status) -> Option<String> {
    status.get_details_error_info().map(|info| info.reason)
}

pub fn get_refusal_code(status: &Status) -> Option<String> {
    status.get_details_error_info().filter(|info| info.domain == REFUSAL_DOMAIN).map(|info| info.reason)
}

/// Returns the status's message, with the field of an [`invalid_argument`] status replaced by `rename`'s result.
pub fn format_with_field_name(status: &Status, rename: impl FnOnce(&str) -> Option<String>) -> String {
    let violation = status.get_details_bad_request().and_then(|mut details| details.field_violations.pop());
    let renamed = violation.and_then(|it| Some(format!("{}: {}", rename(&it.field)?, it.description)));
    renamed.unwrap_or_else(|| status.message().into())
}

fn build_error_details(error_code: &str) -> ErrorDetails {
    ErrorDetails::with_error_info(error_code, ERROR_DOMAIN, HashMap::new())
}
