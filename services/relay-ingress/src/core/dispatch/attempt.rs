//! One attempt to deliver one message: the second check, the call to its session, and the result.

use std::{sync::Arc, time::SystemTime};

use doorkeep_domain::DeferReason;
use doorkeep_system::clock::now;
use doorkeep_telemetry::{CompletedSpan, KeyValue, SpanKind, Telemetry, Trace};
use rusqlite::Connection;
use tokio::sync::watch;
use tracing::{Instrument, field::Empty};

use crate::{
    clients::{Authorizer, ClientError, DeliveryResult, SessionService},
    core::transport::Transport,
    domain::{Deferral, DeliveryStatus, DeliveryTarget, InboxMessage, InboxState, WithholdReason},
    retry::RETRY_INTERVAL,
    store::{
        Store,
        credentials::{self, CredentialEraser},
        inbox::{self, FinalState},
        outbox,
    },
};

/// A message that waits for hours would otherwise fill its trace with attempts. Of the attempts after this
/// many deferrals, only the last is recorded.
const MAX_TRACED_DEFERRALS: u32 = 3;
/// A peer's first page can tell the agent to read no further, and each retry costs a turn.
const MAX_PARTIAL_READS: u32 = 3;
const PARTIAL_READ_DETAIL: &str = "the agent stopped before the last page";
/// The `detail` of a message that was delivered to [`DeliveryTarget::OperatorAgent`].
const OPERATOR_AGENT_DETAIL: &str = "your agent";

pub struct DeliveryAttempts {
    pub store: Store,
    pub eraser: CredentialEraser,
    pub authorizer: Authorizer,
    pub sessions: SessionService,
    pub transport: Arc<dyn Transport>,
    pub telemetry: Arc<Telemetry>,
    pub thread_updated: watch::Sender<()>,
}

enum AttemptOutcome {
    Finished {
        state: FinalState,
        /// False if the session may still fetch the text.
        may_erase_credential: bool,
    },
    Deferred(Deferral),
}

impl AttemptOutcome {
    fn new_withheld(reason: WithholdReason, detail: &'static str) -> Self {
        Self::Finished { state: FinalState::Withheld { reason, detail }, may_erase_credential: true }
    }
}

impl DeliveryAttempts {
    /// Returns `None` if the message is no longer waiting.
    pub(super) async fn run_attempt(&self, seq: i64, deferral_count: u32) -> Option<Deferral> {
        let (message, target) = self.store.run_with_retry(move |db| load_message(db, seq)).await?;
        let (started_at, is_traced) = (SystemTime::now(), deferral_count < MAX_TRACED_DEFERRALS);
        let span = if is_traced {
            message.trace.set_as_parent_of(tracing::info_span!(
                "deliver",
                doorkeep.state = Empty,
                doorkeep.holds = i64::from(deferral_count)
            ))
        } else {
            message.trace.create_non_recording_span()
        };

        let outcome = self.deliver_message(&message, target).instrument(span.clone()).await;
        let (final_state, may_erase_credential) = match outcome.unwrap_or_else(defer_after_error) {
            AttemptOutcome::Finished { state, may_erase_credential } => (state, may_erase_credential),
            AttemptOutcome::Deferred(deferral) => {
                span.record("doorkeep.state", <&str>::from(InboxState::Waiting));
                self.record_deferral(&message, &deferral).await;
                return Some(deferral);
            }
        };
        let state = final_state.get_state();
        span.record("doorkeep.state", <&str>::from(state));
        if may_erase_credential {
            let eraser = self.eraser.clone();
            self.store.run_with_retry(move |db| eraser.erase_credential(db, seq)).await;
        }
        if !is_traced {
            self.record_last_span(message.trace, started_at, state, deferral_count);
        }
        self.store.run_with_retry(move |db| inbox::set_final_state(db, seq, &final_state, now())).await;
        if state == InboxState::Delivered {
            self.thread_updated.send_replace(());
            self.transport.report_status(&message, DeliveryStatus::Read).await;
        }
        None
    }

