//! The budgets that there are, and those that hold because they may be there.

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_api::report::ReportedBudget;
use capi_label_sync_api::{Namespace, view};
use jiff::Timestamp;

use super::id::BudgetId;
use super::terms::Budget;
use super::wait::Stop;
use crate::{GroupPlan, after};

/// How well the budgets of a namespace are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Current,
    /// Those that are known may have been edited.
    Stale,
    /// The CRD is there, and its objects may not be listed.
    Forbidden,
    /// The same, for a command. The controller may see them, so they are not taken to hold.
    Hidden,
}

#[derive(Clone, Debug)]
enum Presence {
    Stored(Box<view::Budget>),
    Unreadable,
    Deleted { grace_ends: Timestamp },
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    grace: Duration,
    budgets: BTreeMap<BudgetId, (Budget, Presence)>,
    /// `None` is every namespace. What isn't here is current.
    listings: BTreeMap<Option<Namespace>, Listing>,
}

impl Catalog {
    /// `grace` is how long a deleted budget holds.
    pub fn new(grace: Duration) -> Self {
        Self { grace, ..Self::default() }
    }

    pub(super) fn grace(&self) -> Duration {
        self.grace
    }

    /// Says whether its terms are news.
    pub fn put(&mut self, object: view::Budget) -> bool {
        self.insert(Budget::of(&object), Presence::Stored(Box::new(object)))
    }

    /// Says whether that is news.
    pub fn put_unreadable(&mut self, id: BudgetId) -> bool {
        self.insert(Budget::unknown(id, Stop::Unreadable), Presence::Unreadable)
    }

    fn insert(&mut self, budget: Budget, presence: Presence) -> bool {
        let is_news = self.budgets.get(budget.id()).is_none_or(|(old, _)| *old != budget);
        self.budgets.insert(budget.id().clone(), (budget, presence));
        is_news
    }

    pub fn delete(&mut self, id: &BudgetId, now: Timestamp) {
        if let Some((budget, _)) = self.budgets.remove(id) {
            self.insert(
                budget.stopped(Stop::Deleted),
                Presence::Deleted { grace_ends: after(now, self.grace) },
            );
        }
    }

    /// Says whether that is news.
    pub fn set_listing(&mut self, namespace: Option<Namespace>, listing: Listing) -> bool {
        self.listings.insert(namespace, listing).unwrap_or(Listing::Current) != listing
    }

    /// Their watch has failed. Says whether that is news.
    pub fn lose_sight(&mut self, namespace: Option<Namespace>) -> bool {
        self.listings.get(&namespace) != Some(&Listing::Forbidden)
            && self.set_listing(namespace, Listing::Stale)
    }

    fn graces(&self) -> impl Iterator<Item = (&BudgetId, Timestamp)> {
        self.budgets.iter().filter_map(|(id, (_, presence))| match presence {
            Presence::Deleted { grace_ends } => Some((id, *grace_ends)),
            Presence::Stored(_) | Presence::Unreadable => None,
        })
    }

    pub fn next_grace_end(&self) -> Option<Timestamp> {
        self.graces().map(|(_, ends)| ends).min()
    }

    /// Forgets the deleted budgets whose grace is over, and says whether there were any.
    pub fn expire(&mut self, now: Timestamp) -> bool {
        let known = self.budgets.len();
        self.budgets
            .retain(|_, (_, it)| !matches!(it, Presence::Deleted { grace_ends } if *grace_ends <= now));
        self.budgets.len() < known
    }

    /// Those that exist, the unreadable ones too.
    pub fn ids(&self) -> impl Iterator<Item = &BudgetId> {
        let existing = self.budgets.iter().filter(|(_, (_, it))| !matches!(it, Presence::Deleted { .. }));
        existing.map(|(id, _)| id)
    }

    pub fn object(&self, id: &BudgetId) -> Option<&view::Budget> {
        match &self.budgets.get(id)?.1 {
            Presence::Stored(object) => Some(object),
            Presence::Unreadable | Presence::Deleted { .. } => None,
        }
    }

    fn listing(&self, namespace: &Namespace) -> Listing {
        let listing = self.listings.get(&Some(namespace.clone())).or(self.listings.get(&None));
        listing.copied().unwrap_or(Listing::Current)
    }

    /// The budgets that a report names, and that its reader may not list.
    pub fn hidden_in(&self, report: Option<&view::Report>) -> Vec<ReportedBudget> {
        let reported =
            report.and_then(|report| report.status.as_ref()).into_iter().flat_map(|it| &it.budgets);
        reported.filter(|budget| self.listing(&budget.namespace) == Listing::Hidden).cloned().collect()
    }

    pub fn get(&self, id: &BudgetId) -> Option<Budget> {
        let budget = self.budgets.get(id)?.0.clone();
        Some(if self.listing(&id.namespace) == Listing::Current {
            budget
        } else {
            budget.stopped(Stop::Unwatched)
        })
    }

    /// Whether an edit from this catalog makes the budget, or changes it. The two watches keep no order, so the rest
    /// of that edit may be acted on first.
    pub fn differs_from(&self, budget: &Budget) -> bool {
        self.get(budget.id()).as_ref() != Some(budget)
    }

    /// Those of the group's namespace, and the global ones.
    pub(super) fn within_reach(&self, group: &GroupPlan) -> Vec<Budget> {
        let reach = [Some(group.namespace()), group.installation().global_policy_namespace.as_ref()];
        let ids = self.budgets.keys().filter(|id| reach.contains(&Some(&id.namespace)));
        let mut budgets: Vec<_> = ids.filter_map(|id| self.get(id)).collect();
        if reach.into_iter().flatten().any(|namespace| self.listing(namespace) == Listing::Forbidden) {
            budgets.push(Budget::over_everything());
        }
        budgets
    }
}
