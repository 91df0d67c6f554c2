//! The messages that are accepted and not yet written to their recipient's socket.
//!
//! A message is either buffered (in memory only) or queued (in the offline queue on disk). Both kinds
//! share one mailbox per recipient, ordered by serial, so they are delivered in order of acceptance.
//! A message is removed from the mailbox only after it has been written.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use doorkeep_config::RelayLimits;
use doorkeep_domain::{MessageId, PeerId, Timestamp};
use tokio::sync::Notify;
use tokio_tungstenite::tungstenite::Utf8Bytes;

/// A message's sequence number, in order of acceptance.
pub type Serial = i64;

/// Messages to write, oldest first. A frame is `None` if it is not in memory.
pub type FrameBatch = Vec<(Serial, Option<Utf8Bytes>)>;

#[derive(Clone)]
pub struct QueuedMessage {
    pub serial: Serial,
    pub sender: PeerId,
    pub recipient: PeerId,
    pub id: MessageId,
    pub accepted_at: Timestamp,
    pub frame_bytes: usize,
    /// `None` after the message is committed.
    pub frame: Option<Utf8Bytes>,
}

/// The uncommitted changes to the offline queue.
#[derive(Default)]
pub struct QueueChanges {
    pub added: Vec<QueuedMessage>,
    added_bytes: usize,
    pub removed: Vec<Serial>,
}

#[derive(Default)]
struct Mailbox {
    messages: BTreeMap<Serial, QueuedMessage>,
    buffered_bytes: usize,
    queued_count: usize,
    queued_bytes: usize,
    queued_count_by_sender: HashMap<PeerId, usize>,
}

pub struct MessageQueue {
    limits: RelayLimits,
    mailboxes: HashMap<PeerId, Mailbox>,
    /// The recipient of each queued message. Buffered messages have no entry.
    queued_recipients: BTreeMap<Serial, PeerId>,
    queued_bytes: usize,
    changes: QueueChanges,
    changed: Arc<Notify>,
}

impl MessageQueue {
    /// `changed` is notified when there is a change to commit.
    pub fn new(limits: &RelayLimits, changed: Arc<Notify>) -> Self {
        Self {
            limits: limits.clone(),
            mailboxes: HashMap::new(),
            queued_recipients: BTreeMap::new(),
            queued_bytes: 0,
            changes: QueueChanges::default(),
            changed,
        }
    }

    pub fn has_buffer_capacity(&self, recipient: PeerId) -> bool {
        self.mailboxes.get(&recipient).map_or(0, |mailbox| mailbox.buffered_bytes)
            < self.limits.reader_buffer_bytes
    }

    pub fn buffer_message(&mut self, message: QueuedMessage) {
        let mailbox = self.mailboxes.entry(message.recipient).or_default();
        mailbox.buffered_bytes += message.frame_bytes;
        mailbox.messages.insert(message.serial, message);
    }

    pub fn has_queue_capacity(&self, message: &QueuedMessage) -> bool {
        let (limits, empty_mailbox) = (&self.limits, Mailbox::default());
        let mailbox = self.mailboxes.get(&message.recipient).unwrap_or(&empty_mailbox);
        mailbox.queued_count_by_sender.get(&message.sender).copied().unwrap_or(0)
            < limits.queue_messages_per_pair
            && mailbox.queued_count < limits.queue_messages_per_recipient
            && mailbox.queued_bytes + message.frame_bytes <= limits.queue_bytes_per_recipient
            && self.count_queued() < limits.queue_messages
            && self.queued_bytes + message.frame_bytes <= limits.queue_bytes
    }

    /// Adds `message` to the offline queue. If its `frame` is `None`, it is already on disk.
    pub fn enqueue_message(&mut self, message: QueuedMessage) {
        if message.frame.is_some() {
            self.changes.added_bytes += message.frame_bytes;
            self.changes.added.push(message.clone());
            self.changed.notify_one();
        }
        self.queued_recipients.insert(message.serial, message.recipient);
        self.queued_bytes += message.frame_bytes;
        let mailbox = self.mailboxes.entry(message.recipient).or_default();
        mailbox.queued_count += 1;
        mailbox.queued_bytes += message.frame_bytes;
        *mailbox.queued_count_by_sender.entry(message.sender).or_default() += 1;
        mailbox.messages.insert(message.serial, message);
    }

    pub fn remove_message(&mut self, recipient: PeerId, serial: Serial) -> Option<QueuedMessage> {
        let mailbox = self.mailboxes.get_mut(&recipient)?;
        let message = mailbox.messages.remove(&serial)?;
        if self.queued_recipients.remove(&serial).is_some() {
            self.queued_bytes -= message.frame_bytes;
            mailbox.queued_count -= 1;
            mailbox.queued_bytes -= message.frame_bytes;
            match mailbox.queued_count_by_sender.get_mut(&message.sender) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(mailbox.queued_count_by_sender.remove(&message.sender)),
            }
            self.changes.removed.push(serial);
            self.changed.notify_one();
        } else {
            mailbox.buffered_bytes -= message.frame_bytes;
        }
        if mailbox.messages.is_empty() {
            self.mailboxes.remove(&recipient);
        }
        Some(message)
    }

    pub fn take_buffered(&mut self, recipient: PeerId) -> Vec<QueuedMessage> {
        let serials = self.iter_mailbox(recipient).map(|message| message.serial);
        let buffered = Vec::from_iter(serials.filter(|serial| !self.queued_recipients.contains_key(serial)));
        buffered.into_iter().filter_map(|serial| self.remove_message(recipient, serial)).collect()
    }

    /// Returns the oldest messages of `recipient`, ending with the one that reaches `target_bytes`.
    pub fn peek_batch(&self, recipient: PeerId, target_bytes: usize) -> FrameBatch {
        let (mut batch, mut batch_bytes) = (FrameBatch::new(), 0);
        for message in self.iter_mailbox(recipient) {
            batch.push((message.serial, message.frame.clone()));
            batch_bytes += message.frame_bytes;
            if batch_bytes >= target_bytes {
                break;
            }
        }
        batch
    }

    pub fn list_recipients(&self) -> Vec<PeerId> {
        self.mailboxes.keys().copied().collect()
    }

    pub fn get_oldest_queued(&self) -> Option<&QueuedMessage> {
        let (serial, recipient) = self.queued_recipients.first_key_value()?;
        self.mailboxes.get(recipient)?.messages.get(serial)
    }

    pub fn count_queued(&self) -> usize {
        self.queued_recipients.len()
    }

    pub fn get_uncommitted_bytes(&self) -> usize {
        self.changes.added_bytes
    }

    pub fn take_changes(&mut self) -> QueueChanges {
        std::mem::take(&mut self.changes)
    }

    /// Frees the frame of a committed message. Returns `false` if the message was removed during the commit.
    pub fn mark_committed(&mut self, recipient: PeerId, serial: Serial) -> bool {
        let message =
            self.mailboxes.get_mut(&recipient).and_then(|mailbox| mailbox.messages.get_mut(&serial));
        message.map(|message| message.frame = None).is_some()
    }

    /// Iterates in order of serial.
    fn iter_mailbox(&self, recipient: PeerId) -> impl Iterator<Item = &QueuedMessage> {
        self.mailboxes.get(&recipient).into_iter().flat_map(|mailbox| mailbox.messages.values())
    }
}
