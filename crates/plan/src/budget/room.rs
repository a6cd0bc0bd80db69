//! How much room one budget has in one Cluster, during one review.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use capi_label_sync_api::budget::BudgetCounts;
use jiff::Timestamp;

use super::candidate::Candidate;
use super::pace::Pace;
use super::terms::Budget;
use super::wait::Wait;
use crate::after;

/// A Node that was let go this long ago, and still lacks the change, is worth naming.
const STUCK: Duration = Duration::from_mins(2);

/// What is known of a Cluster's Nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Connecting,
    Up,
    Down,
}

/// How one Cluster stands under one budget.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub counts: BudgetCounts,
    pub is_under_way: bool,
    /// `None` when nothing is held or under way.
    pub wait: Option<Wait>,
    /// How many Nodes the last review let go.
    pub admitted: usize,
}

pub(super) struct Room<'a, M> {
    budget: &'a Budget,
    pace: &'a mut Pace<M>,
    sight: Sight,
    now: Timestamp,
    nodes: usize,
    /// Those that are changing, or changed within the interval.
    recent: BTreeSet<&'a M>,
    unhealthy: BTreeMap<&'a M, &'a Candidate>,
    /// How many are in either of the two.
    burden: usize,
    held: BTreeSet<&'a M>,
    admitted: BTreeSet<&'a M>,
    /// Something besides an unhealthy Node keeps a change from ending.
    is_busy: bool,
    wait: Option<Wait>,
    wake_at: Option<Timestamp>,
}

fn count(number: usize) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

impl<'a, M: Ord> Room<'a, M> {
    /// `changed` are the pace's own.
    pub(super) fn new(
        (budget, pace): (&'a Budget, &'a mut Pace<M>),
        (members, changed): (&'a BTreeMap<M, Candidate>, &'a [M]),
        sight: Sight,
        now: Timestamp,
    ) -> Self {
        let mut room = Self {
            budget,
            pace,
            sight,
            now,
            nodes: 0,
            recent: changed.iter().collect(),
            unhealthy: BTreeMap::new(),
            burden: 0,
            held: BTreeSet::new(),
            admitted: BTreeSet::new(),
            is_busy: false,
            wait: None,
            wake_at: None,
        };
        for (member, candidate) in members.iter().filter(|(_, it)| it.is_under(budget.id())) {
            room.nodes += 1;
            if candidate.ailment(budget.id()).is_some() {
                room.unhealthy.insert(member, candidate);
            }
            if candidate.is_changing(budget.id()) {
                room.count_changing(member, candidate);
            }
        }
        let only_unhealthy = room.unhealthy.keys().filter(|member| !room.recent.contains(*member));
        room.burden = room.recent.len() + only_unhealthy.count();
        room
    }

    fn count_changing(&mut self, member: &'a M, candidate: &Candidate) {
        self.recent.insert(member);
        self.is_busy = true;
        let overdue = after(candidate.permitted.unwrap_or(self.now), STUCK);
        if overdue <= self.now {
            self.note(Wait::Stuck(candidate.name.clone()));
        } else {
            self.wake(overdue);
        }
    }

    fn note(&mut self, wait: Wait) {
        if self.wait.as_ref().is_none_or(|known| wait < *known) {
            self.wait = Some(wait);
        }
    }

    fn wake(&mut self, at: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
    }

    fn unhealthy_wait(&self, counts: impl Fn(&Candidate) -> bool) -> Option<Wait> {
        let first = self.unhealthy.values().find(|candidate| counts(candidate))?;
        let ailment = first.ailment(self.budget.id())?;
        Some(Wait::Unhealthy { count: self.unhealthy.len(), example: first.name.clone(), ailment })
    }

    /// Why this Node may not take a change that was first wanted at `since`, the other Clusters aside.
    pub(super) fn objection(&self, member: &M, candidate: &Candidate, since: Timestamp) -> Option<Wait> {
        let ripe = after(since, self.budget.delay());
        match (self.budget.stop(), self.sight) {
            (Some(stop), _) => Some(Wait::Stopped(stop)),
            (None, Sight::Down) => Some(Wait::Unreachable),
            (None, Sight::Connecting) => Some(Wait::Turn),
            (None, Sight::Up) if candidate.is_paused => Some(Wait::Paused),
            (None, Sight::Up) if ripe > self.now => Some(Wait::Delay(ripe)),
            (None, Sight::Up) => self.lack_of_room(member),
        }
    }

    /// A Node that counts already adds nothing by taking another change, such as the undo.
    fn lack_of_room(&self, member: &M) -> Option<Wait> {
        let limit = self.budget.max_nodes(self.nodes);
        let is_healthy = !self.unhealthy.contains_key(member);
        if is_healthy && self.unhealthy.len() >= limit {
            return self.unhealthy_wait(|_| true);
        }
        let counted = if is_healthy { self.burden } else { self.recent.len() };
        let others = counted - usize::from(self.recent.contains(member));
        let is_blind = self.pace.blind_until(self.budget.interval()).is_some_and(|until| until > self.now);
        (others >= limit || is_blind).then_some(Wait::Interval)
    }

    pub(super) fn admit(&mut self, member: &'a M, candidate: &Candidate) {
        if self.recent.insert(member) && !self.unhealthy.contains_key(member) {
            self.burden += 1;
        }
        self.admitted.insert(member);
        self.is_busy = true;
        self.pace.begin(&candidate.group);
    }

    /// `keeps_place` is false while the change waits for a place under another budget. Two Clusters could
    /// otherwise each keep the place that the other needs.
    pub(super) fn hold(&mut self, member: &'a M, wait: Wait, keeps_place: bool) {
        self.held.insert(member);
        self.is_busy |= keeps_place;
        if let Wait::Delay(until) = wait {
            self.wake(until);
        }
        self.note(wait);
    }

    /// Ends the change if its time has come. Also returns when to look again.
    pub(super) fn close(mut self) -> (Progress, Option<Timestamp>) {
        let is_seen = self.sight == Sight::Up;
        let interval = self.budget.interval();
        let broken = self.unhealthy_wait(|candidate| self.pace.has_touched(&candidate.group));
        self.pace.settle(is_seen && !self.is_busy && broken.is_none(), interval, self.now);
        if self.pace.is_under_way() {
            match (self.sight, broken) {
                (Sight::Down, _) => self.note(Wait::Unreachable),
                (Sight::Up, Some(wait)) if self.held.is_empty() => self.note(wait),
                _ if self.held.is_empty() => self.note(Wait::Interval),
                _ => {}
            }
        }
        let mut counts = BudgetCounts::default();
        counts.nodes_held = count(self.held.len());
        counts.nodes_changing = count(self.recent.len());
        if is_seen {
            counts.nodes = count(self.nodes);
            counts.nodes_unhealthy = count(self.unhealthy.len());
        } else {
            counts.clusters_unreachable = (self.nodes > 0).into();
        }
        let wake_at = self.wake_at.into_iter().chain(self.pace.wake_at(interval, self.now)).min();
        let is_under_way = self.pace.is_under_way();
        (Progress { counts, is_under_way, wait: self.wait, admitted: self.admitted.len() }, wake_at)
    }
}
