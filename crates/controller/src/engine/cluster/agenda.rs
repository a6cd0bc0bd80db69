//! What a Cluster has to look at again: now, or at some time.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::engine::ids::{GroupKey, MemberId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Member(MemberId),
    Group(GroupKey),
    /// A lane that was resting may go on.
    Lanes,
}

#[derive(Debug, Default)]
pub struct Agenda {
    /// Members to plan again.
    members: BTreeSet<MemberId>,
    /// Groups that may have a live read or a report to do.
    groups: BTreeSet<GroupKey>,
    timers: BTreeSet<(Timestamp, Timer)>,
    /// The one timer of each member that has one.
    member_times: BTreeMap<MemberId, Timestamp>,
}

impl Agenda {
    pub fn mark_member(&mut self, id: MemberId) {
        self.members.insert(id);
    }

    pub fn mark_members(&mut self, ids: impl IntoIterator<Item = MemberId>) {
        self.members.extend(ids);
    }

    pub fn mark_group(&mut self, key: GroupKey) {
        self.groups.insert(key);
    }

    /// Replaces the member's timer. A Node's taints say when it is due, so one for each plan would know no bound.
    pub fn wake_member_at(&mut self, id: &MemberId, at: Option<Timestamp>) {
        if let Some(old) = self.member_times.remove(id) {
            self.timers.remove(&(old, Timer::Member(id.clone())));
        }
        if let Some(at) = at {
            self.member_times.insert(id.clone(), at);
            self.timers.insert((at, Timer::Member(id.clone())));
        }
    }

    pub fn wake_group_at(&mut self, key: GroupKey, at: Timestamp) {
        self.timers.insert((at, Timer::Group(key)));
    }

    pub fn wake_lanes_at(&mut self, at: Option<Timestamp>) {
        self.timers.extend(at.map(|at| (at, Timer::Lanes)));
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        if self.members.is_empty() && self.groups.is_empty() {
            self.next_timer()
        } else {
            Some(Timestamp::UNIX_EPOCH)
        }
    }

    fn next_timer(&self) -> Option<Timestamp> {
        self.timers.first().map(|(at, _)| *at)
    }

    pub fn mark_what_is_due(&mut self, now: Timestamp) {
        while self.next_timer().is_some_and(|at| at <= now)
            && let Some((_, timer)) = self.timers.pop_first()
        {
            match timer {
                Timer::Member(id) => {
                    self.member_times.remove(&id);
                    self.mark_member(id);
                }
                Timer::Group(key) => self.mark_group(key),
                Timer::Lanes => {}
            }
        }
    }

    pub fn has_marked_members(&self) -> bool {
        !self.members.is_empty()
    }

    pub fn take_member(&mut self) -> Option<MemberId> {
        self.members.pop_first()
    }

    /// None while a member is marked: a group is not summed from outcomes that may be out of date.
    pub fn take_groups(&mut self) -> BTreeSet<GroupKey> {
        if self.members.is_empty() { std::mem::take(&mut self.groups) } else { BTreeSet::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::{at, member};

    #[test]
    fn a_member_that_keeps_naming_new_times_has_one_timer() {
        let mut agenda = Agenda::default();
        for ms in 1..=100 {
            agenda.wake_member_at(&member("m"), Some(at(ms)));
        }
        assert_eq!(agenda.timers.len(), 1);
        assert_eq!(agenda.wake_at(), Some(at(100)));
        agenda.wake_member_at(&member("m"), None);
        assert_eq!(agenda.wake_at(), None);
    }

    #[test]
    fn a_timer_marks_its_member_when_it_is_due_and_not_before() {
        let mut agenda = Agenda::default();
        agenda.wake_member_at(&member("m"), Some(at(10)));
        agenda.mark_what_is_due(at(9));
        assert_eq!(agenda.take_member(), None);
        agenda.mark_what_is_due(at(10));
        assert_eq!(agenda.take_member(), Some(member("m")));
        assert_eq!(agenda.wake_at(), None);
    }

    #[test]
    fn groups_wait_until_every_marked_member_has_been_planned() {
        let mut agenda = Agenda::default();
        agenda.mark_group(GroupKey::Ungrouped);
        agenda.mark_member(member("m"));
        assert!(agenda.take_groups().is_empty());
        agenda.take_member();
        assert_eq!(agenda.take_groups(), [GroupKey::Ungrouped].into());
    }
}
