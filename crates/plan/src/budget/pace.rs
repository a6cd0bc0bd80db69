//! What one budget remembers of one Cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use capi_label_sync_api::GroupId;
use jiff::Timestamp;

use crate::after;

#[derive(Debug)]
enum Origin {
    /// This process saw the first Node go. These are the groups that have changed.
    Here(BTreeSet<GroupId>),
    /// Another process began it, so any group may have changed, and `maxNodes` Nodes a moment ago. That moment is
    /// taken to be when the Nodes were first seen.
    Resumed { seen: Option<Timestamp> },
}

/// A change, from its first Node until its last has been healthy for an interval.
#[derive(Debug)]
struct Course {
    origin: Origin,
    calm_since: Option<Timestamp>,
}

#[derive(Debug)]
pub(super) struct Pace<M> {
    /// When each Node was seen to have taken its change, which is never before it did.
    changed: BTreeMap<M, Timestamp>,
    course: Option<Course>,
}

impl<M> Default for Pace<M> {
    fn default() -> Self {
        Self { changed: BTreeMap::new(), course: None }
    }
}

impl<M: Ord> Pace<M> {
    pub(super) fn is_under_way(&self) -> bool {
        self.course.is_some()
    }

    pub(super) fn resume(&mut self) {
        self.course.get_or_insert(Course { origin: Origin::Resumed { seen: None }, calm_since: None });
    }

    pub(super) fn begin(&mut self, group: &GroupId) {
        let course =
            self.course.get_or_insert(Course { origin: Origin::Here(BTreeSet::new()), calm_since: None });
        if let Origin::Here(groups) = &mut course.origin {
            groups.insert(group.clone());
        }
    }

    pub(super) fn has_touched(&self, group: &GroupId) -> bool {
        self.course.as_ref().is_some_and(|course| match &course.origin {
            Origin::Here(groups) => groups.contains(group),
            Origin::Resumed { .. } => true,
        })
    }

    pub(super) fn note_changed(&mut self, member: M, now: Timestamp) {
        self.changed.insert(member, now);
    }

    pub(super) fn changed(&self) -> impl Iterator<Item = &M> {
        self.changed.keys()
    }

    /// Forgets the changes that are an interval old.
    pub(super) fn age(&mut self, interval: Duration, now: Timestamp) {
        self.changed.retain(|_, at| after(*at, interval) > now);
    }

    pub(super) fn see_nodes(&mut self, now: Timestamp) {
        if let Some(Course { origin: Origin::Resumed { seen }, .. }) = &mut self.course {
            seen.get_or_insert(now);
        }
    }

    /// Until when Nodes that another process changed may still count.
    pub(super) fn blind_until(&self, interval: Duration) -> Option<Timestamp> {
        match self.course.as_ref()?.origin {
            Origin::Resumed { seen } => Some(seen.map_or(Timestamp::MAX, |seen| after(seen, interval))),
            Origin::Here(_) => None,
        }
    }

    /// `is_calm` says that no Node of the change is held, changing, unhealthy or unseen.
    pub(super) fn settle(&mut self, is_calm: bool, interval: Duration, now: Timestamp) {
        let Some(course) = &mut self.course else { return };
        if !is_calm {
            course.calm_since = None;
        } else if after(*course.calm_since.get_or_insert(now), interval) <= now {
            self.course = None;
        }
    }

    pub(super) fn wake_at(&self, interval: Duration, now: Timestamp) -> Option<Timestamp> {
        let calm = self.course.as_ref().and_then(|course| course.calm_since);
        let ends = self.changed.values().copied().chain(calm).map(|since| after(since, interval));
        ends.chain(self.blind_until(interval)).filter(|at| *at > now && *at < Timestamp::MAX).min()
    }
}
