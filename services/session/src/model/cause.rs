//! Why a run or a refresh ended.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum CauseCode {
    OperatorStop,
    PeerNotAdmitted,
    LevelChanged,
    IdleTimeout,
    Evicted,
    LaunchSettingsChanged,
    Refreshing,
    ConversationProbe,
    SupervisorVersionMismatch,
    FilesMissing,
    TmuxSessionClosed,
    ProgramExited,
    NoExitRecord,
    InvalidProfile,
    LaunchFailed,
    ReadyTimeout,
    ConversationLost,
    PromptLost,
    RespawnerFailed,
    FollowUpFailed,
}

/// Text that a child process printed. It may quote a peer, so it has no `Display`: it must not reach
/// a log, or a deferral, which ingress stores.
#[derive(Clone, PartialEq, Eq)]
pub struct OutputTail(String);

impl OutputTail {
    /// Returns `None` if `text` is empty.
    pub fn new(text: String) -> Option<Self> {
        (!text.is_empty()).then_some(Self(text))
    }

    pub fn reveal_text(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for OutputTail {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "OutputTail({} bytes)", self.0.len())
    }
}

/// The stored form of a session's `detail` and of a refresh's `cause`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    /// `None` if `message` is empty, or was stored before codes existed.
    pub code: Option<CauseCode>,
    /// It contains no output of a child process.
    pub message: String,
    pub output_tail: Option<OutputTail>,
}

impl Cause {
    pub fn new(code: CauseCode, message: impl fmt::Display) -> Self {
        Self { code: Some(code), message: message.to_string(), output_tail: None }
    }

    /// Returns the text for the operator, and for the session itself.
    pub fn format_with_output(&self) -> String {
        let Some(output) = &self.output_tail else { return self.message.clone() };
        let heading = if self.code == Some(CauseCode::RespawnerFailed) { "" } else { "; its last lines:" };
        format!("{}{heading}\n{}", self.message, output.reveal_text())
    }
}

/// Why the service terminates a program that has not failed, or cancels a refresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    Operator,
    PeerNotAdmitted,
    LevelChanged,
    Idle,
    Evicted,
    Stale,
    Refresh,
    ProbePassed,
    ProbeInterrupted,
    VersionMismatch,
    FilesMissing,
}

impl From<StopReason> for Cause {
    fn from(reason: StopReason) -> Self {
        let (code, message) = match reason {
            StopReason::Operator => (CauseCode::OperatorStop, "the operator stopped it"),
            StopReason::PeerNotAdmitted => (CauseCode::PeerNotAdmitted, "its peer is no longer admitted"),
            StopReason::LevelChanged => (CauseCode::LevelChanged, "its peer's level changed"),
            StopReason::Idle => (CauseCode::IdleTimeout, "it was idle; its next message resumes it"),
            StopReason::Evicted => {
                (CauseCode::Evicted, "it was evicted to free capacity; its next message resumes it")
            }
            StopReason::Stale => {
                (CauseCode::LaunchSettingsChanged, "its launch settings changed; its next message resumes it")
            }
            StopReason::Refresh => (CauseCode::Refreshing, "it is being refreshed"),
            StopReason::ProbePassed => (CauseCode::ConversationProbe, "its conversation is being checked"),
            StopReason::ProbeInterrupted => {
                (CauseCode::ConversationProbe, "the service restarted during its start")
            }
            StopReason::VersionMismatch => {
                (CauseCode::SupervisorVersionMismatch, "its supervisor used another protocol version")
            }
            StopReason::FilesMissing => {
                (CauseCode::FilesMissing, "the session's files are missing, as after a restore")
            }
        };
        Self::new(code, message)
    }
}
