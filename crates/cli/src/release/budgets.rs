//! What `release` does about NodeLabelBudgets. Only the controller can pace a change.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use capi_label_sync_access::Management;
use capi_label_sync_api::Namespace;
use capi_label_sync_api::report::ReportedBudget;
use capi_label_sync_api::view::Report;
use capi_label_sync_plan::budget::{BudgetId, Catalog, ClusterId, Cover, without_clusters};
use capi_label_sync_plan::{GroupPlan, Installation};
use jiff::Timestamp;

use super::outcome::ClusterOutcome;
use super::round::Round;
use crate::fleet::Scope;

fn global_of(report: &Report) -> Option<&Namespace> {
    report.status.as_ref()?.controller.global_policy_namespace.as_ref()
}

/// Those in scope, and the global ones that the reports point to.
pub(super) async fn read<'a>(scope: &'a Scope, reports: impl Iterator<Item = &'a Report>) -> Result<Catalog> {
    let globals = reports.filter_map(global_of).filter(|_| scope.namespace.is_some()).map(Some);
    let mut catalog = Catalog::default();
    for namespace in globals.chain([scope.namespace.as_ref()]).collect::<BTreeSet<_>>() {
        let loaded = scope.management.load_budgets(&mut catalog, namespace).await;
        loaded.context("NodeLabelBudgets can't be read")?;
    }
    Ok(catalog)
}

/// Those that the user may not read are taken from the report.
pub(super) fn over(group: &GroupPlan, report: Option<&Report>, catalog: &Catalog) -> Vec<ReportedBudget> {
    let mut budgets = Cover::as_reported(group, catalog, report).reported(|_| false);
    budgets.extend(catalog.hidden_in(report));
    budgets
}

/// Says which budgets a whole release goes past. It fails for one that is paused, unless it is a dry run.
pub(super) fn check(
    scope: &Scope,
    round: &Round<'_>,
    catalog: &Catalog,
    dry_run: bool,
) -> Result<Vec<String>> {
    let mut inventory = round.inventory.clone();
    let mut budgets = BTreeMap::new();
    for (namespace, name) in round.clusters(scope)? {
        for (group, report) in round.holdings(&namespace, &name).groups {
            let global_policy_namespace = report.and_then(global_of).cloned();
            inventory.set_installation(Installation { global_policy_namespace, ..Installation::default() });
            let Some(group) = group.id().and_then(|id| inventory.group_plan(&namespace, id)) else {
                continue;
            };
            budgets.extend(over(&group, report, catalog).into_iter().map(|it| (BudgetId::from(&it), it)));
        }
    }
    let mut notes = Vec::new();
    for (id, budget) in budgets {
        let objection = format!(
            "budget {id} {}, so release takes nothing back. Unpause, correct or delete it, or pass --keep-labels",
            budget.terms
        );
        notes.push(match (budget.stopped, dry_run) {
            (true, false) => bail!(objection),
            (true, true) => format!("A real run would stop: {objection}."),
            (false, _) => format!(
                "Budget {id} doesn't pace release: all Nodes lose their keys at once. For a paced removal, delete \
                 the policies and group labels while the controller runs."
            ),
        });
    }
    Ok(notes)
}

/// A released Cluster that stayed under way would keep another installation's Clusters waiting.
pub(super) async fn free_places(
    management: &Management,
    catalog: &Catalog,
    clusters: &[ClusterOutcome],
) -> Vec<String> {
    let released = clusters.iter().filter(|cluster| cluster.undone.is_empty());
    let released: BTreeSet<_> = released.map(|it| ClusterId::new(&it.namespace, &it.name)).collect();
    let mut notes = Vec::new();
    for (id, budget) in catalog.ids().filter_map(|id| Some((id, catalog.object(id)?))) {
        let freed = |stored| without_clusters(stored, |it| released.contains(it), Timestamp::now());
        if let Some(status) = budget.status.as_ref().and_then(freed)
            && let Err(error) = management.write_budget_status(&budget.meta, &status).await
        {
            notes.push(format!(
                "Budget {id} still lists a released Cluster as under way: {error}. If it stays in use, delete it \
                 and apply it again."
            ));
        }
    }
    notes
}
