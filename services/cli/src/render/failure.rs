//! The hint that follows an error.

use tonic::Code;

use crate::failure::{Failure, Origin};

/// Returns what to do next, unless the failure's message already says so. `command` is the path of
/// the subcommand, such as `session outcome`.
pub fn select_hint(failure: &Failure, command: &str) -> Option<String> {
    let grpc_code = match failure.origin {
        Origin::Local { includes_remedy: true } => return None,
        Origin::Local { includes_remedy: false } => None,
        Origin::Refusal(code) | Origin::Rpc(code) => Some(code),
    };
    let hint = match (grpc_code, &*failure.code, command) {
        (_, "service_not_running" | "session_not_found", _) | (Some(Code::Unauthenticated), ..) => {
            return None;
        }
        (_, "not_telegram_bound", _) => "`doorkeep session list` shows each session's tmux name and binding.",
        (_, "slack_respawner_unwired" | "cannot_start", _) => {
            "Fix the cause, restart `doorkeep up`, and refresh again."
        }
        (_, "session-busy", _) => "Inspect it with `doorkeep session attach`, or pass --force.",
        (Some(Code::Aborted | Code::ResourceExhausted), ..) => "Wait, then run this again.",
        (Some(Code::NotFound), _, "why") => "`doorkeep inbox` and `doorkeep watch` show message ids.",
        (Some(Code::NotFound), _, "session outcome") => {
            "Give the id that `doorkeep session refresh` printed."
        }
        (Some(Code::Unavailable | Code::Cancelled | Code::DeadlineExceeded), ..) => {
            "`doorkeep status` shows which services respond."
        }
        (Some(Code::Internal | Code::Unknown), ..) => {
            "The log of `doorkeep up` has details. Check the disk, then try again."
        }
        _ => return Some(format!("See `doorkeep {command} --help`.")),
    };
    Some(hint.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hint_depends_on_the_codes_and_not_on_the_message() {
        for (origin, code, expected) in [
            (Origin::Rpc(Code::Unavailable), "service_not_running", None),
            (Origin::Rpc(Code::Unavailable), "service_unavailable", Some("`doorkeep status`")),
            (Origin::Refusal(Code::FailedPrecondition), "session-busy", Some("--force")),
            (Origin::Rpc(Code::InvalidArgument), "invalid_argument", Some("`doorkeep send --help`")),
            (Origin::Local { includes_remedy: true }, "home_unusable", None),
            (Origin::Local { includes_remedy: false }, "read_failed", Some("`doorkeep send --help`")),
        ] {
            let failure = Failure { code: code.into(), message: "run `doorkeep up`".into(), origin };
            match (select_hint(&failure, "send"), expected) {
                (Some(hint), Some(expected)) => assert!(hint.contains(expected), "{code}: {hint}"),
                (hint, expected) => assert_eq!(hint.as_deref(), expected, "{code}"),
            }
        }
    }
}
