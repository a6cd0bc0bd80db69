//! The budgets over one group.
//!
//! The relabelling that takes a Cluster out of a policy often takes it out of a budget too. So a budget keeps
//! a group that was relabelled, until the change has ended. An edit of the budget's own selectors lets go at once.

use std::collections::BTreeMap;

use capi_label_sync_api::report::{MAX_REPORTED_BUDGETS, ReportedBudget};
use capi_label_sync_api::view::Report;
use jiff::Timestamp;

use super::catalog::Catalog;
use super::id::BudgetId;
use super::terms::Budget;
use super::wait::Stop;
use crate::{GroupPlan, after};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Bond {
    Selected,
    /// The budget no longer selects the group. It may let go from this time on.
    Loose(Timestamp),
    /// Only a report names the budget. It may have been deleted just before, so it holds until this time.
    Recalled(Timestamp),
}

#[derive(Clone, Debug)]
struct Tie {
    selection: String,
    bond: Bond,
}

#[derive(Clone, Debug, Default)]
pub struct Cover {
    budgets: Vec<Budget>,
    ties: BTreeMap<BudgetId, Tie>,
}

impl Cover {
    /// For a command, which remembers nothing but the group's report.
    pub fn as_reported(group: &GroupPlan, catalog: &Catalog, report: Option<&Report>) -> Self {
        let mut cover = Self::default();
        if let Some(status) = report.and_then(|report| report.status.as_ref()) {
            cover.recall(&status.budgets, catalog, Timestamp::UNIX_EPOCH);
        }
        cover.edited(group, catalog)
    }

    /// The budgets that would be over an edit which leaves the group and the budgets so.
    #[must_use]
    pub fn edited(mut self, group: &GroupPlan, catalog: &Catalog) -> Self {
        self.update(group, catalog, Timestamp::MAX);
        self
    }

    pub fn budgets(&self) -> &[Budget] {
        &self.budgets
    }

    /// Takes in what an earlier controller reported. It shows at the next [`Self::update`].
    pub fn recall(&mut self, reported: &[ReportedBudget], catalog: &Catalog, now: Timestamp) {
        let bond = Bond::Recalled(after(now, catalog.grace()));
        for budget in reported.iter().take(MAX_REPORTED_BUDGETS) {
            self.ties.entry(budget.into()).or_insert(Tie { selection: budget.selection.clone(), bond });
        }
    }

    /// Says whether the budgets, or their terms, have changed.
    pub fn update(&mut self, group: &GroupPlan, catalog: &Catalog, now: Timestamp) -> bool {
        let mut old = std::mem::take(&mut self.ties);
        let mut budgets = Vec::new();
        for budget in catalog.within_reach(group) {
            let selection = budget.selection();
            let bond =
                match old.remove(budget.id()).filter(|tie| tie.selection == selection).map(|it| it.bond) {
                    _ if budget.selects(group) => Bond::Selected,
                    Some(Bond::Selected) => Bond::Loose(after(now, catalog.grace())),
                    Some(Bond::Loose(from) | Bond::Recalled(from)) => Bond::Loose(from),
                    None => continue,
                };
            self.ties.insert(budget.id().clone(), Tie { selection, bond });
            budgets.push(budget);
        }
        for (id, tie) in old {
            if matches!(tie.bond, Bond::Recalled(until) if until > now) {
                budgets.push(Budget::unknown(id.clone(), Stop::Deleted));
                self.ties.insert(id, tie);
            }
        }
        let is_news = budgets != self.budgets;
        self.budgets = budgets;
        is_news
    }

    /// Drops the budgets that no longer select the group and are done with it. Says whether there were any.
    pub fn let_go(&mut self, is_busy: impl Fn(&BudgetId) -> bool, now: Timestamp) -> bool {
        self.ties.retain(|id, tie| match tie.bond {
            Bond::Selected => true,
            Bond::Loose(from) => from > now || is_busy(id),
            Bond::Recalled(until) => until > now,
        });
        let covering = self.budgets.len();
        self.budgets.retain(|budget| self.ties.contains_key(budget.id()));
        self.budgets.len() < covering
    }

    /// When [`Self::let_go`] may next do something by the clock alone.
    pub fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        let times = self.ties.values().filter_map(|tie| match tie.bond {
            Bond::Selected => None,
            Bond::Loose(at) | Bond::Recalled(at) => Some(at),
        });
        times.filter(|at| *at > now).min()
    }

    pub fn reported(&self, is_under_way: impl Fn(&BudgetId) -> bool) -> Vec<ReportedBudget> {
        let real = self.budgets.iter().filter(|budget| budget.stop() != Some(Stop::Unlisted));
        let reported = real.filter_map(|budget| {
            let id = budget.id();
            Some(ReportedBudget {
                namespace: id.namespace.clone(),
                name: id.name.clone(),
                terms: budget.terms(),
                keys: budget.keys().to_vec(),
                stopped: budget.stop().is_some(),
                under_way: is_under_way(id),
                selection: self.ties.get(id)?.selection.clone(),
            })
        });
        reported.take(MAX_REPORTED_BUDGETS).collect()
    }
}
