//! Reference model of admission as documented, without I/O or a clock. A run is too short for a budget to
//! refill.

use std::array;

pub const PEER_COUNT: usize = 3;
pub const LEVELS: [&str; 4] = ["untrusted", "verified", "trusted", "autonomous"];
pub const UNTRUSTED: usize = 0;
const VERIFIED: usize = 1;
const AUTONOMOUS: usize = 3;
/// Indexed by level. The limits are small so that a run exhausts them.
pub const MESSAGES_PER_HOUR: [u64; 4] = [0, 2, 4, 6];
pub const PROBES_PER_HOUR: [u64; 4] = [1, 2, 3, 500];

#[derive(Clone, Copy, Debug)]
pub struct Message {
    pub peer: usize,
    pub operation: &'static str,
    pub is_sealed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum TrustState {
    #[default]
    Unknown,
    FirstContact,
    Granted(usize),
    Expired,
    Revoked,
}

#[derive(Default)]
struct Peer {
    trust_state: TrustState,
    is_pinned: bool,
    has_sealed: bool,
    allowed: Vec<&'static str>,
    blocked: Vec<&'static str>,
    usage: Usage,
    acks: usize,
}

#[derive(Default)]
struct Usage {
    messages: u64,
    probes: u64,
}

/// The externally observable state.
#[derive(Debug, PartialEq)]
pub struct Snapshot {
    pub mode: &'static str,
    pub profiles: [Option<Profile>; PEER_COUNT],
    pub acks: [usize; PEER_COUNT],
    pub inbox: Vec<Entry>,
}

#[derive(Debug, PartialEq)]
pub struct Profile {
    pub held_level: &'static str,
    pub is_first_contact: bool,
    pub messages: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The index of the message in `sent`.
    pub id: usize,
    pub level: &'static str,
    pub state: &'static str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters {
    pub allowed: u64,
    pub would_refuse: u64,
    pub refused: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Allowed,
    WouldRefuse,
    Refused,
}

#[derive(Default)]
pub struct AdmissionModel {
    pub mode: &'static str,
    pub is_paused: bool,
    pub counters: Counters,
    pub sent: Vec<Message>,
    peers: [Peer; PEER_COUNT],
    /// The usage of messages that are admitted only because of the mode.
    shared_usage: Usage,
    charged_ids: Vec<usize>,
    inbox: Vec<Entry>,
}

impl AdmissionModel {
    pub fn new() -> Self {
        Self { mode: "enforce", ..Self::default() }
    }

    pub fn get_held_level(&self, peer: usize) -> usize {
        if let TrustState::Granted(level) = self.peers[peer].trust_state { level } else { UNTRUSTED }
    }

    pub fn grant_level(&mut self, peer: usize, level: usize, pins: bool) {
        let trust_state = if level == UNTRUSTED { TrustState::Revoked } else { TrustState::Granted(level) };
        self.set_trust_state(peer, trust_state);
        self.peers[peer].is_pinned |= pins;
    }

    pub fn expire_grant(&mut self, peer: usize) {
        self.set_trust_state(peer, TrustState::Expired);
    }

    pub fn allow_operation(&mut self, peer: usize, operation: &'static str) {
        self.peers[peer].allowed.push(operation);
    }

    pub fn block_operation(&mut self, peer: usize, operation: &'static str) {
        self.peers[peer].blocked.push(operation);
    }

    pub fn receive_message(&mut self, id: usize) {
        let message = self.sent[id];
        let is_duplicate = self.charged_ids.contains(&id);
        let verdict = match self.evaluate_rules(message, false) {
            verdict if verdict == Verdict::Refused || is_duplicate || message.operation == "ack" => verdict,
            verdict => self.charge_budget(message, verdict),
        };
        self.count_verdict(verdict, message.is_sealed);
        if verdict == Verdict::Refused || message.operation == "ack" {
            return;
        }

        let (held_level, is_probe) = (self.get_held_level(message.peer), message.operation == "ping");
        let level = LEVELS[if self.is_enforcement_disabled(message) { VERIFIED } else { held_level }];
        let peer = &mut self.peers[message.peer];
        peer.acks += usize::from(!(is_duplicate && is_probe && held_level == UNTRUSTED));
        self.charged_ids.push(id);
        if !is_duplicate && !is_probe {
            self.inbox.push(Entry { id, level, state: "waiting" });
            peer.has_sealed |= message.is_sealed;
            if peer.trust_state == TrustState::Unknown {
                peer.trust_state = TrustState::FirstContact;
            }
        }
    }