    async fn deliver_message(
        &self,
        message: &InboxMessage,
        target: DeliveryTarget,
    ) -> Result<AttemptOutcome, ClientError> {
        let permit = match self.authorizer.authorize_delivery(message).await? {
            Ok(permit) => permit,
            Err(verdict) => {
                let (reason, trace_id) = (verdict.get_reason_code(), message.trace.id());
                tracing::info!(reason, trace_id, "withheld a message, as trust changed while it waited");
                return Ok(AttemptOutcome::new_withheld(WithholdReason::TrustChanged, reason));
            }
        };
        let (recipient, may_erase_credential) = match target {
            DeliveryTarget::OperatorAgent => (OPERATOR_AGENT_DETAIL.into(), true),
            DeliveryTarget::Session => match self.sessions.deliver_to_session(permit).await? {
                DeliveryResult::Delivered { tmux_session, is_by_notice } => (tmux_session, !is_by_notice),
                DeliveryResult::Deferred(deferral) if self.should_stop_retrying(message, &deferral).await => {
                    return Ok(AttemptOutcome::new_withheld(
                        WithholdReason::PartiallyRead,
                        PARTIAL_READ_DETAIL,
                    ));
                }
                DeliveryResult::Deferred(deferral) => return Ok(AttemptOutcome::Deferred(deferral)),
            },
        };
        Ok(AttemptOutcome::Finished { state: FinalState::Delivered { recipient }, may_erase_credential })
    }

    /// Whether the session has failed after its agent read `message` in part, and that agent has either
    /// replied or stopped early [`MAX_PARTIAL_READS`] times.
    async fn should_stop_retrying(&self, message: &InboxMessage, deferral: &Deferral) -> bool {
        let seq = message.seq;
        deferral.reason == Some(DeferReason::RestartBackoff)
            && match message.read_progress.get_partial_read_count() {
                0 => false,
                MAX_PARTIAL_READS.. => true,
                _ => !self.store.run_with_retry(move |db| outbox::list_replies(db, seq)).await.is_empty(),
            }
    }

    async fn record_deferral(&self, message: &InboxMessage, deferral: &Deferral) {
        let is_new_cause = deferral.cause != message.detail;
        if is_new_cause || deferral.reason != message.defer_reason {
            let (seq, deferral) = (message.seq, deferral.clone());
            self.store.run_with_retry(move |db| inbox::record_deferral(db, seq, &deferral)).await;
        }
        if is_new_cause && deferral.is_shared {
            self.transport.report_status(message, DeliveryStatus::Waiting).await;
        }
    }

    fn record_last_span(&self, trace: Trace, start: SystemTime, state: InboxState, deferral_count: u32) {
        let attributes = vec![
            KeyValue::new("doorkeep.state", <&str>::from(state)),
            KeyValue::new("doorkeep.holds", i64::from(deferral_count)),
        ];
        let end = SystemTime::now();
        let span = CompletedSpan { name: "deliver", kind: SpanKind::Internal, start, end, attributes };
        self.telemetry.record_child(trace, span);
    }
}

fn load_message(db: &Connection, seq: i64) -> rusqlite::Result<Option<(InboxMessage, DeliveryTarget)>> {
    let Some(message) = inbox::get_message(db, seq)? else { return Ok(None) };
    // Only a session is ever given a credential.
    let is_for_agent =
        !message.is_credential() && outbox::is_operator_agent_thread(db, &message.thread)? == Some(true);
    let target = if is_for_agent { DeliveryTarget::OperatorAgent } else { DeliveryTarget::Session };
    Ok(Some((credentials::reveal_text(db, message)?, target)))
}

fn defer_after_error(error: ClientError) -> AttemptOutcome {
    AttemptOutcome::Deferred(Deferral {
        reason: Some(DeferReason::ServiceUnavailable),
        cause: error.to_string(),
        retry_after: Some(RETRY_INTERVAL),
        is_shared: true,
    })
}
