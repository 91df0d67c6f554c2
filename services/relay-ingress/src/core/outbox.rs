//! Outgoing messages: storing them, rechecking them before each attempt, and waiting for their replies.

use std::{sync::Arc, time::Duration};

use doorkeep_domain::{MessageId, PeerId, ThreadId, ThreadKey};
use doorkeep_policy::Operation;
use rusqlite::Connection;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::{
    dispatch::DispatchControl,
    transport::{OutgoingMessage, Transport},
};
use crate::{
    clients::{Authorizer, ClientError, TrustService},
    domain::{EncodedMessage, InboxMessage, Origin, OutboxMessage, OutboxState},
    error::{ArgumentError, IngressError},
    store::{Store, inbox, outbox},
};

const MAX_REPLY_WAIT: Duration = Duration::from_mins(10);

pub struct Draft {
    /// A fingerprint or a label.
    pub recipient: String,
    pub thread_id: ThreadId,
    /// Empty for chat.
    pub operation: String,
    pub text: String,
    pub author: Author,
}

pub enum Author {
    Operator,
    OperatorAgent,
    /// With the inbox `seq` and the id of the message that it replies to.
    Session {
        in_reply_to: Option<(i64, MessageId)>,
    },
}

/// The result of the check before an attempt to send.
pub enum SendDecision {
    Send {
        recipient: PeerId,
    },
    RetryLater,
    /// The message is no longer pending.
    Skip,
}

pub struct Outbox {
    pub store: Store,
    pub trust: TrustService,
    pub authorizer: Authorizer,
    pub dispatch: Arc<DispatchControl>,
    pub transport: Arc<dyn Transport>,
    /// Notified when a message may have become due. The transport's sender waits on it.
    pub queue_changed: Notify,
    /// Changes when an incoming message is delivered, or the state of an outgoing one changes.
    pub thread_updated: watch::Sender<()>,
}

impl Outbox {
    /// Returns once the message is on disk.
    pub async fn send_message(&self, draft: Draft) -> Result<OutboxMessage, IngressError> {
        let Draft { recipient, thread_id, operation, text, author } = draft;
        let is_reply = matches!(author, Author::Session { .. });
        let plan = self.trust.plan_send(recipient, &operation, is_reply).await?;
        let plan = plan.map_err(|_| IngressError::CredentialNotAllowed)?;
        let operation = Operation::from_name_or_message(&operation);
        if operation == Operation::INVALID {
            return Err(IngressError::new_invalid_argument("operation", ArgumentError::InvalidOperationName));
        }

        let is_from_operator_agent = matches!(author, Author::OperatorAgent);
        let (reply_to, in_reply_to) = match author {
            Author::Session { in_reply_to } => in_reply_to.unzip(),
            Author::Operator | Author::OperatorAgent => (None, None),
        };
        let origin =
            Origin { reply_to, is_credential: operation == Operation::CREDENTIAL, is_from_operator_agent };
        let listed_text = if origin.is_credential { String::new() } else { text.clone() };
        let (thread, sealing_key) =
            (ThreadKey { peer: plan.recipient, thread_id }, plan.sealing_key.as_deref());
        let message = OutgoingMessage { thread: &thread, operation, text, in_reply_to, sealing_key };
        let encoded = self.transport.encode_message(message)?;
        self.enqueue_message(thread, encoded, listed_text, origin).await
    }

    /// Stores a message that is already encoded. `listed_text` is what lists show of it.
    pub async fn enqueue_message(
        &self,
        thread: ThreadKey,
        EncodedMessage { id, route, created_at, envelope }: EncodedMessage,
        listed_text: String,
        origin: Origin,
    ) -> Result<OutboxMessage, IngressError> {
        let message = OutboxMessage {
            thread,
            id,
            state: OutboxState::Pending,
            text: listed_text,
            route,
            created_at,
            detail: String::new(),
            failure_reason: None,
        };
        let insert = move |db: &mut Connection| match outbox::insert_message(db, &message, &envelope, origin)?
        {
            true => Ok(message),
            false => Err(IngressError::OutboxFull { limit: outbox::MAX_PENDING_PER_PEER }),
        };
        let result = self.store.run_once(insert).await;
        self.queue_changed.notify_one();
        result
    }

