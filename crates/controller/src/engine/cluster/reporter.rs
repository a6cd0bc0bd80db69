//! When a group is summed and its report written, and which Events go with a write.

use std::time::Duration;

use capi_label_sync_access::Failure;
use capi_label_sync_api::report::{Change, ReportStatus};
use capi_label_sync_plan::after;
use jiff::Timestamp;

use super::notice::{self, Wants};
use crate::engine::due::Due;
use crate::engine::event::Notice;
use crate::engine::failures::Failures;

const PERIOD: Duration = Duration::from_secs(1);
/// Writes that start or end a change may run this far ahead of one a period. A reader who sees `Synced`
/// must not be looking at the change before.
const BURST: Duration = Duration::from_secs(2);
/// Summing takes time for each member, so a large group is summed less often.
const REVIEW_PER_MEMBER: Duration = Duration::from_micros(100);
const SMALL_GROUP: u32 = 100;

/// How far a write may run ahead of the rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// It changes a pool's record, or adds a lead. Labels wait for that, so it waits for nothing.
    Record,
    /// It starts or ends a change.
    Verdict,
    Progress,
}

impl Urgency {
    pub fn of_status(before: Option<&ReportStatus>, after: &ReportStatus) -> Self {
        let is_same_change = before.is_some_and(|before| {
            before.is_synced() == after.is_synced()
                && before.inputs.group == after.inputs.group
                && before.inputs.global_policies == after.inputs.global_policies
        });
        if is_same_change { Self::Progress } else { Self::Verdict }
    }
}

#[derive(Debug, Default)]
enum Write {
    #[default]
    Idle,
    InFlight {
        /// The Events to send if it succeeds.
        notices: Vec<Notice>,
        /// The Nodes have changed whether or not a report says so.
        if_failed: Option<Notice>,
    },
    Backoff {
        until: Timestamp,
    },
}

#[derive(Debug, Default)]
pub struct GroupReporter {
    is_stale: bool,
    /// When it goes stale by itself.
    stale_at: Option<Timestamp>,
    next_review: Option<Timestamp>,
    /// When the writes so far would have ended at one a period.
    paid_until: Option<Timestamp>,
    write: Write,
    failures: Failures,
    /// What was last said to be synced.
    announced: Wants,
}

impl GroupReporter {
    pub fn new(stored: Option<&ReportStatus>) -> Self {
        let synced = stored.filter(|status| status.is_synced());
        Self { announced: synced.map(Wants::of).unwrap_or_default(), ..Self::default() }
    }

    pub fn touch(&mut self) {
        self.is_stale = true;
    }

    /// Holds until the next review.
    pub fn touch_at(&mut self, at: Timestamp) {
        self.stale_at = Some(at);
    }

    pub fn plan_changed(&mut self) {
        self.is_stale = true;
        self.next_review = None;
    }

    pub fn review_due(&self, now: Timestamp) -> Due {
        match self.write {
            _ if !self.is_stale && self.stale_at.is_none_or(|at| at > now) => Due::No,
            Write::InFlight { .. } => Due::No,
            Write::Idle => Due::not_before(self.next_review, now),
            Write::Backoff { until } => Due::not_before(self.next_review.max(Some(until)), now),
        }
    }

    pub fn reviewed(&mut self, members: usize, now: Timestamp) {
        let size = u32::try_from(members).unwrap_or(u32::MAX).max(SMALL_GROUP);
        self.is_stale = false;
        self.stale_at = None;
        self.next_review = Some(after(now, REVIEW_PER_MEMBER.saturating_mul(size)));
    }

    pub fn write_due(&self, urgency: Urgency, now: Timestamp) -> Due {
        let earliest = match urgency {
            Urgency::Record => None,
            Urgency::Verdict => self.paid_until.map(|paid| paid.checked_sub(BURST).unwrap_or(paid)),
            Urgency::Progress => self.paid_until,
        };
        Due::not_before(earliest, now)
    }

    /// `ended` is the change that ends with this status.
    pub fn start_write(
        &mut self,
        before: Option<&ReportStatus>,
        status: &ReportStatus,
        ended: Option<&Change>,
        now: Timestamp,
    ) {
        let paid = self.paid_until.map_or(now, |paid| paid.clamp(now, after(now, BURST)));
        self.paid_until = Some(after(paid, PERIOD));
        self.write = Write::InFlight {
            notices: notice::between(before, status, &self.announced, ended),
            if_failed: ended.map(notice::changed),
        };
    }

