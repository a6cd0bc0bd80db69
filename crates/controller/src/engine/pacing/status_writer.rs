//! The writes of one budget's status, and which Clusters that is sure to list.

use std::collections::BTreeSet;
use std::time::Duration;

use capi_label_sync_access::Failure;
use capi_label_sync_api::Uid;
use capi_label_sync_api::view::Meta;
use capi_label_sync_plan::after;
use capi_label_sync_plan::budget::ClusterId;
use jiff::Timestamp;

use crate::engine::due::Due;
use crate::engine::failures::Failures;

const WRITE_PERIOD: Duration = Duration::from_secs(1);
/// Just after a start, the stored counts are truer than ours. They stand for this long at most.
const CONNECTING: Duration = Duration::from_secs(10);

/// How the status differs from the stored one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    No,
    /// Perhaps only because a Cluster is still connecting.
    Doubtful,
    Yes,
}

#[derive(Debug)]
enum State {
    Idle,
    /// With the Clusters that it lists.
    InFlight(BTreeSet<ClusterId>),
    /// Only a Cluster that waits for its place may cut this short.
    Resting {
        until: Timestamp,
    },
    Backoff {
        until: Timestamp,
    },
}

#[derive(Debug)]
pub struct StatusWriter {
    budget: Uid,
    first_seen: Timestamp,
    stored: BTreeSet<ClusterId>,
    state: State,
    failures: Failures,
}

impl StatusWriter {
    pub fn new(budget: &Meta, stored: BTreeSet<ClusterId>, now: Timestamp) -> Self {
        Self {
            budget: budget.uid.clone(),
            first_seen: now,
            stored,
            state: State::Idle,
            failures: Failures::default(),
        }
    }

    pub fn is_for(&self, budget: &Meta) -> bool {
        self.budget == budget.uid
    }

    /// Our Clusters that the status lists, whatever becomes of a write that is under way or got no answer.
    pub fn stored(&self) -> &BTreeSet<ClusterId> {
        &self.stored
    }

    pub fn is_failing(&self) -> bool {
        self.failures.worth_telling().is_some()
    }

    /// `taken` are the Clusters that the status should list.
    pub fn due(&self, taken: &BTreeSet<ClusterId>, news: News, now: Timestamp) -> Due {
        let is_awaited = !taken.is_subset(&self.stored);
        match self.state {
            _ if news == News::No && !is_awaited => Due::No,
            State::InFlight(_) => Due::No,
            State::Idle if news == News::Doubtful && *taken == self.stored => {
                Due::not_before(Some(after(self.first_seen, CONNECTING)), now)
            }
            State::Resting { until } if !is_awaited => Due::not_before(Some(until), now),
            State::Backoff { until } => Due::not_before(Some(until), now),
            State::Idle | State::Resting { .. } => Due::Now,
        }
    }

    pub fn start(&mut self, taken: BTreeSet<ClusterId>) {
        self.stored.retain(|cluster| taken.contains(cluster));
        self.state = State::InFlight(taken);
    }

    pub fn finish(&mut self, failure: Option<Failure>, now: Timestamp) {
        let State::InFlight(sent) = std::mem::replace(&mut self.state, State::Idle) else { return };
        if let Some(failure) = failure {
            self.state = State::Backoff { until: self.failures.add(failure, now) };
        } else {
            self.stored = sent;
            self.failures = Failures::default();
            self.state = State::Resting { until: after(now, WRITE_PERIOD) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::{at, namespace};

    fn clusters(names: &[&str]) -> BTreeSet<ClusterId> {
        names.iter().map(|name| ClusterId::new(&namespace(), &(*name).into())).collect()
    }

    #[test]
    fn a_write_with_no_answer_stores_nothing_and_may_have_dropped_a_cluster() {
        let mut writer = StatusWriter::new(&Meta::default(), clusters(&["a", "b"]), at(0));
        writer.start(clusters(&["b", "c"]));
        writer.finish(Some(Failure::TimedOut), at(0));
        assert_eq!(*writer.stored(), clusters(&["b"]));
        assert_eq!(
            writer.due(&clusters(&["a"]), News::No, at(100)),
            Due::Now,
            "though the status looks right"
        );
    }

    #[test]
    fn only_a_new_place_is_written_without_a_rest() {
        let mut writer = StatusWriter::new(&Meta::default(), clusters(&[]), at(0));
        writer.start(clusters(&["a"]));
        writer.finish(None, at(0));
        assert_eq!(writer.due(&clusters(&["a"]), News::No, at(10)), Due::No);
        assert_eq!(writer.due(&clusters(&[]), News::Yes, at(10)), Due::At(at(1000)));
        assert_eq!(writer.due(&clusters(&["b"]), News::Yes, at(10)), Due::Now);
    }
}