    /// A transport calls this before each attempt, since a reply or a credential may have waited through a
    /// revoke. A message that trust now refuses is marked as failed.
    pub async fn authorize_send(&self, seq: i64) -> SendDecision {
        let Some((recipient, origin)) =
            self.store.run_with_retry(move |db| outbox::get_origin(db, seq)).await
        else {
            return SendDecision::Skip;
        };
        // The restored profiles may still have a peer that was revoked after the backup.
        if self.dispatch.is_restored() && (origin.is_credential || origin.reply_to.is_some()) {
            return SendDecision::RetryLater;
        }
        match self.find_refusal_code(recipient, origin).await {
            Ok(None) => SendDecision::Send { recipient },
            Ok(Some(code)) => {
                self.store.run_with_retry(move |db| outbox::withhold_message(db, seq, code)).await;
                SendDecision::Skip
            }
            Err(_) => SendDecision::RetryLater,
        }
    }

    /// A transport calls this after it has recorded the result of an attempt.
    pub fn notify_send_result(&self) {
        self.thread_updated.send_replace(());
        self.queue_changed.notify_one();
    }

    /// Returns message `id` and the messages delivered on its thread since. It waits for the first of those,
    /// until `wait` has passed, the message has failed or been refused, or `stop` is cancelled.
    pub async fn wait_for_replies(
        &self,
        id: MessageId,
        wait: Duration,
        stop: &CancellationToken,
    ) -> Result<(OutboxMessage, Vec<InboxMessage>), IngressError> {
        if wait > MAX_REPLY_WAIT {
            let cause = ArgumentError::WaitTooLong { wait, max_wait: MAX_REPLY_WAIT };
            return Err(IngressError::new_invalid_argument("wait", cause));
        }
        let (deadline, mut updates) = (Instant::now() + wait, self.thread_updated.subscribe());
        loop {
            let id = id.clone();
            let (message, replies) = self.store.run_once(move |db| load_replies(db, &id)).await?;
            let is_final =
                !replies.is_empty() || matches!(message.state, OutboxState::Failed | OutboxState::Refused);
            let next_update = stop.run_until_cancelled(timeout_at(deadline, updates.changed()));
            if is_final || !matches!(next_update.await, Some(Ok(_))) {
                return Ok((message, replies));
            }
        }
    }

    pub async fn count_pending(&self) -> Result<u64, IngressError> {
        Ok(self.store.run_once(|db| outbox::count_pending(db)).await?)
    }

    /// Returns the `seq` after which the last `limit` messages come. A `limit` of 0 means all.
    pub async fn find_start_of_last(&self, limit: u64) -> Result<i64, IngressError> {
        Ok(self.store.run_once(move |db| outbox::find_start_of_last(db, limit)).await?)
    }

    /// Returns each message with its `seq`.
    pub async fn list_page(&self, after_seq: i64) -> rusqlite::Result<Vec<(i64, OutboxMessage)>> {
        self.store.run_once(move |db| outbox::list_page(db, after_seq)).await
    }

    /// Returns the code of the reason why trust now refuses a message, or `None` if it may be sent.
    async fn find_refusal_code(
        &self,
        recipient: PeerId,
        origin: Origin,
    ) -> Result<Option<&'static str>, ClientError> {
        if origin.is_credential {
            let plan =
                self.trust.plan_send(recipient.to_string(), Operation::CREDENTIAL.name(), false).await?;
            return Ok(plan.err().map(Into::into));
        }
        let Some(seq) = origin.reply_to else { return Ok(None) };
        let Some(original) = self.store.run_with_retry(move |db| inbox::get_message(db, seq)).await else {
            return Ok(None);
        };
        let verdict = self.authorizer.recheck_thread(&original.to_thread_context()).await?;
        Ok((!verdict.is_admitted()).then(|| verdict.get_reason_code()))
    }
}

fn load_replies(db: &Connection, id: &MessageId) -> Result<(OutboxMessage, Vec<InboxMessage>), IngressError> {
    let message = outbox::find_message(db, id)?.ok_or(IngressError::OutboxMessageNotFound)?;
    let replies = inbox::list_delivered_since(db, &message.thread, message.created_at)?;
    Ok((message, replies))
}
