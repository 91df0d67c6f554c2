//! What a session may do on its own thread. Trust is asked at each call.

use std::sync::Arc;

use doorkeep_domain::RunId;
use doorkeep_text::paging::{self, Item, Page};
use rusqlite::Connection;
use tracing::{Instrument, Span, field::Empty};

use super::outbox::{Author, Draft, Outbox};
use crate::{
    clients::{Authorizer, SessionCaller},
    domain::{InboxMessage, OutboxMessage, ThreadContext},
    error::IngressError,
    store::{
        MessageIdIndex, Store,
        credentials::{self, CredentialEraser},
        inbox::{self, ReadScope, THREAD_READ_LIMIT},
        outbox,
    },
};

/// The cursor of a page of unread messages that more may follow. The service stores the real position.
const MORE_UNREAD_CURSOR: &str = "more";

pub struct ReadOptions {
    pub scope: ReadScope,
    pub is_paged: bool,
    /// With [`ReadScope::All`] and `is_paged`: the cursor that the previous page returned.
    pub cursor: String,
}

/// A message whose `text` is the part that starts at byte `text_offset`.
pub struct MessagePart {
    pub message: InboxMessage,
    pub text_offset: usize,
}

/// A session's messages, by trust's current verdict on each.
struct RecheckedMessages {
    admitted: Vec<InboxMessage>,
    refused_seqs: Vec<i64>,
}

pub struct Conversations {
    pub store: Store,
    pub id_index: MessageIdIndex,
    pub eraser: CredentialEraser,
    pub authorizer: Authorizer,
    pub outbox: Arc<Outbox>,
    /// The `messaging.system` attribute of a reply's span.
    pub messaging_system: &'static str,
}

impl Conversations {
    /// Returns the messages and the cursor of the next page, and records how far they have been read.
    pub async fn read_messages(
        &self,
        caller: Option<SessionCaller>,
        options: ReadOptions,
    ) -> Result<(Vec<MessagePart>, String), IngressError> {
        let (thread, run) = self.authorize_caller(caller).await?;
        let (messages, eraser) =
            (self.load_messages(&thread, run, options.scope).await?, self.eraser.clone());
        self.store.run_once(move |db| read_page(db, &eraser, messages, &options, run)).await
    }

    /// Returns the latest received and the latest sent messages, and marks nothing as read.
    pub async fn get_history(
        &self,
        caller: Option<SessionCaller>,
    ) -> Result<(Vec<InboxMessage>, Vec<OutboxMessage>), IngressError> {
        let (thread, run) = self.authorize_caller(caller).await?;
        let received = self.load_messages(&thread, run, ReadScope::All).await?.admitted;
        Ok((received, self.store.run_once(move |db| outbox::list_latest(db, &thread.key)).await?))
    }

    pub async fn send_reply(
        &self,
        caller: Option<SessionCaller>,
        text: String,
    ) -> Result<OutboxMessage, IngressError> {
        let (ThreadContext { key, message_id, .. }, _) = self.authorize_caller(caller).await?;
        let (peer, id_index) = (key.peer, self.id_index.clone());
        let original = self.store.run_once(move |db| id_index.find_message(db, peer, &message_id)).await?;
        let span = original.as_ref().map_or_else(Span::none, |original| {
            original.trace.set_as_parent_of(tracing::info_span!(
                "reply",
                otel.kind = "producer",
                "messaging.system" = self.messaging_system,
                "messaging.operation.name" = "reply",
                "messaging.operation.type" = "send",
                "messaging.message.id" = Empty,
            ))
        });
        let draft = Draft {
            recipient: peer.to_string(),
            thread_id: key.thread_id,
            operation: String::new(),
            text,
            author: Author::Session { in_reply_to: original.map(|original| (original.seq, original.id)) },
        };
        let reply = self.outbox.send_message(draft).instrument(span.clone()).await?;
        span.record("messaging.message.id", reply.id.as_str());
        Ok(reply)
    }

    /// Fails unless `caller` is the session of a thread whose last message trust still admits.
    async fn authorize_caller(
        &self,
        caller: Option<SessionCaller>,
    ) -> Result<(ThreadContext, RunId), IngressError> {
        let Some(SessionCaller { thread: Some(thread), run }) = caller else {
            return Err(IngressError::NotAThreadSession);
        };
        match self.authorizer.recheck_thread(&thread).await? {
            verdict if verdict.is_admitted() => Ok((thread, run)),
            verdict => Err(IngressError::PeerNotAdmitted { verdict }),
        }
    }

