//! Staying within the public relay's limits. It accepts 60 messages a minute and 1,000 an hour, but only 10
//! and 30 in an identity's first two hours, and 5 logins a minute. It bans an identity that writes to 50
//! recipients in a minute or logs in 100 times in an hour.

use std::{sync::Arc, time::Duration};

use doorkeep_domain::{HOUR, MINUTE, PeerId, Timestamp};
use doorkeep_policy::SlidingWindow;
use doorkeep_store::{Database, load_state, save_state};
use doorkeep_system::clock::now_monotonic;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::rejection::RelayRejection;

/// How long no ack is sent after the relay has rejected an envelope for its rate.
const ACK_SUPPRESSION_PERIOD: Duration = Duration::from_mins(5);
const LOGIN_POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrafficClass {
    Message,
    /// Peers control the number of acks, so acks have lower limits, which leave capacity for messages.
    Ack,
    /// An ack to a sender without a grant, or a status after the first ack. These have the lowest limits.
    LowPriorityAck,
}

/// The relay's counters outlast this process, so this state is stored.
pub struct OutboundRateLimiter {
    state: Arc<Mutex<RateLimitState>>,
    state_key: String,
    database: Database,
}

impl OutboundRateLimiter {
    pub fn load(database: &Database, relay_url: &str) -> rusqlite::Result<Self> {
        let state_key = format!("pace at {relay_url}");
        let mut state: RateLimitState = load_state(&database.lock(), &state_key)?;
        state.clamp_times(now_monotonic());
        Ok(Self { state: Arc::new(state.into()), state_key, database: database.clone() })
    }

    /// Counts one envelope to `recipient`, unless that would exceed a limit.
    pub async fn try_acquire(&self, class: TrafficClass, recipient: PeerId) -> bool {
        let is_allowed = self.state.lock().try_send(class, recipient, now_monotonic());
        if is_allowed {
            self.save_state().await;
        }
        is_allowed
    }

    /// Waits until a login is within the limits, and counts it.
    pub async fn acquire_login(&self) {
        while !self.state.lock().try_log_in(now_monotonic()) {
            tokio::time::sleep(LOGIN_POLL_INTERVAL).await;
        }
        self.save_state().await;
    }

    pub fn record_rate_limit_error(&self, rejection: RelayRejection) {
        self.state.lock().record_rate_limit_error(rejection, now_monotonic());
    }

    async fn save_state(&self) {
        let (state, key) = (self.state.clone(), self.state_key.clone());
        let save = move |db: &mut rusqlite::Connection| {
            let snapshot = state.lock().clone();
            save_state(db, &key, &snapshot)
        };
        // After a failure the state in memory still applies, and the next save includes it.
        self.database.write(save).await.ok();
    }
}

/// Stored with postcard, so the order of the fields is fixed.
#[derive(Clone, Default, Serialize, Deserialize)]
struct RateLimitState {
    /// The send time and the recipient of each envelope of the last hour.
    sent: Vec<(Timestamp, [u8; 16])>,
    first_sent_at: Option<Timestamp>,
    rate_limited_at: Option<Timestamp>,
    half_minute_logins: SlidingWindow<30>,
    hourly_logins: SlidingWindow<3600>,
    last_login_at: Timestamp,
}

impl RateLimitState {
    fn try_send(&mut self, class: TrafficClass, recipient: PeerId, now: Timestamp) -> bool {
        let are_acks_suppressed =
            self.rate_limited_at.is_some_and(|time| now < time + ACK_SUPPRESSION_PERIOD);
        if class != TrafficClass::Message && are_acks_suppressed {
            return false;
        }
        let age_hours = now.duration_since(*self.first_sent_at.get_or_insert(now)).as_secs() / HOUR.as_secs();
        // An imported identity may not be new to the relay, so messages always have the full limits.
        let (per_minute, per_hour) = match (class, age_hours) {
            (TrafficClass::Message, _) => (45, 900),
            (TrafficClass::Ack, 0) => (4, 4),
            (TrafficClass::Ack, 1) => (12, 12),
            (TrafficClass::Ack, _) => (30, 600),
            (TrafficClass::LowPriorityAck, 0 | 1) => (1, 1),
            (TrafficClass::LowPriorityAck, _) => (10, 150),
        };
        self.sent.retain(|&(sent_at, _)| sent_at > now - HOUR);
        let is_allowed = [(MINUTE, per_minute), (HOUR, per_hour)].into_iter().all(|(period, limit)| {
            let window_start = now - period;
            let in_window = self.sent.iter().filter(|(sent_at, _)| *sent_at > window_start);
            // One recipient may use three quarters of the limit.
            in_window.clone().count() < limit
                && in_window.filter(|(_, peer)| *peer == recipient.0).count() < limit - limit / 4
        });
        self.sent.extend(is_allowed.then_some((now, recipient.0)));
        is_allowed
    }