    /// `result` has the status as it was stored. Returns the Events that are now true.
    pub fn finish_write(
        &mut self,
        result: Result<Option<&ReportStatus>, Failure>,
        now: Timestamp,
    ) -> Vec<Notice> {
        let (notices, if_failed) = match std::mem::take(&mut self.write) {
            Write::InFlight { notices, if_failed } => (notices, if_failed),
            Write::Idle | Write::Backoff { .. } => (Vec::new(), None),
        };
        let stored = match result {
            Ok(stored) => stored,
            Err(failure) => {
                self.write = Write::Backoff { until: self.failures.add(failure, now) };
                return Vec::from_iter(if_failed);
            }
        };
        self.failures = Failures::default();
        if let Some(status) = stored.filter(|status| status.is_synced()) {
            self.announced = Wants::of(status);
        }
        notices
    }
}

#[cfg(test)]
mod tests {
    use capi_label_sync_api::report::Condition;
    use capi_label_sync_api::view::Meta;

    use super::*;
    use crate::engine::fixtures::at;

    fn status(is_synced: bool) -> ReportStatus {
        let mut status = ReportStatus::default();
        status.taints = vec!["gpu=:NoSchedule".into()];
        status.conditions =
            vec![Condition::new(Condition::SYNCED, is_synced, ("", String::new()), &[], at(0))];
        status
    }

    fn write(reporter: &mut GroupReporter, status: &ReportStatus, failure: Option<Failure>) -> usize {
        reporter.start_write(None, status, None, at(0));
        reporter.finish_write(failure.map_or(Ok(Some(status)), Err), at(0)).len()
    }

    #[test]
    fn progress_is_written_once_a_second_a_verdict_may_run_two_ahead_and_a_record_never_waits() {
        let mut reporter = GroupReporter::default();
        let dues = |reporter: &GroupReporter| {
            [Urgency::Progress, Urgency::Verdict, Urgency::Record].map(|it| reporter.write_due(it, at(0)))
        };
        write(&mut reporter, &status(false), None);
        assert_eq!(dues(&reporter), [Due::At(at(1000)), Due::Now, Due::Now]);
        for _ in 0..10 {
            write(&mut reporter, &status(false), None);
        }
        assert_eq!(dues(&reporter), [Due::At(at(3000)), Due::At(at(1000)), Due::Now]);
        assert_eq!(Urgency::of_status(Some(&status(false)), &status(false)), Urgency::Progress);
        assert_eq!(Urgency::of_status(Some(&status(false)), &status(true)), Urgency::Verdict);
    }

    #[test]
    fn synced_is_announced_once_and_only_when_the_report_has_been_stored() {
        let mut reporter = GroupReporter::default();
        assert_eq!(write(&mut reporter, &status(true), Some(Failure::Throttled)), 0);
        assert_eq!(write(&mut reporter, &status(true), None), 1);
        assert_eq!(write(&mut reporter, &status(true), None), 0);
        let mut after_a_restart = GroupReporter::new(Some(&status(true)));
        assert_eq!(write(&mut after_a_restart, &status(true), None), 0);
    }

    #[test]
    fn a_change_has_one_event_and_it_says_synced_only_with_a_stored_report_that_does() {
        let change = Change { time: at(0), nodes: 1, disruptive: true, keys: Vec::new(), truncated: false };
        for (is_synced, failure, reason) in
            [(true, None, "Synced"), (false, None, "Changed"), (true, Some(Failure::Throttled), "Changed")]
        {
            let mut reporter = GroupReporter::default();
            let status = status(is_synced);
            reporter.start_write(None, &status, Some(&change), at(0));
            let notices = reporter.finish_write(failure.map_or(Ok(Some(&status)), Err), at(0));
            let events = notices.into_iter().map(|it| it.on(("v1", "Node"), &Meta::default(), at(0)));
            let events: Vec<_> = events.map(|it| (it.type_.unwrap(), it.reason.unwrap())).collect();
            assert_eq!(events, [("Warning".to_owned(), reason.to_owned())]);
        }
    }

    #[test]
    fn a_large_group_is_summed_less_often_unless_its_plan_changes() {
        let mut reporter = GroupReporter::default();
        reporter.reviewed(5000, at(0));
        assert_eq!(reporter.review_due(at(1)), Due::No);
        reporter.touch();
        assert_eq!(reporter.review_due(at(1)), Due::At(at(500)));
        reporter.plan_changed();
        assert_eq!(reporter.review_due(at(1)), Due::Now);
    }
}
