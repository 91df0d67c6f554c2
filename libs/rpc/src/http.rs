//! A gRPC status as an HTTP response.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use tonic::{Code, Status};
use tonic_types::StatusExt;

/// Its body is `{error, code}`, with the status's metadata beside them.
pub struct HttpError(pub Status);

impl From<Status> for HttpError {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let code = match self.0.code() {
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::FailedPrecondition | Code::Aborted | Code::AlreadyExists => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let mut body = serde_json::json!({"error": self.0.message()});
        if let Some(info) = self.0.get_details_error_info() {
            body["code"] = info.reason.into();
            for (name, value) in info.metadata {
                body[name] = serde_json::from_str(&value).unwrap_or_else(|_| value.into());
            }
        }
        let mut response = (code, Json(body)).into_response();
        if code == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(http::header::WWW_AUTHENTICATE, http::HeaderValue::from_static("Bearer"));
        }
        if let Some(delay) = self.0.get_details_retry_info().and_then(|info| info.retry_delay) {
            let seconds = delay.as_millis().div_ceil(1000) as u64;
            response.headers_mut().insert(http::header::RETRY_AFTER, seconds.into());
        }
        response
    }
}
