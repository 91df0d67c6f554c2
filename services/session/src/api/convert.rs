//! Conversions between the service's types and protobuf messages.

use doorkeep_policy::refresh::Platform;
use doorkeep_proto::{
    session::v1::{self as wire, start_session_request},
    to_proto_timestamp,
    trust::v1::Level,
};
use doorkeep_tmux::Name;

use crate::{
    error::SessionError,
    manager::{control::StartRequest, queries::SessionView, refresh::RestartOutcome},
    model::{
        cause::{Cause, CauseCode},
        deferral::Deferral,
        health::HealthIssue,
        record::{Binding, SessionStatus},
        refresh::{RefreshRecord, RefreshState},
    },
};

/// Converts an enum to the protobuf enum with the same name and variants.
macro_rules! impl_enum_conversion {
    ($name:ident: $($variant:ident),+) => {
        impl From<$name> for wire::$name {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => Self::$variant,)+
                }
            }
        }
    };
}

impl_enum_conversion!(SessionStatus: Starting, Running, Completed, Failed, Stopped);
impl_enum_conversion!(RefreshState: Accepted, Succeeded, Failed, Cancelled);
impl_enum_conversion!(
    CauseCode: OperatorStop, PeerNotAdmitted, LevelChanged, IdleTimeout, Evicted, LaunchSettingsChanged,
    Refreshing, ConversationProbe, SupervisorVersionMismatch, FilesMissing, TmuxSessionClosed, ProgramExited,
    NoExitRecord, InvalidProfile, LaunchFailed, ReadyTimeout, ConversationLost, PromptLost, RespawnerFailed,
    FollowUpFailed
);

pub fn decode_start_request(request: wire::StartSessionRequest) -> StartRequest {
    let to_option = |text: String| (!text.is_empty()).then_some(text);
    StartRequest {
        name: request.name,
        profile: to_option(request.profile),
        workspace: to_option(request.workspace),
        binding: request.binding.map(|binding| match binding {
            start_session_request::Binding::TelegramTopic(id) => Binding { platform: Platform::Telegram, id },
            start_session_request::Binding::SlackChannel(id) => Binding { platform: Platform::Slack, id },
        }),
    }
}

pub fn encode_session(SessionView { record, workspace, stale_notice }: SessionView) -> wire::Session {
    let platform = match record.binding.as_ref().map(|binding| binding.platform) {
        None => wire::Platform::Headless,
        Some(Platform::Relay) => wire::Platform::Relay,
        Some(Platform::Telegram) => wire::Platform::Telegram,
        Some(Platform::Slack) => wire::Platform::Slack,
    };
    let is_stale = stale_notice.is_some();
    let detail =
        stale_notice.map_or(record.detail, |notice| Cause::new(CauseCode::LaunchSettingsChanged, notice));
    wire::Session {
        name: record.name,
        tmux_session: record.tmux_name.to_string(),
        status: wire::SessionStatus::from(record.status).into(),
        platform: platform.into(),
        platform_id: record.binding.map_or_default(|binding| binding.id),
        profile: record.profile,
        level: record.thread.map_or_default(|thread| Level::to_number(thread.level)),
        resume_id: record.conversation.resume_id,
        started_at: record.started_at.map(to_proto_timestamp),
        ended_at: record.ended_at.map(to_proto_timestamp),
        detail: detail.format_with_output(),
        detail_code: encode_cause_code(detail.code),
        workspace: workspace.to_string_lossy().into(),
        is_stale,
    }
}

pub fn encode_refresh(refresh: RefreshRecord) -> wire::Refresh {
    wire::Refresh {
        refresh_id: refresh.id,
        tmux_session: refresh.tmux_name,
        state: wire::RefreshState::from(refresh.state).into(),
        cause: refresh.cause,
        cause_code: encode_cause_code(refresh.cause_code),
        fresh: refresh.is_fresh,
        reason: refresh.reason,
        accepted_at: Some(to_proto_timestamp(refresh.accepted_at)),
        finished_at: refresh.finished_at.map(to_proto_timestamp),
        trace_id: refresh.trace.id(),
    }
}

pub fn encode_restart_result((tmux_name, outcome): (Name, RestartOutcome)) -> wire::RestartResult {
    let result = wire::RestartResult { tmux_session: tmux_name.to_string(), ..Default::default() };
    let (code, error) = match outcome {
        RestartOutcome::Accepted { refresh_id } => return wire::RestartResult { refresh_id, ..result },
        RestartOutcome::Excluded => ("excluded", "it was excluded on request".into()),
        RestartOutcome::Failed(SessionError::RefreshRefused(error)) => {
            (error.refusal.get_code(), error.to_string())
        }
        RestartOutcome::Failed(error) => ("internal_error", error.to_string()),
    };
    wire::RestartResult { code: code.into(), error, ..result }
}

pub fn encode_deferral(deferral: Deferral) -> wire::Deferral {
    wire::Deferral {
        cause: deferral.to_string(),
        retry_after: deferral.get_retry_delay().try_into().ok(),
        shared: deferral.is_shared(),
        reason: wire::DeferReason::to_number(deferral.get_reason()),
    }
}

pub fn encode_health_issue(issue: HealthIssue) -> wire::HealthIssue {
    let code = match issue {
        HealthIssue::InvalidProfile(_) => wire::HealthIssueCode::InvalidProfile,
        HealthIssue::StartFailed { .. } => wire::HealthIssueCode::StartFailed,
        HealthIssue::TurnFailed { .. } => wire::HealthIssueCode::TurnFailed,
        HealthIssue::PromptUnconfirmed { .. } => wire::HealthIssueCode::PromptUnconfirmed,
        HealthIssue::StaleSession(_) => wire::HealthIssueCode::StaleSession,
    };
    wire::HealthIssue { code: code.into(), message: issue.to_string() }
}

fn encode_cause_code(code: Option<CauseCode>) -> i32 {
    code.map_or_default(wire::CauseCode::from).into()
}
