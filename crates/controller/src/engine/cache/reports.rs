//! The NodeLabelReports as they are stored.

use std::collections::{HashMap, VecDeque};

use capi_label_sync_access::{Seen, Watched};
use capi_label_sync_api::record::{Record, RecordError};
use capi_label_sync_api::view::{Meta, Report};
use capi_label_sync_api::{GroupId, Namespace, Uid};

use super::feed::{FeedState, Update};
use crate::engine::ids::{ClusterKey, ObjectKey, report_name};

#[derive(Debug, PartialEq, Eq)]
pub struct ReportChange {
    pub cluster: ClusterKey,
    pub group: GroupId,
    /// `None` when the report was deleted.
    pub record: Option<Result<Record, RecordError>>,
    /// It was there already, and now says something else.
    pub is_rewritten: bool,
}

pub struct Reports {
    by_name: HashMap<ObjectKey, Report>,
    /// The reports deleted last, whose writes may still be answered.
    buried: VecDeque<Uid>,
    max_writes: usize,
    feed: FeedState,
    is_served: bool,
}

fn change(report: &Report, record: Option<Result<Record, RecordError>>) -> ReportChange {
    let cluster = ClusterKey::new(&report.meta.namespace, &report.spec.cluster_name);
    ReportChange { cluster, group: report.spec.group_id(), record, is_rewritten: false }
}

impl Reports {
    /// `max_writes` is how many writes of reports can be under way at once.
    pub fn new(max_writes: usize) -> Self {
        Self {
            by_name: HashMap::new(),
            buried: VecDeque::new(),
            max_writes,
            feed: FeedState::default(),
            is_served: true,
        }
    }

    /// Whether their CRD is installed.
    pub fn is_served(&self) -> bool {
        self.is_served
    }

    pub fn set_served(&mut self, is_served: bool) {
        self.is_served = is_served;
    }

    pub fn of(&self, namespace: &Namespace, group: &GroupId) -> Option<&Report> {
        self.by_name.get(&(namespace.clone(), report_name(group)))
    }

    pub fn take_event(&mut self, event: Watched<Report>) -> Vec<ReportChange> {
        let updates = self.feed.updates(event, || self.by_name.keys().cloned().collect());
        let changes = updates.into_iter().filter_map(|update| match update {
            Update::Present(Seen { view: Some(report), .. }) => self.put(report),
            // Its name stays taken, so the group's next write fails and says so.
            Update::Present(Seen { namespace, name, .. }) => {
                tracing::warn!(%namespace, %name, "this NodeLabelReport can't be decoded. Delete it");
                None
            }
            Update::Gone(key) => self.bury(&key),
        });
        changes.collect()
    }

    /// The answer to a write, unless the watch is further already.
    pub fn take_answer(&mut self, report: Report) -> Option<ReportChange> {
        let Meta { namespace, name, uid, resource_version, .. } = &report.meta;
        let is_newer = match self.by_name.get(&(namespace.clone(), name.clone())) {
            Some(known) => known.meta.resource_version.precedes(resource_version),
            // It has either yet to come through the watch, or come and gone.
            None => !self.buried.contains(uid),
        };
        if !is_newer {
            return None;
        }
        self.feed.raise_floor(&report.meta);
        self.put(report)
    }

    /// A write has found it gone, ahead of the watch.
    pub fn forget(&mut self, namespace: &Namespace, group: &GroupId) {
        self.by_name.remove(&(namespace.clone(), report_name(group)));
    }

    fn put(&mut self, report: Report) -> Option<ReportChange> {
        let is_ours = report.meta.name == report_name(&report.spec.group_id());
        let key = (report.meta.namespace.clone(), report.meta.name.clone());
        let is_rewritten = self
            .by_name
            .get(&key)
            .is_some_and(|old| old.meta.uid == report.meta.uid && old.status != report.status);
        let change = is_ours.then(|| ReportChange { is_rewritten, ..change(&report, Some(report.record())) });
        self.by_name.insert(key, report);
        change
    }

    fn bury(&mut self, key: &ObjectKey) -> Option<ReportChange> {
        let report = self.by_name.remove(key)?;
        self.buried.push_front(report.meta.uid.clone());
        self.buried.truncate(self.max_writes);
        Some(change(&report, None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::{namespace, report, seen};

    fn put(report: Report) -> Watched<Report> {
        Watched::Put(seen(&report.meta.clone(), Some(report)))
    }

    #[test]
    fn an_answer_outruns_the_watch_and_a_late_event_does_not_undo_it() {
        let mut reports = Reports::new(1);
        assert!(reports.take_answer(report(3)).is_some());
        assert_eq!(reports.take_event(put(report(2))), []);
        assert_eq!(reports.of(&namespace(), &report(3).spec.group_id()), Some(&report(3)));
    }

    #[test]
    fn a_late_answer_does_not_bring_a_deleted_report_back() {
        let mut reports = Reports::new(1);
        reports.take_event(put(report(1)));
        let deleted = reports.take_event(Watched::Deleted(seen(&report(3).meta, None)));
        assert_eq!(deleted, [change(&report(1), None)]);
        assert_eq!(reports.take_answer(report(2)), None);
    }

    #[test]
    fn a_report_under_another_name_speaks_for_no_group() {
        let mut stranger = report(1);
        stranger.meta.name = "mine".into();
        assert_eq!(Reports::new(1).take_event(put(stranger)), []);
    }
}
