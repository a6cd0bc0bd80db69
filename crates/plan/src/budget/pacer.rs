//! Decides which Nodes of one Cluster take their held changes, under all its budgets at once.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::candidate::{Candidate, Observation};
use super::held::Held;
use super::id::{BudgetId, ClusterId};
use super::pace::Pace;
use super::places::Lobby;
use super::room::{Progress, Room, Sight};
use super::terms::Budget;
use super::wait::Wait;
use crate::after;

/// One edit reaches Clusters moments apart, and their delays end so too. That must not decide their order.
const NEARLY_RIPE: Duration = Duration::from_secs(1);

/// What a review is told.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub cluster: &'a ClusterId,
    /// Those over its groups, each with how many, and those that it is under way in.
    pub budgets: &'a [(Budget, u32)],
    pub sight: Sight,
    pub now: Timestamp,
}

/// `M` names a member. Nodes go in that order, the unhealthy ones first.
#[derive(Debug)]
pub struct Pacer<M> {
    members: BTreeMap<M, Candidate>,
    paces: BTreeMap<BudgetId, Pace<M>>,
    /// As of the last review.
    progress: BTreeMap<BudgetId, Progress>,
    held: usize,
    wake_at: Option<Timestamp>,
}

impl<M> Default for Pacer<M> {
    fn default() -> Self {
        Self {
            members: BTreeMap::new(),
            paces: BTreeMap::new(),
            progress: BTreeMap::new(),
            held: 0,
            wake_at: None,
        }
    }
}

type Rooms<'a, M> = BTreeMap<&'a BudgetId, Room<'a, M>>;

impl<M: Ord + Clone> Pacer<M> {
    pub fn permits(&self, member: &M) -> &[Held] {
        self.members.get(member).map_or(&[], |candidate| &candidate.permits)
    }

    pub fn progress(&self) -> &BTreeMap<BudgetId, Progress> {
        &self.progress
    }

    /// How many Nodes any budget held at the last review.
    pub fn held(&self) -> usize {
        self.held
    }

    /// When a review may come out otherwise by the clock alone.
    pub fn wake_at(&self) -> Option<Timestamp> {
        self.wake_at
    }

    pub fn under_way(&self) -> impl Iterator<Item = &BudgetId> {
        self.paces.iter().filter(|(_, pace)| pace.is_under_way()).map(|(id, _)| id)
    }

    /// Another process has begun a change here.
    pub fn resume(&mut self, budget: &BudgetId) {
        self.paces.entry(budget.clone()).or_default().resume();
    }

    /// Takes every plan of a member. Says whether a review could come out otherwise now.
    pub fn observe(&mut self, member: &M, seen: &Observation<'_>, now: Timestamp) -> bool {
        if !seen.counts() {
            return self.forget(member, now);
        }
        let before = self.members.get(member);
        let candidate = Candidate::after(before, seen, now);
        if before == Some(&candidate) {
            return false;
        }
        let permits = before.into_iter().flat_map(|before| &before.permits);
        for budget in permits.filter(|it| !candidate.permits.contains(it)).flat_map(|it| &it.budgets) {
            self.paces.entry(budget.clone()).or_default().note_changed(member.clone(), now);
        }
        self.members.insert(member.clone(), candidate);
        true
    }

    /// A Node that goes while it is changing or broken counts for one more interval. Says whether it was known.
    pub fn forget(&mut self, member: &M, now: Timestamp) -> bool {
        let Some(gone) = self.members.remove(member) else { return false };
        for (budget, pace) in &mut self.paces {
            if gone.is_changing(budget) || (gone.ailment(budget).is_some() && pace.has_touched(&gone.group)) {
                pace.note_changed(member.clone(), now);
            }
        }
        true
    }

    /// Gives out the permits that there is room for, and returns who got one. Every member must have been observed
    /// as it is now, and the Clusters that sort before this one reviewed.
    pub fn review(&mut self, occasion: Occasion<'_>, lobby: &mut Lobby) -> Vec<M> {
        let Occasion { budgets, sight, now, .. } = occasion;
        let budgets: BTreeMap<_, _> = budgets.iter().map(|(budget, _)| (budget.id(), budget)).collect();
        self.paces.retain(|id, _| budgets.contains_key(id));
        let mut changed = Vec::new();
        for (id, budget) in &budgets {
            let pace = self.paces.entry((*id).clone()).or_default();
            pace.age(budget.interval(), now);
            if sight == Sight::Up {
                pace.see_nodes(now);
            }
            changed.push(pace.changed().cloned().collect::<Vec<_>>());
        }
        let mut rooms = Rooms::new();
        for (((id, budget), pace), changed) in budgets.into_iter().zip(self.paces.values_mut()).zip(&changed)
        {
            rooms.insert(id, Room::new((budget, pace), (&self.members, changed), sight, now));
        }

        let mut waiting: Vec<_> = self.members.iter().filter(|(_, it)| !it.held.is_empty()).collect();
        waiting.sort_by_cached_key(|(_, candidate)| candidate.is_healthy());
        let mut permits = Vec::new();
        for (member, candidate) in waiting {
            for change in &candidate.held {
                if decide((member, candidate), change, &mut rooms, lobby, occasion) {
                    permits.push((member.clone(), change.0.clone()));
                }
            }
        }

        self.wake_at = None;
        self.progress.clear();
        for (budget, groups) in occasion.budgets {
            let Some((mut progress, wake_at)) = rooms.remove(budget.id()).map(Room::close) else { continue };
            progress.counts.groups = *groups;
            self.progress.insert(budget.id().clone(), progress);
            self.wake_at = self.wake_at.into_iter().chain(wake_at).min();
        }
        drop(rooms);
        let mut admitted = Vec::new();
        for (member, change) in permits {
            self.members.entry(member.clone()).and_modify(|candidate| candidate.permit(change, now));
            admitted.push(member);
        }
        admitted.dedup();
        self.held = self.members.values().filter(|candidate| !candidate.held.is_empty()).count();
        admitted
    }
}

/// Whether every budget over one change lets it go. Each one's room takes note either way.
fn decide<'a, M: Ord>(
    (member, candidate): (&'a M, &Candidate),
    (change, since): &(Held, Timestamp),
    rooms: &mut Rooms<'a, M>,
    lobby: &mut Lobby,
    occasion: Occasion<'_>,
) -> bool {
    let objection = |id: &BudgetId| match rooms.get(id) {
        Some(room) => room.objection(member, candidate, *since),
        None => Some(Wait::Turn),
    };
    let mut objections: Vec<_> =
        change.budgets.iter().filter_map(|id| objection(id).map(|wait| (id.clone(), wait))).collect();
    let soon = after(occasion.now, NEARLY_RIPE);
    if objections.is_empty() {
        objections.extend(lobby.ask(&change.budgets, occasion.cluster).err());
    } else if objections.iter().all(|(_, wait)| matches!(wait, Wait::Delay(until) if *until <= soon)) {
        lobby.reserve(&change.budgets, occasion.cluster);
    }
    for id in &change.budgets {
        let Some(room) = rooms.get_mut(id) else { continue };
        match (objections.iter().find(|(own, _)| own == id), objections.first()) {
            (Some((_, wait)), _) => room.hold(member, wait.clone(), true),
            (None, Some((other, wait))) => {
                room.hold(member, Wait::OtherBudget(other.clone()), !matches!(wait, Wait::OtherClusters(_)));
            }
            (None, None) => room.admit(member, candidate),
        }
    }
    objections.is_empty()
}
