//! Counting events over a sliding window.

use doorkeep_domain::Timestamp;
use serde::{Deserialize, Serialize};

const BUCKET_COUNT: i64 = 60;

/// Counts the events of the last `SECONDS` in at most 61 buckets. Stored with postcard.
///
/// A bucket expires with its last event. So a limit is never exceeded in any span, and capacity
/// returns at most a sixtieth of the span late.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlidingWindow<const SECONDS: i64>(Vec<Bucket>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Bucket {
    last_millis: i64,
    count: u64,
}

impl<const SECONDS: i64> SlidingWindow<SECONDS> {
    const SPAN_MILLIS: i64 = SECONDS * 1000;
    const BUCKET_MILLIS: i64 = Self::SPAN_MILLIS / BUCKET_COUNT;

    pub fn count(&self, now: Timestamp) -> u64 {
        let start = now.as_millis() - Self::SPAN_MILLIS;
        self.0.iter().filter(|bucket| bucket.last_millis > start).map(|bucket| bucket.count).sum()
    }

    pub fn add(&mut self, time: Timestamp) {
        let millis = time.as_millis();
        self.0.retain(|bucket| bucket.last_millis > millis - Self::SPAN_MILLIS);
        match self.0.last_mut() {
            // An event dated before the newest bucket joins it, so a clock set back frees nothing.
            Some(bucket) if millis / Self::BUCKET_MILLIS <= bucket.last_millis / Self::BUCKET_MILLIS => {
                *bucket = Bucket { last_millis: bucket.last_millis.max(millis), count: bucket.count + 1 };
            }
            _ => self.0.push(Bucket { last_millis: millis, count: 1 }),
        }
    }

    /// Adds an event if that keeps the count within `limit`.
    pub fn try_add(&mut self, time: Timestamp, limit: u64) -> bool {
        let has_capacity = self.count(time) < limit;
        if has_capacity {
            self.add(time);
        }
        has_capacity
    }

    /// Adds `offset_millis` to the time of each event later than `after`.
    pub(crate) fn shift_events(&mut self, offset_millis: i64, after: Timestamp) {
        let later = self.0.iter_mut().filter(|bucket| bucket.last_millis > after.as_millis());
        later.for_each(|bucket| bucket.last_millis += offset_millis);
    }
}

#[cfg(test)]
mod tests {
    use doorkeep_domain::{DAY, HOUR, MINUTE};

    use super::*;

    fn generate_times(hour_count: i64, step_millis: usize) -> impl Iterator<Item = Timestamp> {
        (0..hour_count * 3_600_000).step_by(step_millis).map(Timestamp::from_millis)
    }

    #[test]
    fn no_hour_exceeds_the_limit() {
        let mut window = SlidingWindow::<3600>::default();
        let accepted = Vec::from_iter(generate_times(5, 7_001).filter(|&time| window.try_add(time, 10)));
        assert_eq!(accepted.len(), 50);
        assert!(accepted.windows(11).all(|run| run[10].duration_since(run[0]) >= HOUR));
    }

    #[test]
    fn bucket_count_is_bounded() {
        let mut window = SlidingWindow::<3600>::default();
        generate_times(3, 100).for_each(|time| window.add(time));
        assert!(window.0.len() <= 61);
    }

    #[test]
    fn clock_set_back_frees_no_capacity() {
        let mut window = SlidingWindow::<3600>::default();
        assert!(window.try_add(Timestamp::EPOCH + DAY, 1));
        assert!(!window.try_add(Timestamp::EPOCH + MINUTE, 1));
    }
}
