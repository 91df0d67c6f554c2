//! Grants, revokes, expiries, mode changes, messages, crashes and restarts in random order.

use std::time::{Duration, Instant};

use doorkeep_tests::{Cli, ServiceId, wait_for_value, wait_until};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};

use super::{
    gateway::Gateway,
    reference::{AdmissionModel, LEVELS, Message, PEER_COUNT, UNTRUSTED},
};
use crate::strategy::{create_config, generate_steps};

/// The number of duplicates per sender that are acknowledged in one minute. More would make the result depend
/// on timing.
const MAX_DUPLICATES: usize = 5;

#[derive(Clone, Debug)]
enum Step {
    Grant {
        peer: usize,
        level: usize,
        pins_key: bool,
    },
    Revoke(usize),
    Expire(usize),
    Allow(usize, &'static str),
    Block(usize, &'static str),
    Mode(&'static str),
    Receive(Vec<Message>),
    Duplicate(Index),
    PauseOrResume,
    Crash(ServiceId),
    Restart(ServiceId),
    /// Messages arrive while trust is down.
    Outage {
        messages: Vec<Message>,
        crashes_ingress: bool,
    },
}

fn generate_step() -> impl Strategy<Value = Step> {
    let any_peer = || 0..PEER_COUNT;
    let any_service = || select(&[ServiceId::TRUST, ServiceId::INGRESS, ServiceId::SESSION][..]);
    let any_operation = || select(&["message", "task-request", "spawn", "unheard-of"][..]);
    let any_messages = || {
        let consumed = select(&["ping", "ping", "ack", "credential-share"][..]);
        let operation = prop_oneof![2 => Just("message"), 2 => any_operation(), 1 => consumed];
        let message = (any_peer(), operation, prop::bool::weighted(0.25));
        vec(message.prop_map(|(peer, operation, is_sealed)| Message { peer, operation, is_sealed }), 1..5)
    };
    prop_oneof![
        6 => (any_peer(), 0..LEVELS.len(), any::<bool>()).prop_map(|(peer, level, pins_key)| Step::Grant { peer, level, pins_key }),
        1 => any_peer().prop_map(Step::Revoke),
        2 => any_peer().prop_map(Step::Expire),
        1 => (any_peer(), any_operation()).prop_map(|(peer, operation)| Step::Allow(peer, operation)),
        1 => (any_peer(), any_operation()).prop_map(|(peer, operation)| Step::Block(peer, operation)),
        3 => select(&["enforce", "enforce", "dry-run", "off"][..]).prop_map(Step::Mode),
        12 => any_messages().prop_map(Step::Receive),
        4 => any::<Index>().prop_map(Step::Duplicate),
        3 => Just(Step::PauseOrResume),
        2 => any_service().prop_map(Step::Crash),
        1 => any_service().prop_map(Step::Restart),
        1 => (any_messages(), any::<bool>()).prop_map(|(messages, crashes_ingress)| Step::Outage { messages, crashes_ingress }),
    ]
}

proptest! {
    #![proptest_config(create_config())]

    #[test]
    fn admission_matches_reference_model(steps in generate_steps(generate_step())) {
        let mut run = Run { gateway: Gateway::start(), model: AdmissionModel::new(), duplicate_counts: [0; PEER_COUNT] };
        for step in steps {
            run.apply_step(step);
            run.assert_matches_model();
        }
    }
}

struct Run {
    gateway: Gateway,
    model: AdmissionModel,
    duplicate_counts: [usize; PEER_COUNT],
}

impl Run {
    fn apply_step(&mut self, step: Step) {
        match step {
            Step::Grant { peer, level, pins_key } => {
                let target = &self.gateway.peers[peer];
                let name = if pins_key { &target.public_key } else { &target.fingerprint };
                self.gateway.stack.run_expecting_success(&["trust", "grant", name, "--level", LEVELS[level]]);
                self.model.grant_level(peer, level, pins_key);
            }
            Step::Revoke(peer) => {
                self.gateway.stack.run_expecting_success(&[
                    "trust",
                    "revoke",
                    &self.gateway.peers[peer].fingerprint,
                ]);
                self.model.grant_level(peer, UNTRUSTED, false);
            }
            Step::Expire(peer) | Step::Allow(peer, _) | Step::Block(peer, _)
                if self.model.get_held_level(peer) == UNTRUSTED => {}
            Step::Expire(peer) => {
                self.set_option(peer, "--for", "20ms");
                let granted = Instant::now();
                wait_until("the expiry", || granted.elapsed() > Duration::from_millis(20));
                self.model.expire_grant(peer);
            }
            Step::Allow(peer, operation) => {
                self.set_option(peer, "--allow", operation);
                self.model.allow_operation(peer, operation);
            }
            Step::Block(peer, operation) => {
                self.set_option(peer, "--block", operation);
                self.model.block_operation(peer, operation);
            }
            Step::Mode(mode) => {
                self.gateway.stack.run_expecting_success(&["mode", mode]);
                self.model.mode = mode;
            }
            Step::Receive(messages) => {
                self.send_messages(&messages).for_each(|id| self.model.receive_message(id))
            }
            Step::Duplicate(_) if self.model.sent.is_empty() => {}
            Step::Duplicate(index) => self.send_duplicate(index.index(self.model.sent.len())),
            Step::PauseOrResume => {
                let command = if self.model.is_paused { "resume" } else { "pause" };
                self.gateway.stack.run_expecting_success(&[command]);
                self.model.is_paused ^= true;
            }
            Step::Crash(service) => self.crash_service(service),
            Step::Restart(service) => {
                self.gateway.stack.stop_service(service);
                self.restart_service(service);
            }
            Step::Outage { messages, crashes_ingress } => {
                self.gateway.stack.stop_service(ServiceId::TRUST);
                let (admitted, ids) =
                    (self.gateway.get_inbox_counts().admitted, self.send_messages(&messages));
                wait_until("the envelopes to be held", || {
                    self.gateway.get_inbox_counts().held == ids.len() as u64
                });
                assert_eq!(self.gateway.get_inbox_counts().admitted, admitted);
                if crashes_ingress {
                    self.gateway.stack.kill_service(ServiceId::INGRESS);
                    self.gateway.stack.start_service(ServiceId::INGRESS);
                }
                self.restart_service(ServiceId::TRUST);
                ids.for_each(|id| self.model.receive_message(id));
            }
        }
    }

    fn assert_matches_model(&mut self) {
        let Self { gateway, model, .. } = self;
        gateway.flush_inbound();
        model.count_flush_probe();
        model.deliver_messages();
        wait_until("the deliveries", || model.is_paused || gateway.get_inbox_counts().waiting == 0);
        let expected = model.get_snapshot();
        assert_eq!(gateway.get_snapshot(), expected);
        assert_eq!(gateway.get_counters(), model.counters);

        // Each peer's agent receives exactly that peer's delivered messages, once and in order.
        let list_delivered =
            || expected.inbox.iter().filter(|entry| entry.state == "delivered").map(|entry| entry.id);
        let prompts = wait_for_value("the prompts", || {
            Some(gateway.list_prompts()).filter(|item| item.len() >= list_delivered().count())
        });
        let get_sender = |id: usize| model.sent[id].peer;
        for (session, id) in &prompts {
            let in_session = prompts.iter().filter(|(other, _)| other == session).map(|(_, id)| *id);
            let from_peer = list_delivered().filter(|&other| get_sender(other) == get_sender(*id));
            assert_eq!(in_session.collect::<Vec<_>>(), from_peer.collect::<Vec<_>>());
        }
        wait_until("the sessions of unauthorized peers to stop", || {
            gateway.list_peers_with_session().into_iter().all(|peer| model.may_have_session(peer))
        });
    }

    fn set_option(&self, peer: usize, option: &str, value: &str) {
        self.gateway.stack.run_expecting_success(&[
            "trust",
            "set",
            &self.gateway.peers[peer].fingerprint,
            option,
            value,
        ]);
    }

    /// Returns the IDs of the new messages.
    fn send_messages(&mut self, messages: &[Message]) -> std::ops::Range<usize> {
        let first = self.model.sent.len();
        self.model.sent.extend(messages);
        (first..).zip(messages).for_each(|(id, message)| self.gateway.send_message(id, *message));
        first..self.model.sent.len()
    }

    fn send_duplicate(&mut self, id: usize) {
        let message = self.model.sent[id];
        self.duplicate_counts[message.peer] += 1;
        if self.duplicate_counts[message.peer] <= MAX_DUPLICATES {
            self.gateway.send_message(id, message);
            self.model.receive_message(id);
        }
    }

    fn crash_service(&mut self, service: ServiceId) {
        self.gateway.stack.kill_service(service);
        self.restart_service(service);
        if service == ServiceId::TRUST {
            // A crash may lose only the counter increments of the last second.
            let (saved, counted) = (self.gateway.get_counters(), self.model.counters);
            assert!(saved.allowed <= counted.allowed && saved.refused <= counted.refused);
            assert!(saved.would_refuse <= counted.would_refuse);
            self.model.counters = saved;
        }
    }

    fn restart_service(&mut self, service: ServiceId) {
        self.gateway.stack.start_service(service);
        self.gateway.stack.wait_until_connected();
    }
}
