//! The console's errors, and their HTTP responses.

use axum::{
    Json,
    extract::rejection::JsonRejection,
    response::{IntoResponse, Response},
};
use doorkeep_rpc::{
    http::HttpError,
    status::{create_status, get_error_code, get_refusal_code},
};
use serde_json::json;
use tonic::{Code, Status};

#[derive(Debug, thiserror::Error)]
pub enum ConsoleError {
    #[error(
        "the Host header must be localhost or a loopback address; from another machine, use an SSH tunnel"
    )]
    NonLoopbackHost,
    #[error("the Origin header does not match the console's; cross-origin requests are refused")]
    CrossOrigin,
    #[error("this link has been used, or is from an earlier console")]
    InvalidLoginCode,
    #[error("this browser is not signed in")]
    NotSignedIn,
    #[error(
        "the services rejected this console's token, which may have been rotated; run `doorkeep console` again"
    )]
    OperatorTokenRejected,
    #[error("{}", .0.body_text())]
    InvalidBody(#[from] JsonRejection),
    #[error("{}", .0.message())]
    Service(Status),
}

impl From<Status> for ConsoleError {
    fn from(status: Status) -> Self {
        match status.code() {
            // Forwarded as a 401, this would tell the page that the browser's own login has ended.
            Code::Unauthenticated => Self::OperatorTokenRejected,
            _ => Self::Service(status),
        }
    }
}

impl ConsoleError {
    fn into_status(self) -> Status {
        let (code, error_code) = match self {
            Self::NonLoopbackHost => (Code::PermissionDenied, "non_loopback_host"),
            Self::CrossOrigin => (Code::PermissionDenied, "cross_origin"),
            Self::InvalidLoginCode => (Code::Unauthenticated, "invalid_login_code"),
            Self::NotSignedIn => (Code::Unauthenticated, "not_signed_in"),
            Self::OperatorTokenRejected => (Code::PermissionDenied, "operator_token_rejected"),
            Self::InvalidBody(_) => (Code::InvalidArgument, "invalid_argument"),
            Self::Service(status) => return status,
        };
        create_status(code, error_code, self)
    }
}

/// The body is `{error, code}`. `code` is null if a service's status has no error code.
impl IntoResponse for ConsoleError {
    fn into_response(self) -> Response {
        let status = self.into_status();
        // `HttpError` includes the code only for a refused refresh, along with its metadata.
        if get_refusal_code(&status).is_some() {
            return HttpError(status).into_response();
        }
        let body = Json(json!({"error": status.message(), "code": get_error_code(&status)}));
        let (head, _) = HttpError(status).into_response().into_parts();
        (head, body).into_response()
    }
}

#[cfg(test)]
mod tests {
    use doorkeep_rpc::status::invalid_argument;
    use serde_json::Value;

    use super::*;

    #[tokio::test]
    async fn response_has_the_error_code_beside_the_message() {
        let cases = [
            ("not_signed_in", ConsoleError::NotSignedIn, 401),
            ("operator_token_rejected", Status::unauthenticated("unknown token").into(), 403),
            ("invalid_argument", invalid_argument("mode", "required").into(), 400),
            ("invite_not_found", create_status(Code::NotFound, "invite_not_found", "no invite").into(), 404),
        ];
        for (code, error, http_status) in cases {
            let expected = json!({"error": error.to_string(), "code": code});
            let response = error.into_response();
            assert_eq!(response.status(), http_status, "{code}");
            let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
            assert_eq!(serde_json::from_slice::<Value>(&body).unwrap(), expected);
        }
    }
}
