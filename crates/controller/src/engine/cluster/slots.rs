//! How many requests of one sort a Cluster may have under way.

use std::collections::VecDeque;
use std::time::Duration;

use capi_label_sync_access::Failure;
use capi_label_sync_plan::after;
use jiff::Timestamp;

pub const SLOTS: usize = 16;
/// They rest for this long whenever as many requests as there are slots have failed in a row.
const REST: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Slots {
    in_use: usize,
    failures: usize,
    rests_until: Option<Timestamp>,
}

impl Slots {
    pub fn in_use(&self) -> usize {
        self.in_use
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    /// If there is room, gives a slot to the first in the queue that `start` makes a request of.
    pub fn fill_from<T, R>(
        &mut self,
        queue: &mut VecDeque<T>,
        now: Timestamp,
        mut start: impl FnMut(&T) -> Option<R>,
    ) -> Option<R> {
        if self.in_use >= SLOTS || self.rests_until.is_some_and(|until| until > now) {
            return None;
        }
        while let Some(next) = queue.pop_front() {
            if let Some(request) = start(&next) {
                self.in_use += 1;
                return Some(request);
            }
        }
        None
    }

    /// Returns until when they rest, if this failure starts a rest.
    pub fn release(&mut self, failure: Option<Failure>, now: Timestamp) -> Option<Timestamp> {
        self.in_use = self.in_use.saturating_sub(1);
        self.failures = if failure.is_some_and(|failure| !failure.is_race()) { self.failures + 1 } else { 0 };
        if self.failures < SLOTS {
            return None;
        }
        self.failures = 0;
        self.rests_until = Some(after(now, REST));
        self.rests_until
    }

    pub fn forget_failures(&mut self) {
        self.failures = 0;
        self.rests_until = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::at;

    fn fill(slots: &mut Slots, ms: i64) -> usize {
        let mut queue = (0..100).collect();
        std::iter::from_fn(|| slots.fill_from(&mut queue, at(ms), |number| Some(*number))).count()
    }

    #[test]
    fn one_that_no_longer_needs_its_turn_takes_no_slot() {
        let mut slots = Slots::default();
        let first_even = slots.fill_from(&mut [1, 3, 4, 6].into(), at(0), |n| (n % 2 == 0).then_some(*n));
        assert_eq!(first_even, Some(4));
        assert_eq!(fill(&mut slots, 0), 15);
    }

    #[test]
    fn sixteen_failures_in_a_row_bring_a_rest_and_lost_races_do_not() {
        for (failure, rests_until, admitted) in
            [(Failure::Throttled, Some(at(1000)), 0), (Failure::Conflict, None, 16)]
        {
            let mut slots = Slots::default();
            assert_eq!(fill(&mut slots, 0), 16);
            let rests: Vec<_> = (0..16).filter_map(|_| slots.release(Some(failure), at(0))).collect();
            assert_eq!(rests, Vec::from_iter(rests_until));
            assert_eq!(fill(&mut slots, 999), admitted);
            assert_eq!(fill(&mut slots, 1000), 16 - admitted);
        }
    }
}
