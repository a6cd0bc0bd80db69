//! What the budgets make of an edit: which hold it, for about how long, and where none does.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use capi_label_sync_api::report::ReportedBudget;
use capi_label_sync_api::view::Node;
use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::budget::{Budget, BudgetId, ClusterId, Load, estimate};
use serde::Serialize;

/// One budget that holds some of the changes.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BudgetOutlook {
    pub namespace: Namespace,
    pub name: Name,
    pub terms: String,
    /// It lets nothing go, as when it is paused.
    pub stopped: bool,
    /// Until the last Node, if no Node's health changes. `None` if that never comes, or can't be told.
    pub seconds: Option<u64>,
    /// The Cluster where Nodes that are unhealthy already would halt the change.
    pub halts_in: Option<String>,
    /// The user may not read it, and only a report names it.
    pub hidden: bool,
    /// The same edit makes or changes it, and the controller may see the rest of that first.
    pub edited: bool,
}

/// One group's Nodes, as one budget counts them.
pub(crate) fn count(load: &mut Load, budget: &Budget, node: &Node, is_held: bool) {
    let is_unhealthy = budget.ailment(node).is_some();
    load.nodes += 1;
    load.unhealthy += usize::from(is_unhealthy);
    load.held += usize::from(is_held);
    load.held_unhealthy += usize::from(is_held && is_unhealthy);
}

/// The budgets in one Cluster.
#[derive(Debug, Default)]
pub(crate) struct ClusterPacing {
    loads: BTreeMap<BudgetId, (Budget, Load)>,
    edited: BTreeSet<BudgetId>,
    hidden: BTreeMap<BudgetId, ReportedBudget>,
    /// It has a disruptive change that a budget could hold, and none does.
    is_unbraked: bool,
}

impl ClusterPacing {
    pub(crate) fn add_group(&mut self, budget: &Budget, is_edited: bool, group: Load) {
        self.edited.extend(is_edited.then(|| budget.id().clone()));
        let (_, load) =
            self.loads.entry(budget.id().clone()).or_insert_with(|| (budget.clone(), Load::default()));
        load.nodes += group.nodes;
        load.unhealthy += group.unhealthy;
        load.held += group.held;
        load.held_unhealthy += group.held_unhealthy;
        load.stays_under_way |= group.held > 0 && group.unhealthy > 0;
    }

    /// For a change that could be held. `hidden` are the budgets over it that the user may not read.
    pub(crate) fn add_change(&mut self, is_held: bool, hidden: &[&ReportedBudget]) {
        self.is_unbraked |= !is_held;
        for &budget in hidden {
            self.hidden.entry(budget.into()).or_insert_with(|| budget.clone());
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct FleetPacing {
    loads: BTreeMap<BudgetId, (Budget, BTreeMap<ClusterId, Load>)>,
    edited: BTreeSet<BudgetId>,
    hidden: BTreeMap<BudgetId, ReportedBudget>,
    unbraked: BTreeSet<ClusterId>,
}

impl FleetPacing {
    pub(crate) fn add(&mut self, cluster: &ClusterId, pacing: ClusterPacing) {
        for (id, (budget, load)) in pacing.loads.into_iter().filter(|(_, (_, load))| load.held > 0) {
            self.loads.entry(id).or_insert_with(|| (budget, BTreeMap::new())).1.insert(cluster.clone(), load);
        }
        self.edited.extend(pacing.edited);
        self.hidden.extend(pacing.hidden);
        self.unbraked.extend(pacing.is_unbraked.then(|| cluster.clone()));
    }

    pub(crate) fn unbraked(&self) -> Vec<String> {
        self.unbraked.iter().map(ToString::to_string).collect()
    }

    pub(crate) fn outlooks(&self) -> Vec<BudgetOutlook> {
        let read = self.loads.iter().map(|(id, (budget, loads))| {
            let outcome = budget.stop().is_none().then(|| estimate(budget, loads));
            BudgetOutlook {
                namespace: id.namespace.clone(),
                name: id.name.clone(),
                terms: budget.terms(),
                stopped: budget.stop().is_some(),
                seconds: outcome.and_then(Result::ok).as_ref().map(Duration::as_secs),
                halts_in: outcome.and_then(Result::err).map(ToString::to_string),
                hidden: false,
                edited: self.edited.contains(id),
            }
        });
        let hidden = self.hidden.values().cloned().map(|it| BudgetOutlook {
            namespace: it.namespace,
            name: it.name,
            terms: it.terms,
            stopped: it.stopped,
            seconds: None,
            halts_in: None,
            hidden: true,
            edited: false,
        });
        read.chain(hidden).collect()
    }
}
