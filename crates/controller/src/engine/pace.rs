//! Small pieces of bookkeeping about time and order.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use capi_label_sync_access::Failure;
use capi_label_sync_api::{ResourceVersion, Uid};
use jiff::Timestamp;

use super::later;

/// The answer to a write arrives before the watch shows it. These keep the watch from taking us back in time.
#[derive(Debug, Default)]
pub(super) struct Floors(HashMap<Uid, ResourceVersion>);

impl Floors {
    pub(super) fn raise(&mut self, uid: &Uid, version: &ResourceVersion) {
        self.0.insert(uid.clone(), version.clone());
    }

    /// Whether a watch event is as new as our last write of that object.
    pub(super) fn admit(&mut self, uid: &Uid, version: &ResourceVersion) -> bool {
        if self.0.get(uid).is_some_and(|floor| version.precedes(floor)) {
            return false;
        }
        self.forget(uid);
        true
    }

    pub(super) fn forget(&mut self, uid: &Uid) {
        self.0.remove(uid);
    }
}

/// The failures of one request that is being retried.
#[derive(Clone, Debug, Default)]
pub(super) struct Retry {
    pub failures: u32,
    last: Option<Failure>,
    not_before: Option<Timestamp>,
}

impl Retry {
    /// The server's Retry-After is ignored: a tenant's server could name any time at all.
    pub(super) fn failed(&mut self, failure: Failure, now: Timestamp) {
        // A request that timed out has had its wait.
        let doublings = if failure == Failure::TimedOut { 0 } else { self.failures.min(5) };
        let wait = Duration::from_millis(100 << doublings).min(Duration::from_secs(3));
        self.failures = self.failures.saturating_add(1);
        (self.last, self.not_before) = (Some(failure), Some(later(now, wait)));
    }

    /// When the next try may start, if not yet.
    pub(super) fn waits_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.not_before.filter(|at| *at > now)
    }

    /// A newer version of the object has come, which is all that a lost race was waiting for.
    pub(super) fn object_changed(&mut self) {
        if self.failures < 3 && self.last.is_some_and(Failure::is_race) {
            self.not_before = None;
        }
    }

    /// The last failure, if the server looked at the write and turned it down.
    pub(super) fn refusal(&self) -> Option<Failure> {
        self.last.filter(|failure| matches!(failure, Failure::Conflict | Failure::Rejected(_)))
    }

    /// The failure, once it is more than a race.
    pub(super) fn worth_telling(&self) -> Option<Failure> {
        self.last.filter(|failure| !failure.is_race() || self.failures > 5)
    }
}

#[derive(Debug)]
pub(super) struct Timers<T>(BTreeSet<(Timestamp, T)>);

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<T: Ord> Timers<T> {
    pub(super) fn set(&mut self, at: Timestamp, what: T) {
        self.0.insert((at, what));
    }

    pub(super) fn cancel(&mut self, at: Timestamp, what: T) {
        self.0.remove(&(at, what));
    }

    pub(super) fn next(&self) -> Option<Timestamp> {
        self.0.first().map(|(at, _)| *at)
    }

    pub(super) fn pop_due(&mut self, now: Timestamp) -> Option<T> {
        self.next().filter(|at| *at <= now).and_then(|_| self.0.pop_first()).map(|(_, what)| what)
    }
}