    async fn load_messages(
        &self,
        thread: &ThreadContext,
        run: RunId,
        scope: ReadScope,
    ) -> Result<RecheckedMessages, IngressError> {
        let (key, last_id, id_index) = (thread.key.clone(), thread.message_id.clone(), self.id_index.clone());
        let load = move |db: &mut Connection| {
            inbox::list_for_session(db, &key, id_index.find_seq(db, key.peer, &last_id)?, run, scope)
        };
        let messages = self.store.run_once(load).await?;
        let contexts = Vec::from_iter(messages.iter().map(InboxMessage::to_thread_context));
        let verdicts = self.authorizer.recheck_threads(&contexts).await?;
        let mut rechecked = RecheckedMessages { admitted: Vec::new(), refused_seqs: Vec::new() };
        for (message, verdict) in messages.into_iter().zip(verdicts) {
            match verdict.is_admitted() {
                true => rechecked.admitted.push(message),
                false => rechecked.refused_seqs.push(message.seq),
            }
        }
        Ok(rechecked)
    }
}

/// Selects the parts to return, saves the read positions, and erases each credential that has been read.
fn read_page(
    db: &mut Connection,
    eraser: &CredentialEraser,
    RecheckedMessages { admitted, refused_seqs }: RecheckedMessages,
    options: &ReadOptions,
    run: RunId,
) -> Result<(Vec<MessagePart>, String), IngressError> {
    let is_unread_scope = options.scope == ReadScope::Unread;
    let is_at_limit = (admitted.len() + refused_seqs.len()) as i64 == THREAD_READ_LIMIT;
    let messages = admitted.into_iter().map(|message| credentials::reveal_text(db, message));
    let messages = messages.collect::<rusqlite::Result<Vec<_>>>()?;
    let Page { parts: ranges, mut next_cursor } = select_page(&messages, options, run)?;
    if options.is_paged && is_unread_scope && is_at_limit && next_cursor.is_empty() {
        next_cursor = MORE_UNREAD_CURSOR.into();
    }

    // Refused messages count as read, so that they do not use up the limit of later calls.
    let mut positions = Vec::from_iter(refused_seqs.into_iter().map(|seq| (seq, None)));
    let mut parts = Vec::new();
    for (index, range) in ranges {
        let message = &messages[index];
        let next_offset = (range.end < message.text.len()).then_some(range.end as u32);
        if next_offset.is_none() || is_unread_scope {
            positions.push((message.seq, next_offset));
        }
        let (text_offset, text) = (range.start, message.text[range].into());
        parts.push(MessagePart { message: InboxMessage { text, ..message.clone() }, text_offset });
    }
    inbox::save_read_positions(db, &positions, run)?;
    for (seq, _) in positions.into_iter().filter(|(_, next_offset)| next_offset.is_none()) {
        eraser.erase_credential(db, seq)?;
    }
    Ok((parts, next_cursor))
}

fn select_page(messages: &[InboxMessage], options: &ReadOptions, run: RunId) -> Result<Page, IngressError> {
    if !options.is_paged {
        let parts = messages.iter().map(|message| 0..message.text.len()).enumerate().collect();
        return Ok(Page { parts, next_cursor: String::new() });
    }
    let ids = Vec::from_iter(messages.iter().map(|message| message.seq.to_string()));
    let items =
        Vec::from_iter(ids.iter().zip(messages).map(|(id, message)| Item { id, text: &message.text }));
    let cursor = match (options.scope, messages.first()) {
        (ReadScope::All, _) => options.cursor.clone(),
        // An erased credential's placeholder may be shorter than the stored offset.
        (ReadScope::Unread, Some(first)) => paging::format_cursor(
            &ids[0],
            first.text.floor_char_boundary(first.read_progress.get_offset(run)),
        ),
        (ReadScope::Unread, None) => String::new(),
    };
    paging::select_page(&items, &cursor)
        .map_err(|cause| IngressError::new_malformed_argument("cursor", cause))
}
