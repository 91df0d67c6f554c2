//! The errors of the tools.

use std::ops::RangeInclusive;

use doorkeep_text::paging::InvalidCursor;
use rmcp::{
    ErrorData,
    handler::server::tool::IntoCallToolResult,
    model::{CallToolResponse, CallToolResult, ContentBlock},
};
use serde_json::json;

use crate::failure::Failure;

pub type ToolResult = Result<String, ToolFailure>;

/// A variant's name in snake case is the `code` in the result's `structuredContent`.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ToolError {
    #[error("{parameter} is {value}; give a number from {} to {}", range.start(), range.end())]
    #[strum(serialize = "invalid_argument")]
    OutOfRange { parameter: &'static str, value: u64, range: RangeInclusive<u64> },
    #[error("{description}")]
    MessageRejected { description: String },
    #[error("this session may read no files")]
    NoWorkspace,
    #[error("cannot list {path:?}")]
    ListFailed { path: String },
    #[error("cannot read {path:?}")]
    ReadFailed { path: String },
    #[error("cannot read {path:?}: it is not a file; `list_folder` lists a directory")]
    NotAFile { path: String },
}

/// It becomes the tool's result and not a protocol error, so that the model can act on it.
pub struct ToolFailure {
    code: String,
    message: String,
}

impl ToolFailure {
    /// Says that the message was stored. A model that took a failed wait for a failed send would resend.
    pub fn with_stored_message(self, message_id: &str) -> Self {
        Self { message: format!("The message was stored as {message_id}. {}", self.message), ..self }
    }
}

impl<E: Into<anyhow::Error>> From<E> for ToolFailure {
    fn from(error: E) -> Self {
        let error = error.into();
        // Every other parameter has the name of its request field.
        let failure = Failure::from_error(&error, |field| (field == "operation").then(|| "type".into()));
        let tool_code = (error.downcast_ref::<ToolError>().map(<&str>::from))
            .or(error.is::<InvalidCursor>().then_some("invalid_argument"));
        Self { message: failure.to_string(), code: tool_code.map_or(failure.code, Into::into) }
    }
}

impl IntoCallToolResult for ToolFailure {
    fn into_call_tool_result(self) -> Result<CallToolResponse, ErrorData> {
        let mut result = CallToolResult::error(vec![ContentBlock::text(self.message.clone())]);
        result.structured_content = Some(json!({"code": self.code, "message": self.message}));
        Ok(result.into())
    }
}

#[cfg(test)]
mod tests {
    use doorkeep_rpc::status::invalid_argument;

    use super::*;

    #[test]
    fn result_has_the_message_as_text_and_the_code_as_structured_content() {
        for (failure, code, message) in [
            (
                ToolFailure::from(invalid_argument("operation", "too long")),
                "invalid_argument",
                "type: too long",
            ),
            (ToolError::NoWorkspace.into(), "no_workspace", "this session may read no files"),
        ] {
            let Ok(CallToolResponse::Complete(result)) = failure.into_call_tool_result() else { panic!() };
            assert_eq!(result.content, [ContentBlock::text(message)]);
            assert_eq!(result.structured_content, Some(json!({"code": code, "message": message})));
        }
    }
}