    fn record_rate_limit_error(&mut self, rejection: RelayRejection, now: Timestamp) {
        self.rate_limited_at = Some(now);
        // The relay treats an identity as new again after a day, and after its own restart.
        if rejection == RelayRejection::NewIdentityRateLimited {
            self.first_sent_at.take_if(|time| now >= *time + 2 * HOUR);
        }
    }

    /// Allows four logins a minute, and one a minute after 30 in the hour. That is at most 91 in any hour.
    fn try_log_in(&mut self, now: Timestamp) -> bool {
        let is_due = self.hourly_logins.count(now) < 30 || now >= self.last_login_at + MINUTE;
        let is_allowed = is_due && self.half_minute_logins.try_add(now, 2);
        if is_allowed {
            self.hourly_logins.add(now);
            self.last_login_at = now;
        }
        is_allowed
    }

    /// After the clock has been set back, stored times later than `now` would block sending until they passed.
    fn clamp_times(&mut self, now: Timestamp) {
        let send_times = self.sent.iter_mut().map(|(sent_at, _)| sent_at);
        for time in send_times.chain(&mut self.first_sent_at).chain(&mut self.rate_limited_at) {
            *time = now.min(*time);
        }
        if self.last_login_at > now {
            (self.half_minute_logins, self.hourly_logins, self.last_login_at) = Default::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{TrafficClass::*, *};

    const START: Timestamp = Timestamp::EPOCH;
    const MILLISECOND: Duration = Duration::from_millis(1);

    fn create_peer(number: i64) -> PeerId {
        PeerId(i128::from(number).to_be_bytes())
    }

    fn generate_times(start: Timestamp, length: Duration, step_ms: usize) -> impl Iterator<Item = Timestamp> {
        (start.as_millis()..(start + length).as_millis()).step_by(step_ms).map(Timestamp::from_millis)
    }

    /// Returns the most `times` in any window of length `period`.
    fn count_peak(times: &[Timestamp], period: Duration) -> usize {
        let count_from = |index: usize| times[index..].partition_point(|&time| time < times[index] + period);
        (0..times.len()).map(count_from).max().unwrap_or(0)
    }

    #[test]
    fn continuous_acks_leave_capacity_for_messages_at_any_identity_age() {
        let mut state = RateLimitState::default();
        let ack_counts = [0, 1, 2].map(|hour| {
            let times = generate_times(START + hour * HOUR, HOUR, 1000);
            times.filter(|&now| state.try_send(Ack, create_peer(now.as_millis()), now)).count()
        });
        assert_eq!(ack_counts, [4, 12, 600]);
        let now = START + 3 * HOUR - MILLISECOND;
        assert_eq!((0..100).filter(|&peer| state.try_send(Message, create_peer(peer), now)).count(), 45);
    }

    #[test]
    fn no_mix_of_traffic_and_logins_reaches_a_limit_or_a_ban() {
        let (mut state, classes) = (RateLimitState::default(), [LowPriorityAck, Ack, Message]);
        let send_times = Vec::from_iter(generate_times(START, 4 * HOUR, 401).filter(|&now| {
            state.try_send(classes[now.as_millis() as usize % 3], create_peer(now.as_millis()), now)
        }));
        assert_eq!((count_peak(&send_times, MINUTE), count_peak(&send_times, HOUR)), (45, 900));
        let login_times =
            Vec::from_iter(generate_times(START, 4 * HOUR, 401).filter(|&now| state.try_log_in(now)));
        assert!(count_peak(&login_times, MINUTE) < 5 && (60..100).contains(&count_peak(&login_times, HOUR)));
    }

    #[test]
    fn ack_limits_are_lowered_when_the_relay_treats_an_old_identity_as_new() {
        let count_acks_after = |rejection| {
            let mut state = RateLimitState { first_sent_at: Some(START), ..RateLimitState::default() };
            state.record_rate_limit_error(rejection, START + 24 * HOUR);
            let now = START + 24 * HOUR + ACK_SUPPRESSION_PERIOD;
            (0..30).filter(|&peer| state.try_send(Ack, create_peer(peer), now)).count()
        };
        assert_eq!(count_acks_after(RelayRejection::NewIdentityRateLimited), 4);
        assert_eq!(count_acks_after(RelayRejection::RateLimited), 30);
    }

    #[test]
    fn rate_limit_error_suppresses_acks_temporarily_and_no_message() {
        let mut state = RateLimitState { rate_limited_at: Some(START), ..RateLimitState::default() };
        let suppression_end = START + ACK_SUPPRESSION_PERIOD;
        assert!(!state.try_send(Ack, create_peer(0), suppression_end - MILLISECOND));
        assert!(state.try_send(Message, create_peer(0), suppression_end - MILLISECOND));
        assert!(state.try_send(Ack, create_peer(0), suppression_end));
    }
}
