//! Classifying any error into a stable code and a message, for the command line and for MCP.

use std::{fmt, io};

use doorkeep_rpc::status::{format_with_field_name, get_error_code, get_refusal_code};
use tonic::{Code, Status};

use crate::{archive::ArchiveError, error::CliError, input::InputError, instar::InstarError};

pub struct Failure {
    pub code: String,
    pub message: String,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The session service refused a refresh.
    Refusal(Code),
    Rpc(Code),
    Local {
        includes_remedy: bool,
    },
}

impl Failure {
    /// `rename_field` maps the name of an invalid request field to the caller's name for it.
    pub fn from_error(error: &anyhow::Error, rename_field: impl FnOnce(&str) -> Option<String>) -> Self {
        let Some(status) = error.downcast_ref::<Status>() else {
            let includes_remedy = error.downcast_ref().is_some_and(CliError::includes_remedy);
            let (code, message) = (get_local_code(error).into(), format!("{error:#}"));
            return Self { code, message, origin: Origin::Local { includes_remedy } };
        };
        let is_refusal = get_refusal_code(status).is_some();
        Self {
            // A status that tonic creates itself, as for a broken stream, has no error code.
            code: get_error_code(status).unwrap_or_else(|| "rpc_failed".into()),
            message: format_with_field_name(status, rename_field),
            origin: if is_refusal { Origin::Refusal(status.code()) } else { Origin::Rpc(status.code()) },
        }
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self.origin, Origin::Refusal(_))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_refusal() {
            write!(f, "refused ({}): ", self.code)?;
        }
        f.write_str(&self.message)
    }
}

/// A `CliError` may be the context of a more specific error, so it is tried after the others.
fn get_local_code(error: &anyhow::Error) -> &'static str {
    (error.downcast_ref::<InputError>().map(Into::into))
        .or_else(|| error.downcast_ref::<ArchiveError>().map(Into::into))
        .or_else(|| error.downcast_ref::<InstarError>().map(Into::into))
        .or_else(|| error.downcast_ref::<CliError>().map(Into::into))
        .unwrap_or(if error.is::<io::Error>() { "io_error" } else { "command_failed" })
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;
    use doorkeep_rpc::status::{create_status, invalid_argument};

    use super::*;

    #[test]
    fn code_comes_from_the_most_specific_typed_error() {
        let create_io_error = || anyhow!(io::Error::from(io::ErrorKind::NotFound));
        let create_context = || CliError::ReadFailed("file".into());
        for (error, expected) in [
            (anyhow!(create_status(Code::NotFound, "invite_not_found", "text")), "invite_not_found"),
            (anyhow!(Status::unknown("text")), "rpc_failed"),
            (anyhow!(InputError::InputNotUtf8).context(create_context()), "input_not_utf8"),
            (create_io_error().context(create_context()), "read_failed"),
            (create_io_error(), "io_error"),
            (anyhow!("text"), "command_failed"),
        ] {
            assert_eq!(Failure::from_error(&error, |_| None).code, expected, "{error:#}");
        }
    }

    #[test]
    fn invalid_field_is_renamed_for_the_caller() {
        let error = anyhow!(invalid_argument("duration", "too long"));
        let failure = Failure::from_error(&error, |field| (field == "duration").then(|| "--for".into()));
        assert_eq!((&*failure.code, &*failure.message), ("invalid_argument", "--for: too long"));
    }
}
