//! Which conversation a run uses, and distinguishing a lost conversation from a program that is
//! temporarily broken.
//!
//! Both make `resume` exit. A conversation is replaced only if `resume` fails, a probe on a new
//! conversation starts, and `resume` fails again. The replacement is rolled back if it ends
//! without a turn.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum RecoveryStep {
    Inactive,
    Resuming,
    ResumeFailed,
    /// The run is on a temporary conversation, and is stopped once it is ready.
    Probing,
    ProbePassed,
    Retrying,
    ConversationLost,
}

impl RecoveryStep {
    /// Whether the next launch continues the check, and so has no backoff.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::ResumeFailed | Self::ProbePassed | Self::ConversationLost)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversation {
    pub resume_id: String,
    /// The agent has saved the conversation, so the next run uses the profile's `resume` command.
    pub is_saved: bool,
    pub recovery_step: RecoveryStep,
    /// The conversation to restore if the current run ends without a turn.
    pub previous_resume_id: Option<String>,
}

impl Conversation {
    pub fn replace_with(&mut self, new_resume_id: &str) {
        (self.resume_id, self.is_saved) = (new_resume_id.into(), false);
    }

    /// Selects the conversation of the next run. A refresh never replaces the conversation.
    pub fn advance_recovery(&mut self, is_refresh: bool, new_resume_id: &str) {
        self.recovery_step = match self.recovery_step {
            _ if !self.is_saved => RecoveryStep::Inactive,
            _ if is_refresh => RecoveryStep::Resuming,
            RecoveryStep::ResumeFailed => {
                self.replace_provisionally(new_resume_id);
                RecoveryStep::Probing
            }
            RecoveryStep::ProbePassed => RecoveryStep::Retrying,
            RecoveryStep::ConversationLost => {
                self.replace_provisionally(new_resume_id);
                RecoveryStep::Inactive
            }
            _ => RecoveryStep::Resuming,
        };
    }

    /// Records that the program exited at startup. It changes nothing unless the run was a resume.
    pub fn record_early_exit(&mut self) {
        self.recovery_step = match self.recovery_step {
            RecoveryStep::Resuming => RecoveryStep::ResumeFailed,
            RecoveryStep::Retrying => RecoveryStep::ConversationLost,
            step => step,
        };
    }

    pub fn commit_replacement(&mut self) {
        self.previous_resume_id = None;
    }

    pub fn roll_back_replacement(&mut self) {
        if let Some(resume_id) = self.previous_resume_id.take() {
            (self.resume_id, self.is_saved) = (resume_id, true);
        }
    }

    fn replace_provisionally(&mut self, new_resume_id: &str) {
        self.previous_resume_id = Some(self.resume_id.clone());
        self.replace_with(new_resume_id);
    }
}
