//! One sort of request for one member, from the queue to the answer.

use capi_label_sync_access::Failure;
use jiff::Timestamp;

use crate::engine::failures::Failures;

#[derive(Debug, Default)]
enum State<T> {
    /// Until a plan needs the request.
    #[default]
    Idle,
    /// Its name is in a lane, until its turn comes.
    Queued,
    /// Until the answer, with what will be needed then.
    InFlight(T),
    /// It failed. From `until` on this is as good as `Idle`.
    Backoff { until: Timestamp },
}

#[derive(Debug)]
pub struct Side<T> {
    state: State<T>,
    failures: Failures,
}

impl<T> Default for Side<T> {
    fn default() -> Self {
        Self { state: State::Idle, failures: Failures::default() }
    }
}

impl<T> Side<T> {
    pub fn failures(&self) -> Failures {
        self.failures
    }

    pub fn is_in_flight(&self) -> bool {
        matches!(self.state, State::InFlight(_))
    }

    /// When its backoff ends, if it hasn't yet.
    pub fn retry_at(&self, now: Timestamp) -> Option<Timestamp> {
        match self.state {
            State::Backoff { until } if until > now => Some(until),
            _ => None,
        }
    }

    pub fn in_flight(&self) -> Option<&T> {
        if let State::InFlight(request) = &self.state { Some(request) } else { None }
    }

    /// Ends a request that neither succeeded nor counts as a failure. The next may start at once.
    pub fn start_over(&mut self) {
        self.state = State::Idle;
    }

    pub fn may_start(&self, now: Timestamp) -> bool {
        !self.is_in_flight() && self.retry_at(now).is_none()
    }

    /// Counts it as queued, if it may start and isn't yet. Says whether its name is to be put in a lane.
    pub fn join_queue(&mut self, now: Timestamp) -> bool {
        if !self.may_start(now) || matches!(self.state, State::Queued) {
            return false;
        }
        self.state = State::Queued;
        true
    }

    pub fn leave_queue(&mut self) {
        if matches!(self.state, State::Queued) {
            self.state = State::Idle;
        }
    }

    pub fn start(&mut self, request: T) {
        self.state = State::InFlight(request);
    }

    /// Returns what was in flight, if it succeeded.
    pub fn finish(&mut self, failure: Option<Failure>, now: Timestamp) -> Option<T> {
        match (std::mem::take(&mut self.state), failure) {
            (State::InFlight(request), None) => {
                self.failures = Failures::default();
                return Some(request);
            }
            (State::InFlight(_), Some(failure)) => {
                self.state = State::Backoff { until: self.failures.add(failure, now) };
            }
            // The answer is for an earlier member of this name.
            (other, _) => self.state = other,
        }
        None
    }

    /// A newer version of the object has come, which is all that a lost race was waiting for.
    pub fn object_changed(&mut self) {
        if self.failures.is_a_lost_race() {
            self.end_backoff();
        }
    }

    pub fn forget_failures(&mut self) {
        self.failures = Failures::default();
        self.end_backoff();
    }

    fn end_backoff(&mut self) {
        if matches!(self.state, State::Backoff { .. }) {
            self.state = State::Idle;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::at;

    fn failed(failure: Failure, times: u32) -> Side<()> {
        let mut side = Side::default();
        for _ in 0..times {
            side.start(());
            assert_eq!(side.finish(Some(failure), at(0)), None);
        }
        side
    }

    #[test]
    fn it_is_queued_once_and_not_while_in_flight_or_backing_off() {
        let mut side = Side::default();
        assert!(side.join_queue(at(0)) && !side.join_queue(at(0)));
        side.leave_queue();
        side.start("write");
        assert!(!side.join_queue(at(0)));
        side.finish(Some(Failure::Throttled), at(0));
        assert!(!side.join_queue(at(99)) && side.join_queue(at(100)));
        side.start("again");
        assert_eq!(side.finish(None, at(200)), Some("again"));
        assert_eq!(side.failures().count(), 0);
    }

    #[test]
    fn a_newer_object_ends_the_wait_of_the_first_two_lost_races_only() {
        for (failure, times, may_start) in
            [(Failure::Conflict, 2, true), (Failure::Conflict, 3, false), (Failure::Throttled, 1, false)]
        {
            let mut side = failed(failure, times);
            side.object_changed();
            assert_eq!(side.may_start(at(0)), may_start, "{failure:?}, {times} times");
        }
    }

    #[test]
    fn an_answer_that_it_never_asked_for_changes_nothing() {
        let mut side = Side::<()>::default();
        side.join_queue(at(0));
        side.finish(Some(Failure::Throttled), at(0));
        assert!(side.may_start(at(0)) && !side.join_queue(at(0)));
    }
}
