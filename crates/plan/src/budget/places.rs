//! `maxClusters`: which Clusters have a place under each budget, during one review of the fleet.
//!
//! Places are dealt afresh each time, so one that hasn't begun keeps none.

use std::collections::{BTreeMap, BTreeSet};

use super::id::{BudgetId, ClusterId};
use super::terms::Budget;
use super::wait::Wait;

#[derive(Debug)]
pub struct Places {
    limit: usize,
    /// Those of other installations' Clusters.
    elsewhere: BTreeSet<ClusterId>,
    /// Ours that the budget's status is sure to list. Only these may change a Node.
    stored: BTreeSet<ClusterId>,
    is_store_failing: bool,
    taken: BTreeSet<ClusterId>,
    /// For Clusters whose delay is about to end.
    reserved: BTreeSet<ClusterId>,
}

impl Places {
    pub fn new(
        budget: &Budget,
        elsewhere: BTreeSet<ClusterId>,
        stored: BTreeSet<ClusterId>,
        is_store_failing: bool,
    ) -> Self {
        let limit = budget.max_clusters();
        Self { limit, elsewhere, stored, is_store_failing, taken: BTreeSet::new(), reserved: BTreeSet::new() }
    }

    fn has_room_for(&self, cluster: &ClusterId) -> bool {
        let reserved = self.reserved.len() - usize::from(self.reserved.contains(cluster));
        self.taken.contains(cluster) || self.elsewhere.len() + self.taken.len() + reserved < self.limit
    }

    fn take(&mut self, cluster: &ClusterId) {
        self.reserved.remove(cluster);
        if !self.taken.contains(cluster) {
            self.taken.insert(cluster.clone());
        }
    }

    fn occupied(&self, cluster: &ClusterId) -> Wait {
        let mut others = self.taken.iter().chain(&self.elsewhere).chain(&self.reserved);
        Wait::OtherClusters(others.find(|it| it.namespace == cluster.namespace).map(|it| it.name.clone()))
    }
}

#[derive(Debug, Default)]
pub struct Lobby(BTreeMap<BudgetId, Places>);

impl FromIterator<(BudgetId, Places)> for Lobby {
    fn from_iter<I: IntoIterator<Item = (BudgetId, Places)>>(all: I) -> Self {
        Self(all.into_iter().collect())
    }
}

impl Lobby {
    /// Comes before any review. A Cluster that only a report says is under way must fit within the limit.
    pub fn seat(&mut self, under_way: &[(BudgetId, ClusterId)]) {
        for only_stored in [true, false] {
            for (budget, cluster) in under_way {
                let Some(places) = self.0.get_mut(budget) else { continue };
                if places.stored.contains(cluster) || (!only_stored && places.has_room_for(cluster)) {
                    places.take(cluster);
                }
            }
        }
    }

    /// The Clusters that the budget's status should list.
    pub fn taken(&self, budget: &BudgetId) -> impl Iterator<Item = &ClusterId> {
        self.0.get(budget).into_iter().flat_map(|places| &places.taken)
    }

    fn first_full(&self, budgets: &[BudgetId], cluster: &ClusterId) -> Option<(BudgetId, Wait)> {
        budgets.iter().find_map(|id| match self.0.get(id) {
            Some(places) if places.has_room_for(cluster) => None,
            Some(places) => Some((id.clone(), places.occupied(cluster))),
            None => Some((id.clone(), Wait::Turn)),
        })
    }

    /// Takes a place under all of these budgets, or under none. An error names the one in the way.
    pub(super) fn ask(&mut self, budgets: &[BudgetId], cluster: &ClusterId) -> Result<(), (BudgetId, Wait)> {
        if let Some(refusal) = self.first_full(budgets, cluster) {
            return Err(refusal);
        }
        let mut answer = Ok(());
        for id in budgets {
            let Some(places) = self.0.get_mut(id) else { continue };
            places.take(cluster);
            if !places.stored.contains(cluster) {
                answer = Err((id.clone(), if places.is_store_failing { Wait::Unstored } else { Wait::Turn }));
            }
        }
        answer
    }

    pub(super) fn reserve(&mut self, budgets: &[BudgetId], cluster: &ClusterId) {
        if self.first_full(budgets, cluster).is_some() {
            return;
        }
        for id in budgets {
            if let Some(places) = self.0.get_mut(id).filter(|places| !places.taken.contains(cluster)) {
                places.reserved.insert(cluster.clone());
            }
        }
    }
}