    /// Counts the probe of `Gateway::flush_inbound`, which is always allowed.
    pub fn count_flush_probe(&mut self) {
        self.count_verdict(Verdict::Allowed, false);
    }

    pub fn deliver_messages(&mut self) {
        for index in 0..self.inbox.len() {
            if !self.is_paused && self.inbox[index].state == "waiting" {
                let is_refused =
                    self.evaluate_rules(self.sent[self.inbox[index].id], true) == Verdict::Refused;
                self.inbox[index].state = if is_refused { "withheld" } else { "delivered" };
            }
        }
    }

    pub fn may_have_session(&self, peer: usize) -> bool {
        self.get_held_level(peer) > UNTRUSTED
            || self.mode != "enforce" && self.peers[peer].trust_state != TrustState::Revoked
    }

    pub fn get_snapshot(&self) -> Snapshot {
        let get_profile = |index: usize| {
            let trust_state = self.peers[index].trust_state;
            (trust_state != TrustState::Unknown).then(|| Profile {
                held_level: LEVELS[self.get_held_level(index)],
                is_first_contact: trust_state == TrustState::FirstContact,
                messages: self.inbox.iter().filter(|entry| self.sent[entry.id].peer == index).count() as u64,
            })
        };
        Snapshot {
            mode: self.mode,
            profiles: array::from_fn(get_profile),
            acks: array::from_fn(|index| self.peers[index].acks),
            inbox: self.inbox.clone(),
        }
    }

    fn set_trust_state(&mut self, peer: usize, trust_state: TrustState) {
        let peer = &mut self.peers[peer];
        if peer.trust_state != trust_state {
            peer.allowed.clear();
        }
        peer.trust_state = trust_state;
    }

    fn is_enforcement_disabled(&self, message: Message) -> bool {
        self.mode != "enforce" && !message.is_sealed
    }

    /// Applies every rule except the budgets.
    fn evaluate_rules(&self, message: Message, is_before_delivery: bool) -> Verdict {
        let Message { operation, is_sealed, .. } = message;
        let (peer, held_level) = (&self.peers[message.peer], self.get_held_level(message.peer));
        let required_level = match operation {
            _ if is_sealed && !peer.is_pinned => return Verdict::Refused,
            "ack" => return Verdict::Allowed,
            // No peer in a run is mutually verified.
            "credential-share" => return Verdict::Refused,
            _ if peer.has_sealed && !is_sealed && !is_before_delivery => return Verdict::Refused,
            _ if peer.blocked.contains(&operation) => return Verdict::Refused,
            "ping" if held_level == UNTRUSTED && !is_sealed => return Verdict::Refused,
            "ping" => UNTRUSTED,
            _ if peer.trust_state == TrustState::Revoked => return Verdict::Refused,
            "message" => VERIFIED,
            "task-request" => VERIFIED + 1,
            "spawn" => AUTONOMOUS,
            _ => usize::MAX,
        };
        match held_level >= required_level || peer.allowed.contains(&operation) {
            true => Verdict::Allowed,
            false if self.is_enforcement_disabled(message) => Verdict::WouldRefuse,
            false => Verdict::Refused,
        }
    }

    fn charge_budget(&mut self, message: Message, verdict: Verdict) -> Verdict {
        let held_level = self.get_held_level(message.peer);
        if verdict == Verdict::Allowed && self.peers[message.peer].usage.try_consume(message, held_level) {
            Verdict::Allowed
        } else if self.is_enforcement_disabled(message) && self.shared_usage.try_consume(message, AUTONOMOUS)
        {
            Verdict::WouldRefuse
        } else {
            Verdict::Refused
        }
    }

    fn count_verdict(&mut self, verdict: Verdict, is_sealed: bool) {
        let counter = match verdict {
            Verdict::Allowed => &mut self.counters.allowed,
            Verdict::WouldRefuse => &mut self.counters.would_refuse,
            Verdict::Refused => &mut self.counters.refused,
        };
        *counter += u64::from(is_sealed || self.mode != "off");
    }
}

impl Usage {
    fn try_consume(&mut self, message: Message, level: usize) -> bool {
        let (usage, limit) = match message.operation {
            "ping" => (&mut self.probes, PROBES_PER_HOUR[level]),
            _ => (&mut self.messages, MESSAGES_PER_HOUR[level]),
        };
        let has_capacity = *usage < limit;
        *usage += u64::from(has_capacity);
        has_capacity
    }
}
