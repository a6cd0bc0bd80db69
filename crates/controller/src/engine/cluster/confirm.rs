//! The live read of a group, its Cluster and its policies that must come before a removal.

use capi_label_sync_access::Failure;
use jiff::Timestamp;

use crate::engine::due::Due;
use crate::engine::failures::Failures;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    /// Until a member wants a read.
    #[default]
    Idle,
    /// Until it starts.
    Wanted { not_before: Option<Timestamp> },
    /// Until the answer. Those that it doesn't satisfy ask again then.
    Reading { since: Timestamp },
    /// The plan changed during the read, so its answer will prove nothing.
    Outdated,
    /// As `Idle`, but the next read has to wait.
    Failed { until: Timestamp },
}

#[derive(Debug, Default)]
pub struct Confirmation {
    state: State,
    /// When the last read that agreed with the plan began. It stands while a later one is under way.
    confirmed: Option<Timestamp>,
    failures: Failures,
}

impl Confirmation {
    /// Whether a removal that was first planned at this time may go ahead.
    pub fn covers(&self, since: Timestamp) -> bool {
        self.confirmed.is_some_and(|began| began >= since)
    }

    pub fn failure(&self) -> Option<Failure> {
        self.failures.worth_telling()
    }

    pub fn want(&mut self) {
        self.state = match self.state {
            State::Idle => State::Wanted { not_before: None },
            State::Failed { until } => State::Wanted { not_before: Some(until) },
            other => other,
        };
    }

    pub fn plan_changed(&mut self) {
        self.confirmed = None;
        self.failures = Failures::default();
        self.state = match self.state {
            State::Idle | State::Failed { .. } => State::Idle,
            State::Wanted { .. } => State::Wanted { not_before: None },
            State::Reading { .. } | State::Outdated => State::Outdated,
        };
    }

    pub fn due(&self, now: Timestamp) -> Due {
        match self.state {
            State::Wanted { not_before } => Due::not_before(not_before, now),
            _ => Due::No,
        }
    }

    pub fn start(&mut self, now: Timestamp) {
        self.state = State::Reading { since: now };
    }

    /// `result` says whether the live objects were the ones planned from.
    pub fn finish(&mut self, result: Result<bool, Failure>, now: Timestamp) {
        self.state = match (self.state, result) {
            (State::Reading { since }, Ok(true)) => {
                self.confirmed = Some(since);
                self.failures = Failures::default();
                State::Idle
            }
            // With no failure, our copy is behind, and its watch is about to say so.
            (State::Reading { .. }, _) => {
                State::Failed { until: self.failures.add(result.err().unwrap_or(Failure::Conflict), now) }
            }
            (State::Outdated, _) => State::Idle,
            (other, _) => other,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::at;

    fn reading_since(ms: i64) -> Confirmation {
        let mut confirmation = Confirmation::default();
        assert_eq!(confirmation.due(at(ms)), Due::No);
        confirmation.want();
        assert_eq!(confirmation.due(at(ms)), Due::Now);
        confirmation.start(at(ms));
        confirmation
    }

    #[test]
    fn a_read_covers_only_the_removals_planned_before_it_began() {
        let mut confirmation = reading_since(10);
        confirmation.want();
        assert_eq!(confirmation.due(at(15)), Due::No, "one read at a time");
        assert!(!confirmation.covers(at(10)));
        confirmation.finish(Ok(true), at(20));
        assert!(confirmation.covers(at(10)) && !confirmation.covers(at(11)));
        confirmation.plan_changed();
        assert!(!confirmation.covers(at(10)));
    }

    #[test]
    fn a_read_of_an_earlier_plan_proves_nothing() {
        let mut confirmation = reading_since(10);
        confirmation.plan_changed();
        confirmation.finish(Ok(true), at(20));
        assert!(!confirmation.covers(at(0)));
        confirmation.want();
        assert_eq!(confirmation.due(at(20)), Due::Now);
    }

    #[test]
    fn a_read_that_disagrees_or_fails_is_tried_again_later_and_only_a_failure_is_told() {
        for (result, told) in [(Ok(false), None), (Err(Failure::Forbidden), Some(Failure::Forbidden))] {
            let mut confirmation = reading_since(10);
            confirmation.finish(result, at(20));
            confirmation.want();
            assert!(!confirmation.covers(at(0)));
            assert_eq!(confirmation.due(at(20)), Due::At(at(120)));
            assert_eq!(confirmation.failure(), told);
        }
    }
}
