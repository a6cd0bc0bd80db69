//! How many requests of one sort a Cluster may have under way.

use std::time::Duration;

use capi_label_sync_access::Failure;
use capi_label_sync_plan::after;
use jiff::Timestamp;

pub const SLOTS: usize = 16;
/// They rest for this long whenever as many requests as there are slots have failed in a row.
const REST: Duration = Duration::from_secs(1);

/// Failures in a row, and the rest that they bring.
#[derive(Debug, Default)]
pub struct Streak {
    failures: usize,
    rests_until: Option<Timestamp>,
}

impl Streak {
    pub fn is_resting(&self, now: Timestamp) -> bool {
        self.rests_until.is_some_and(|until| until > now)
    }

    /// Returns until when to rest, if this failure starts a rest.
    pub fn fail(&mut self, now: Timestamp) -> Option<Timestamp> {
        self.failures += 1;
        if self.failures < SLOTS {
            return None;
        }
        *self = Self { failures: 0, rests_until: Some(after(now, REST)) };
        self.rests_until
    }
}

#[derive(Debug, Default)]
pub struct Slots {
    in_use: usize,
    streak: Streak,
}

impl Slots {
    pub fn in_use(&self) -> usize {
        self.in_use
    }

    pub fn is_failing(&self) -> bool {
        self.streak.failures > 0
    }

    /// If there is room, gives a slot to the first in the queue that `start` makes a request of.
    pub fn fill_from<T, R>(
        &mut self,
        mut next: impl FnMut() -> Option<T>,
        now: Timestamp,
        mut start: impl FnMut(&T) -> Option<R>,
    ) -> Option<R> {
        if self.in_use >= SLOTS || self.streak.is_resting(now) {
            return None;
        }
        while let Some(next) = next() {
            if let Some(request) = start(&next) {
                self.in_use += 1;
                return Some(request);
            }
        }
        None
    }

    /// Returns until when they rest, if this failure starts a rest. A lost race or a rejection shows that the
    /// server is well.
    pub fn release(&mut self, failure: Option<Failure>, now: Timestamp) -> Option<Timestamp> {
        self.in_use = self.in_use.saturating_sub(1);
        if failure.is_some_and(|failure| !failure.is_race() && !failure.is_rejection()) {
            return self.streak.fail(now);
        }
        self.streak.failures = 0;
        None
    }

    pub fn forget_failures(&mut self) {
        self.streak = Streak::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::at;

    fn fill(slots: &mut Slots, ms: i64) -> usize {
        let mut queue = 0..100;
        std::iter::from_fn(|| slots.fill_from(|| queue.next(), at(ms), |number| Some(*number))).count()
    }

    #[test]
    fn one_that_no_longer_needs_its_turn_takes_no_slot() {
        let mut slots = Slots::default();
        let mut queue = [1, 3, 4, 6].into_iter();
        let first_even = slots.fill_from(|| queue.next(), at(0), |n| (n % 2 == 0).then_some(*n));
        assert_eq!(first_even, Some(4));
        assert_eq!(fill(&mut slots, 0), 15);
    }

    #[test]
    fn sixteen_failures_in_a_row_bring_a_rest_and_lost_races_or_rejections_do_not() {
        for (failure, rests_until, admitted) in [
            (Failure::Throttled, Some(at(1000)), 0),
            (Failure::Conflict, None, 16),
            (Failure::Rejected(422), None, 16),
        ] {
            let mut slots = Slots::default();
            assert_eq!(fill(&mut slots, 0), 16);
            let rests: Vec<_> = (0..16).filter_map(|_| slots.release(Some(failure), at(0))).collect();
            assert_eq!(rests, Vec::from_iter(rests_until));
            assert_eq!(fill(&mut slots, 999), admitted);
            assert_eq!(fill(&mut slots, 1000), 16 - admitted);
        }
    }
}
