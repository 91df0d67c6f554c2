//! Routing: accepts or rejects each message, and sends its acks. No method does I/O or awaits.

use std::{
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};

use doorkeep_config::RelayLimits;
use doorkeep_domain::{MessageId, PeerId, Timestamp};
use doorkeep_policy::RateLimiter;
use doorkeep_telemetry::KeyValue;
use doorkeep_threadline::frame::{FromRelay, MAX_ENVELOPE_BYTES, build_message_frame};
use opentelemetry::metrics::{Counter, Meter};
use tokio::sync::Notify;

use crate::{
    client_handle::ClientHandle,
    queue::{MessageQueue, QueuedMessage, Serial},
    refusal_recorder::RefusalRecorder,
    registry::{AgentRegistry, PublicAgents},
    replay::ReplayWindow,
    wire::{self, EnvelopeHeader, Refusal},
};

pub struct Router {
    pub registry: AgentRegistry,
    pub queue: MessageQueue,
    login_limiter: RateLimiter<IpAddr>,
    message_limiter: RateLimiter<PeerId>,
    replay_window: ReplayWindow,
    queue_ttl: Duration,
    last_serial: Serial,
    refusals: RefusalRecorder,
    outcome_counter: Counter<u64>,
}

impl Router {
    pub fn new(
        limits: &RelayLimits,
        public_agents: PublicAgents,
        queue_changed: Arc<Notify>,
        refusals: RefusalRecorder,
        meter: &Meter,
    ) -> Self {
        let counter = meter.u64_counter("doorkeep.relay.messages");
        Self {
            registry: AgentRegistry::new(limits, public_agents),
            queue: MessageQueue::new(limits, queue_changed),
            login_limiter: RateLimiter::new(limits.logins_per_minute),
            message_limiter: RateLimiter::new(limits.messages_per_minute),
            replay_window: ReplayWindow::new(limits.replay_window, limits.replay_ids),
            queue_ttl: limits.queue_ttl,
            last_serial: 0,
            refusals,
            outcome_counter: counter
                .with_description("Messages that were delivered, queued or expired")
                .build(),
        }
    }

    /// Restores the stored queue. `messages` must be in order of serial.
    pub fn restore_queue(&mut self, messages: Vec<QueuedMessage>, now: Timestamp) {
        for message in messages {
            self.last_serial = message.serial;
            let key = self.replay_window.compute_key(message.sender, message.id.as_str());
            self.replay_window.insert(key, message.accepted_at);
            self.queue.enqueue_message(message);
        }
        self.expire_due_messages(now, usize::MAX);
    }

    /// Returns `false` if the network of `address` has reached `logins_per_minute`.
    pub fn try_acquire_login(&mut self, address: IpAddr, now: Timestamp) -> bool {
        self.login_limiter.try_acquire(get_client_network(address), now)
    }

    /// Accepts `envelope` or sends a rejection. Fails only if it has no message id for a rejection to name.
    pub fn route_envelope(&mut self, sender: PeerId, envelope: &str, now: Timestamp) -> Result<(), Refusal> {
        let header = EnvelopeHeader::parse(envelope).ok_or(Refusal::InvalidFrame)?;
        if let Err(refusal) = self.accept_envelope(sender, &header, envelope, now) {
            self.reject_message(sender, header.message_id.into_owned().into(), refusal);
        }
        Ok(())
    }

    fn accept_envelope(
        &mut self,
        sender: PeerId,
        header: &EnvelopeHeader,
        envelope: &str,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        if header.from != sender.to_string() {
            return Err(Refusal::SenderMismatch);
        }
        if envelope.len() > MAX_ENVELOPE_BYTES {
            return Err(Refusal::EnvelopeTooLarge);
        }
        let recipient = header.to.parse().map_err(|_| Refusal::BadRecipient)?;
        let key = self.replay_window.compute_key(sender, &header.message_id);
        if self.replay_window.contains(key, now) {
            return Err(Refusal::Duplicate);
        }
        if !self.message_limiter.try_acquire(sender, now) {
            return Err(Refusal::MessageRate);
        }

        self.last_serial += 1;
        let frame = build_message_frame(envelope);
        let message = QueuedMessage {
            serial: self.last_serial,
            sender,
            recipient,
            id: MessageId::from(&*header.message_id),
            accepted_at: now,
            frame_bytes: frame.len(),
            frame: Some(frame.into()),
        };
        // A full buffer overflows to the offline queue: waiting for one slow recipient would block the
        // sender's messages to all others.
        let client = self.registry.get_client(recipient);
        if client.is_some() && self.queue.has_buffer_capacity(recipient) {
            self.queue.buffer_message(message);
        } else if self.queue.has_queue_capacity(&message) {
            self.queue.enqueue_message(message);
        } else {
            return Err(Refusal::QueueFull);
        }
        if let Some(client) = client {
            client.output_ready.notify_one();
        }
        self.replay_window.insert(key, now);
        Ok(())
    }

