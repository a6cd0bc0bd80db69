//! A group's changes and repeated drift, and when each gets its Event.

use capi_label_sync_api::report::{Change, ReportStatus};
use capi_label_sync_api::view::Node;
use capi_label_sync_plan::trail::{Drifts, GroupMemory, Journal, Sighting, is_under_way};
use jiff::Timestamp;

use super::notice;
use crate::engine::event::Notice;

#[derive(Debug)]
pub struct Trail {
    memory: GroupMemory,
    journal: Journal,
    drifts: Drifts,
}

impl Trail {
    pub fn new(stored: Option<&ReportStatus>) -> Self {
        let mut journal = Journal::default();
        journal.recall(stored);
        Self { memory: GroupMemory::new(stored), journal, drifts: Drifts::default() }
    }

    pub fn memory(&mut self) -> &mut GroupMemory {
        &mut self.memory
    }

    pub fn add(&mut self, sighting: Sighting, node: &Node, now: Timestamp) {
        match sighting {
            Sighting::Change(change) => self.journal.add(&change, &node.uid, now),
            Sighting::RepeatedDrift(repair) => self.drifts.add(repair, &node.name, now),
        }
    }

    /// The changes for the next report. After `clusterctl move`, the stored one arrives later than its group.
    pub fn carry_on_from(&mut self, stored: Option<&ReportStatus>) -> Vec<Change> {
        self.journal.recall(stored);
        self.journal.changes()
    }

    /// Ends the change that is under way if this status has the group at rest, and returns it.
    pub fn end_change_with(&mut self, status: &ReportStatus) -> Option<Change> {
        if is_under_way(status) { None } else { self.journal.end_change() }
    }

    /// When [`Self::take_notices`] will next have something.
    pub fn due_at(&self) -> Option<Timestamp> {
        self.journal.due_at().into_iter().chain(self.drifts.due_at()).min()
    }

    /// The Events that wait for no report.
    pub fn take_notices(&mut self, now: Timestamp) -> Vec<Notice> {
        let mut notices = Vec::new();
        if self.journal.due_at().is_some_and(|at| at <= now) {
            notices.extend(self.journal.end_change().as_ref().map(notice::changed));
        }
        if self.drifts.due_at().is_some_and(|at| at <= now) {
            notices.extend(self.drifts.take().iter().map(notice::repeated_drift));
        }
        notices
    }
}
