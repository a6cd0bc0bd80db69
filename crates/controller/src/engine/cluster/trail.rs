//! A group's changes and repeated drift, and when each gets its Event.

use capi_label_sync_api::Name;
use capi_label_sync_api::report::{Change, ReportStatus};
use capi_label_sync_api::view::Node;
use capi_label_sync_plan::GroupPlan;
use capi_label_sync_plan::trail::{Drifts, GroupMemory, Journal, Sighting, change_in_words, is_under_way};
use jiff::Timestamp;

use super::notice;
use crate::engine::event::Notice;
use crate::engine::ids::ClusterKey;

#[derive(Debug)]
pub struct Trail {
    /// Whose it is, for the log.
    cluster: ClusterKey,
    group: Option<Name>,
    memory: GroupMemory,
    journal: Journal,
    drifts: Drifts,
}

impl Trail {
    pub fn new(plan: &GroupPlan, stored: Option<&ReportStatus>) -> Self {
        let mut journal = Journal::default();
        journal.recall(stored);
        Self {
            cluster: ClusterKey::new(plan.namespace(), &plan.cluster().meta.name),
            group: plan.group().map(|group| group.meta.name.clone()),
            memory: GroupMemory::new(stored),
            journal,
            drifts: Drifts::default(),
        }
    }

    pub fn memory(&self) -> &GroupMemory {
        &self.memory
    }

    pub fn memory_mut(&mut self) -> &mut GroupMemory {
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
        self.journal.follow(status);
        if is_under_way(status) { None } else { self.end_change() }
    }

    /// Logged, since what core carries to the Nodes shows in no line of a write.
    fn end_change(&mut self) -> Option<Change> {
        let change = self.journal.end_change()?;
        let group = self.group.as_ref().map(Name::as_str);
        tracing::info!(cluster = %self.cluster, group, "Nodes changed. {}", change_in_words(&change, usize::MAX));
        Some(change)
    }

    /// When [`Self::take_notices`] will next have something.
    pub fn due_at(&self) -> Option<Timestamp> {
        self.journal.due_at().into_iter().chain(self.drifts.due_at()).min()
    }

    /// The Events that wait for no report.
    pub fn take_notices(&mut self, now: Timestamp) -> Vec<Notice> {
        let mut notices = Vec::new();
        if self.journal.due_at().is_some_and(|at| at <= now) {
            notices.extend(self.end_change().as_ref().map(notice::changed));
        }
        if self.drifts.due_at().is_some_and(|at| at <= now) {
            notices.extend(self.drifts.take().iter().map(notice::repeated_drift));
        }
        notices
    }
}
