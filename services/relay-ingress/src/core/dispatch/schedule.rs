//! Which message is attempted next. Nothing here waits or reads a clock.
//!
//! Only the oldest message of each thread is attempted, and peers are served round-robin. When a shared
//! limit blocks threads, their peers join one queue and retry one at a time. So freed capacity goes to the
//! peer that has waited longest, not to the one with the most threads.

use std::{
    collections::{BTreeMap, VecDeque, hash_map::Entry},
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use doorkeep_domain::PeerId;
use foldhash::HashMap;
use hashlink::LinkedHashSet;

use crate::domain::{Deferral, WaitingMessage};

const MAX_ATTEMPTS_IN_FLIGHT: usize = 128;
const MAX_ACTIVE_THREADS_PER_PEER: usize = 16;
/// The capacity queue's delay after an attempt that is blocked again.
const STEP_DELAY: Duration = Duration::from_millis(2);
/// The capacity queue's delay after every peer in it has made an attempt.
const ROUND_DELAY: Duration = Duration::from_millis(500);

/// All strangers together count as one peer, `None`.
type PeerKey = Option<PeerId>;
/// A keyed hash, since a thread's id may be long. Two threads that collide merely share their order.
type ThreadHash = u64;

/// An attempt to deliver the oldest waiting message of a thread.
#[derive(Clone, Copy, Debug)]
pub struct ScheduledAttempt {
    pub seq: i64,
    /// How often the message has been deferred.
    pub deferral_count: u32,
    peer: PeerKey,
    thread: ThreadHash,
    is_from_capacity_queue: bool,
}

/// One peer's threads, except those in [`Schedule::delayed`].
#[derive(Default)]
struct PeerQueue {
    in_flight_count: usize,
    due: VecDeque<ScheduledAttempt>,
    /// Blocked by a shared limit.
    blocked: VecDeque<ScheduledAttempt>,
    /// Not attempted yet, because the peer has [`MAX_ACTIVE_THREADS_PER_PEER`] active threads.
    backlog: VecDeque<ScheduledAttempt>,
    /// The peer's key in [`CapacityQueue::peers`].
    queue_position: Option<u64>,
}

impl PeerQueue {
    fn count_active_threads(&self) -> usize {
        self.in_flight_count + self.due.len() + self.blocked.len()
    }
}

/// The peers that have blocked threads, in the order in which they were first blocked.
#[derive(Default)]
struct CapacityQueue {
    peers: BTreeMap<u64, PeerKey>,
    last_position: u64,
    /// The peers at lower positions have made an attempt in this round.
    cursor: u64,
    has_attempt_in_flight: bool,
    delayed_until: Option<Instant>,
}

impl CapacityQueue {
    fn has_candidate(&self) -> bool {
        !self.has_attempt_in_flight && !self.peers.is_empty()
    }
}

#[derive(Default)]
pub struct Schedule {
    /// For each thread, the `seq` of the messages behind its oldest.
    threads: HashMap<ThreadHash, VecDeque<i64>>,
    hasher: RandomState,
    peer_queues: HashMap<PeerKey, PeerQueue>,
    /// The peers that may start an attempt, in the order in which they will.
    ready_peers: LinkedHashSet<PeerKey>,
    /// Attempts that wait for their own session, by retry time and `seq`.
    delayed: BTreeMap<(Instant, i64), ScheduledAttempt>,
    capacity_queue: CapacityQueue,
    in_flight_count: usize,
}

impl Schedule {
    pub fn add_message(&mut self, WaitingMessage { seq, thread, is_from_stranger }: WaitingMessage) {
        let (peer, thread) = ((!is_from_stranger).then_some(thread.peer), self.hasher.hash_one(&thread));
        match self.threads.entry(thread) {
            Entry::Occupied(entry) => return entry.into_mut().push_back(seq),
            Entry::Vacant(entry) => entry.insert(VecDeque::new()),
        };
        let queue = self.peer_queues.entry(peer).or_default();
        let has_capacity = queue.count_active_threads() < MAX_ACTIVE_THREADS_PER_PEER;
        let attempt =
            ScheduledAttempt { seq, deferral_count: 0, peer, thread, is_from_capacity_queue: false };
        if has_capacity { &mut queue.due } else { &mut queue.backlog }.push_back(attempt);
        self.update_peer_queues(peer);
    }

    /// Returns an attempt to run now. It must be passed to [`Self::finish_attempt`].
    pub fn start_next(&mut self, now: Instant) -> Option<ScheduledAttempt> {
        while let Some(entry) = self.delayed.first_entry().filter(|entry| entry.key().0 <= now) {
            let attempt = entry.remove();
            self.peer_queues.entry(attempt.peer).or_default().due.push_back(attempt);
            self.update_peer_queues(attempt.peer);
        }
        let attempt = self.pop_blocked(now).or_else(|| self.pop_due())?;
        self.peer_queues.entry(attempt.peer).or_default().in_flight_count += 1;
        self.in_flight_count += 1;
        self.update_peer_queues(attempt.peer);
        Some(attempt)
    }

    /// Returns when [`Self::start_next`] has another attempt, unless the schedule changes before that.
    pub fn get_wake_time(&self) -> Option<Instant> {
        let queue_time = self.capacity_queue.delayed_until.filter(|_| self.capacity_queue.has_candidate());
        self.delayed.keys().next().map(|&(retry_at, _)| retry_at).into_iter().chain(queue_time).min()
    }

    /// A `deferral` of `None` means that the message is no longer waiting.
    pub fn finish_attempt(&mut self, attempt: ScheduledAttempt, deferral: Option<&Deferral>, now: Instant) {
        let queue = self.peer_queues.entry(attempt.peer).or_default();
        queue.in_flight_count -= 1;
        self.in_flight_count -= 1;
        let deferral_count = attempt.deferral_count.saturating_add(1);
        let retry = ScheduledAttempt { deferral_count, is_from_capacity_queue: false, ..attempt };
        let delay = deferral.and_then(|deferral| deferral.retry_after);
        let is_blocked = deferral.is_some_and(|deferral| deferral.is_shared);

        if attempt.is_from_capacity_queue {
            self.capacity_queue.has_attempt_in_flight = false;
            if !is_blocked {
                queue.queue_position.take().map(|position| self.capacity_queue.peers.remove(&position));
                self.capacity_queue.cursor = 0;
            } else if delay.is_some() {
                self.capacity_queue.cursor += 1;
                self.capacity_queue.delayed_until = Some(now + STEP_DELAY);
            }
        }
        match (deferral, delay) {
            (None, _) => match self.threads.get_mut(&attempt.thread).and_then(VecDeque::pop_front) {
                Some(seq) => queue.due.push_back(ScheduledAttempt { seq, deferral_count: 0, ..retry }),
                None => drop(self.threads.remove(&attempt.thread)),
            },
            (_, Some(_)) if is_blocked => queue.blocked.push_back(retry),
            (_, Some(delay)) => drop(self.delayed.insert((now + delay, attempt.seq), retry)),
            // Capacity has been freed for it, so its peer retries before the next in the queue.
            (_, None) if is_blocked && attempt.is_from_capacity_queue => queue.blocked.push_front(retry),
            // Its session is starting. At the back of a long queue, it would be stopped as idle first.
            (_, None) => queue.due.push_front(retry),
        }
        self.update_peer_queues(attempt.peer);
    }

    fn pop_blocked(&mut self, now: Instant) -> Option<ScheduledAttempt> {
        let queue = &mut self.capacity_queue;
        if !queue.has_candidate() || queue.delayed_until.is_some_and(|until| now < until) {
            return None;
        }
        let Some((&position, peer)) = queue.peers.range(queue.cursor..).next() else {
            (queue.cursor, queue.delayed_until) = (0, Some(now + ROUND_DELAY));
            return None;
        };
        let attempt = self.peer_queues.get_mut(peer)?.blocked.pop_front()?;
        (queue.cursor, queue.has_attempt_in_flight) = (position, true);
        Some(ScheduledAttempt { is_from_capacity_queue: true, ..attempt })
    }

    fn pop_due(&mut self) -> Option<ScheduledAttempt> {
        let peer =
            (self.in_flight_count < MAX_ATTEMPTS_IN_FLIGHT).then(|| self.ready_peers.pop_front())??;
        self.peer_queues.get_mut(&peer)?.due.pop_front()
    }

    /// Activates threads from `peer`'s backlog up to the limit, and updates its membership of
    /// `capacity_queue` and `ready_peers`.
    fn update_peer_queues(&mut self, peer: PeerKey) {
        let Some(queue) = self.peer_queues.get_mut(&peer) else { return };
        while queue.count_active_threads() < MAX_ACTIVE_THREADS_PER_PEER
            && let Some(attempt) = queue.backlog.pop_front()
        {
            // A backlog must not bypass the capacity queue.
            if queue.blocked.is_empty() { &mut queue.due } else { &mut queue.blocked }.push_back(attempt);
        }
        if !queue.blocked.is_empty() && queue.queue_position.is_none() {
            self.capacity_queue.last_position += 1;
            queue.queue_position = Some(self.capacity_queue.last_position);
            self.capacity_queue.peers.insert(self.capacity_queue.last_position, peer);
        }
        if queue.due.is_empty() || queue.in_flight_count >= MAX_ACTIVE_THREADS_PER_PEER {
            self.ready_peers.remove(&peer);
        } else {
            // Unlike `insert`, this keeps its position.
            self.ready_peers.replace(peer);
        }
        if queue.count_active_threads() == 0 {
            self.peer_queues.remove(&peer);
        }
    }
}

#[cfg(test)]
mod tests {
    use doorkeep_domain::ThreadKey;

    use super::*;

    fn create_message(seq: i64, peer: u8, thread: i64) -> WaitingMessage {
        let thread = ThreadKey { peer: PeerId([peer; 16]), thread_id: thread.to_string().into() };
        WaitingMessage { seq, thread, is_from_stranger: false }
    }

    /// Runs 100 wake-ups in which `capacity` attempts succeed, and returns those attempts.
    fn run_with_capacity(
        schedule: &mut Schedule,
        now: &mut Instant,
        capacity: usize,
    ) -> Vec<ScheduledAttempt> {
        let at_capacity = Deferral { is_shared: true, retry_after: Some(ROUND_DELAY), ..Deferral::default() };
        let mut delivered = Vec::new();
        for _ in 0..100 {
            while let Some(attempt) = schedule.start_next(*now) {
                let deferral = (delivered.len() == capacity).then_some(&at_capacity);
                delivered.extend(deferral.is_none().then_some(attempt));
                schedule.finish_attempt(attempt, deferral, *now);
            }
            *now = schedule.get_wake_time().unwrap_or(*now);
        }
        delivered
    }

    #[test]
    fn new_peer_waits_for_one_delivery_per_peer_regardless_of_their_thread_counts() {
        let (mut schedule, mut now) = (Schedule::default(), Instant::now());
        (0..5000).for_each(|seq| schedule.add_message(create_message(seq, (seq % 10) as u8, seq)));
        run_with_capacity(&mut schedule, &mut now, 0);
        schedule.add_message(create_message(5000, 99, 0));
        run_with_capacity(&mut schedule, &mut now, 0);
        schedule.capacity_queue.cursor = 0;

        let delivered = run_with_capacity(&mut schedule, &mut now, 11);
        let peers = Vec::from_iter(delivered.iter().flat_map(|attempt| attempt.peer).map(|peer| peer.0[0]));
        assert_eq!(peers, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 99]);
    }

    #[test]
    fn each_message_is_delivered_once_in_thread_order_under_any_deferrals() {
        let (mut schedule, mut now) = (Schedule::default(), Instant::now());
        (0..3000).for_each(|seq| schedule.add_message(create_message(seq, (seq % 3) as u8, seq % 300)));
        let (mut in_flight, mut expected) = (Vec::new(), Vec::from_iter(0..300));
        for step in 0_usize.. {
            in_flight.extend(std::iter::from_fn(|| schedule.start_next(now)));
            if in_flight.is_empty() {
                let Some(wake_time) = schedule.get_wake_time() else { break };
                now = wake_time;
                continue;
            }
            let random = step.wrapping_mul(2_654_435_761) >> 9;
            let attempt = in_flight.swap_remove(random % in_flight.len());
            assert_eq!(attempt.seq, expected[attempt.seq as usize % 300]);
            let (is_shared, retry_after) = (random & 1 != 0, (random & 2 != 0).then_some(ROUND_DELAY));
            let deferral =
                (random % 5 > 1).then(|| Deferral { is_shared, retry_after, ..Deferral::default() });
            expected[attempt.seq as usize % 300] += if deferral.is_none() { 300 } else { 0 };
            schedule.finish_attempt(attempt, deferral.as_ref(), now);
        }
        assert_eq!(expected, Vec::from_iter(3000..3300));
        assert!(schedule.threads.is_empty() && schedule.peer_queues.is_empty());
        assert!(schedule.capacity_queue.peers.is_empty());
    }
}
