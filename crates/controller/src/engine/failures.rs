//! The failures in a row of one request that is being retried.

use std::time::Duration;

use capi_label_sync_access::Failure;
use capi_label_sync_plan::after;
use jiff::Timestamp;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, Default)]
pub struct Failures {
    count: u32,
    last: Option<Failure>,
}

impl Failures {
    /// Returns when the next try may start. One that comes before the management server's Retry-After
    /// fails unsent, in the connection.
    pub fn add(&mut self, failure: Failure, now: Timestamp) -> Timestamp {
        // A request that timed out has had its wait.
        let doublings = if failure == Failure::TimedOut { 0 } else { self.count.min(5) };
        self.count = self.count.saturating_add(1);
        self.last = Some(failure);
        after(now, LONGEST_WAIT.min(FIRST_WAIT * (1 << doublings)))
    }

    pub fn count(self) -> u32 {
        self.count
    }

    /// Whether a newer version of the object is all that the next try waits for.
    pub fn is_a_lost_race(self) -> bool {
        self.count < 3 && self.last.is_some_and(Failure::is_race)
    }

    /// How many there were, if the last was a change that someone else made first.
    pub fn conflicts(self) -> u32 {
        if self.last == Some(Failure::Conflict) { self.count } else { 0 }
    }

    /// The last failure, once it is more than a race.
    pub fn worth_telling(self) -> Option<Failure> {
        self.last.filter(|failure| !failure.is_race() || self.count > 5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::at;

    #[test]
    fn the_wait_doubles_up_to_3_s_but_not_after_a_timeout() {
        let mut failures = Failures::default();
        let waits: Vec<_> =
            (0..100).map(|_| failures.add(Failure::Throttled, at(0)).as_millisecond()).collect();
        assert_eq!(waits[..7], [100, 200, 400, 800, 1600, 3000, 3000]);
        assert_eq!(waits[99], 3000);
        assert_eq!(failures.add(Failure::TimedOut, at(0)), at(100));
    }

    #[test]
    fn a_race_is_told_only_from_the_sixth_time_and_anything_else_at_once() {
        let after_failing = |failure, times| {
            let mut failures = Failures::default();
            for _ in 0..times {
                failures.add(failure, at(0));
            }
            failures.worth_telling()
        };
        assert_eq!(after_failing(Failure::Conflict, 5), None);
        assert_eq!(after_failing(Failure::Conflict, 6), Some(Failure::Conflict));
        assert_eq!(after_failing(Failure::Forbidden, 1), Some(Failure::Forbidden));
    }
}