    /// Removes and acks the messages `serials`, which have been written to the socket of `recipient`.
    pub fn record_deliveries(&mut self, recipient: PeerId, serials: &[Serial]) {
        for &serial in serials {
            if let Some(message) = self.queue.remove_message(recipient, serial) {
                self.send_control_frame(message.sender, &wire::build_delivered_ack(message.id));
            }
        }
        self.count_outcome("delivered", serials.len());
    }

    /// Acks `messages` as queued.
    pub fn record_commit(&mut self, messages: Vec<QueuedMessage>) {
        self.count_outcome("queued", messages.len());
        for message in messages {
            // A message that was delivered during the commit already has its final ack.
            if self.queue.mark_committed(message.recipient, message.serial) {
                self.send_control_frame(message.sender, &wire::build_queued_ack(message.id, self.queue_ttl));
            }
        }
    }

    /// Rejects those of `messages` that are still undelivered.
    pub fn record_commit_failure(&mut self, messages: Vec<QueuedMessage>) {
        for message in messages {
            if self.queue.remove_message(message.recipient, message.serial).is_some() {
                self.reject_accepted_message(message, Refusal::StorageFailed);
            }
        }
    }

    pub fn unregister_client(&mut self, client: &ClientHandle, now: Timestamp) {
        // After a displacement, the registry entry and the mailbox belong to the newer connection.
        if !client.displaced.is_cancelled() {
            self.registry.unregister_client(client.peer, now);
            self.enqueue_buffered_messages(client.peer);
        }
    }

    /// Moves the buffered messages of `recipient` to the offline queue, and rejects those over its limits.
    pub fn enqueue_buffered_messages(&mut self, recipient: PeerId) {
        for message in self.queue.take_buffered(recipient) {
            if self.queue.has_queue_capacity(&message) {
                self.queue.enqueue_message(message);
            } else {
                self.reject_accepted_message(message, Refusal::QueueFull);
            }
        }
    }

    pub fn get_next_expiry(&self) -> Option<Timestamp> {
        self.queue.get_oldest_queued().map(|message| message.accepted_at + self.queue_ttl)
    }

    /// Expires up to `max_count` messages that have reached `queue_ttl`, oldest first.
    pub fn expire_due_messages(&mut self, now: Timestamp, max_count: usize) {
        for _ in 0..max_count {
            let due =
                self.queue.get_oldest_queued().filter(|message| message.accepted_at + self.queue_ttl <= now);
            let Some(&QueuedMessage { recipient, serial, .. }) = due else { break };
            self.expire_message(recipient, serial);
        }
    }

    pub fn expire_message(&mut self, recipient: PeerId, serial: Serial) {
        let Some(message) = self.queue.remove_message(recipient, serial) else { return };
        self.count_outcome("expired", 1);
        self.replay_window.remove(message.sender, &message.id);
        self.send_control_frame(
            message.sender,
            &wire::build_expiry_frame(message.id, recipient, message.accepted_at),
        );
    }

    fn reject_accepted_message(&mut self, message: QueuedMessage, refusal: Refusal) {
        self.replay_window.remove(message.sender, &message.id);
        self.reject_message(message.sender, message.id, refusal);
    }

    fn reject_message(&self, sender: PeerId, message_id: MessageId, refusal: Refusal) {
        self.refusals.record_refusal(refusal, sender);
        self.send_control_frame(sender, &wire::build_rejected_ack(message_id, refusal));
    }

    /// Drops `frame` if `peer` is offline.
    fn send_control_frame(&self, peer: PeerId, frame: &FromRelay) {
        if let Some(client) = self.registry.get_client(peer) {
            client.send_control_frame(frame.to_json());
        }
    }

    fn count_outcome(&self, outcome: &'static str, message_count: usize) {
        if message_count > 0 {
            self.outcome_counter.add(message_count as u64, &[KeyValue::new("outcome", outcome)]);
        }
    }
}

/// Truncates an IPv6 address to its /64 prefix, since one client commonly controls all of it.
fn get_client_network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ipv6_addresses_are_grouped_by_prefix() {
        let get_network = |address: &str| get_client_network(address.parse().unwrap());
        assert_eq!(get_network("2001:db8::1"), get_network("2001:db8::2"));
        assert_ne!(get_network("2001:db8::1"), get_network("2001:db8:0:1::1"));
        assert_ne!(get_network("::ffff:192.0.2.1"), get_network("::ffff:192.0.2.2"));
    }
}
