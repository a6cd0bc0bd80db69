//! A queue of members in which groups take turns, so that a small change doesn't wait behind a large or sick one.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;

use super::slots::Streak;
use crate::engine::ids::{GroupKey, MemberId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// Pods are waiting for a Node at the gate.
    Gated,
    Ordinary,
}

/// A member's place in a queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub member: MemberId,
    pub group: GroupKey,
    pub priority: Priority,
}

#[derive(Debug, Default)]
pub struct Turns {
    /// The group whose turn is next comes first. None is empty.
    queues: VecDeque<(GroupKey, VecDeque<Ticket>)>,
    /// A server that rejects one group's writes is well, so only that group rests.
    rejections: BTreeMap<GroupKey, Streak>,
}

impl Turns {
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }

    /// Whether a member waits whose group's writes are not being rejected.
    pub fn has_prospects(&self) -> bool {
        self.queues.iter().any(|(group, _)| !self.rejections.contains_key(group))
    }

    pub fn push(&mut self, ticket: Ticket) {
        match self.queues.iter_mut().find(|(group, _)| *group == ticket.group) {
            Some((_, queue)) if ticket.priority == Priority::Gated => queue.push_front(ticket),
            Some((_, queue)) => queue.push_back(ticket),
            None => self.queues.push_front((ticket.group.clone(), [ticket].into())),
        }
    }

    /// Groups with a gated Node go first.
    pub fn pop(&mut self, now: Timestamp) -> Option<MemberId> {
        let is_awake = |group| !self.rejections.get(group).is_some_and(|streak| streak.is_resting(now));
        let is_gated =
            |queue: &VecDeque<Ticket>| queue.front().is_some_and(|it| it.priority == Priority::Gated);
        let awake = self.queues.iter().enumerate().filter(|(_, (group, _))| is_awake(group));
        let (at, _) = awake.min_by_key(|(_, (_, queue))| !is_gated(queue))?;
        let (group, mut queue) = self.queues.remove(at)?;
        let ticket = queue.pop_front()?;
        if !queue.is_empty() {
            self.queues.push_back((group, queue));
        }
        Some(ticket.member)
    }

    /// Returns until when the group now rests.
    pub fn rejected(&mut self, group: &GroupKey, now: Timestamp) -> Option<Timestamp> {
        self.rejections.entry(group.clone()).or_default().fail(now)
    }

    pub fn accepted(&mut self, group: &GroupKey) {
        self.rejections.remove(group);
    }
}

#[cfg(test)]
mod tests {
    use super::Priority::{Gated, Ordinary};
    use super::*;
    use crate::engine::fixtures::{at, group_key, member};

    fn turns(tickets: &[(&str, Priority)]) -> Turns {
        let mut turns = Turns::default();
        for (name, priority) in tickets {
            turns.push(Ticket { member: member(name), group: group_key(&name[..1]), priority: *priority });
        }
        turns
    }

    fn order(turns: &mut Turns, ms: i64) -> Vec<String> {
        std::iter::from_fn(|| turns.pop(at(ms))).map(|id| id.name().to_owned()).collect()
    }

    #[test]
    fn groups_take_turns_after_the_gated_nodes() {
        let all = [
            ("a1", Ordinary),
            ("a2", Ordinary),
            ("a3", Ordinary),
            ("b1", Ordinary),
            ("b2", Ordinary),
            ("a0", Gated),
        ];
        assert_eq!(order(&mut turns(&all), 0), ["a0", "b1", "a1", "b2", "a2", "a3"]);
    }

    #[test]
    fn a_group_whose_writes_are_rejected_rests_alone() {
        let mut turns = turns(&[("a1", Gated), ("b1", Ordinary)]);
        let rests: Vec<_> = (0..16).filter_map(|_| turns.rejected(&group_key("a"), at(0))).collect();
        assert_eq!(rests, [at(1000)]);
        assert_eq!(order(&mut turns, 999), ["b1"]);
        assert_eq!(order(&mut turns, 1000), ["a1"]);
    }
}
