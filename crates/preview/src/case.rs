//! The fleet with and without an edit, and the Clusters that the edit reaches.

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_api::record::{PolicyRef, Record};
use capi_label_sync_api::view::Report;
use capi_label_sync_api::{GroupId, Name, Namespace};
use capi_label_sync_judge::Sides;
use capi_label_sync_judge::overlay::Reach;
use capi_label_sync_plan::budget::{Catalog, Cover};
use capi_label_sync_plan::forecast::OlderSets;
use capi_label_sync_plan::{Deletions, GroupPlan, Installation, Inventory};
use jiff::Timestamp;

pub type Reports = BTreeMap<(Namespace, GroupId), Report>;

pub struct Fleets {
    pub(crate) live: Inventory,
    pub(crate) edited: Inventory,
    pub(crate) budgets: Sides<Catalog>,
    pub(crate) reports: Reports,
    /// What the edit names. `None` is no edit, which asks about every Cluster.
    pub(crate) reach: Option<Reach>,
    /// The policies that the edit deletes.
    pub(crate) deletions: Deletions,
    pub(crate) older_sets: OlderSets,
    pub(crate) now: Timestamp,
}

pub struct ClusterCase {
    pub namespace: Namespace,
    pub name: Name,
    pub(crate) groups: Vec<GroupCase>,
}

pub(crate) struct GroupCase {
    pub live: GroupPlan,
    /// `None` if the edit deletes the group or its Cluster.
    pub edited: Option<GroupPlan>,
    /// The budgets over it now, and those over the edit.
    pub cover: Sides<Cover>,
}

impl Fleets {
    pub fn new(
        inventories: Sides<Inventory>,
        budgets: Sides<Catalog>,
        reports: Reports,
        reach: Option<Reach>,
        older_sets: OlderSets,
        now: Timestamp,
    ) -> Self {
        let Sides { old: live, new: edited } = inventories;
        // A grace only puts a removal off.
        let mut deletions = Deletions::new(Duration::ZERO);
        for (namespace, name) in reach.iter().flat_map(|reach| &reach.policies) {
            if let (Some(deleted), None) = (live.policy(namespace, name), edited.policy(namespace, name)) {
                deletions.observe(deleted, now);
            }
        }
        Self { live, edited, budgets, reports, reach, deletions, older_sets, now }
    }

    pub fn reports(&self) -> &Reports {
        &self.reports
    }

    /// Whether some Machine or pool of the Cluster has a providerID.
    pub fn may_have_nodes(&self, case: &ClusterCase) -> bool {
        let mut machines = self.live.machines(&case.namespace, &case.name);
        machines.any(|machine| machine.provider_id.is_some())
            || case.groups.iter().any(|group| self.live.instances(&group.live).next().is_some())
    }

    /// `None` for a Cluster that the edit can't change. `installation` is the one that serves it.
    pub fn case(
        &mut self,
        namespace: &Namespace,
        name: &Name,
        installation: Installation,
    ) -> Option<ClusterCase> {
        self.live.set_installation(installation.clone());
        self.edited.set_installation(installation);
        let grouped = self.live.groups(namespace, name).into_iter().filter_map(|id| {
            let live = self.live.group_plan(namespace, &id)?;
            Some(self.group_case(live, self.edited.group_plan(namespace, &id)))
        });
        let ungrouped = self.live.ungrouped_plan(namespace, name);
        let ungrouped =
            ungrouped.map(|live| self.group_case(live, self.edited.ungrouped_plan(namespace, name)));
        let groups = grouped.chain(ungrouped).collect();
        let case = ClusterCase { namespace: namespace.clone(), name: name.clone(), groups };
        self.reach.as_ref().is_none_or(|reach| self.is_reached(&case, reach)).then_some(case)
    }

    fn group_case(&self, live: GroupPlan, edited: Option<GroupPlan>) -> GroupCase {
        let old = Cover::as_reported(&live, &self.budgets.old, self.report_of(&live));
        let new = old.clone().edited(edited.as_ref().unwrap_or(&live), &self.budgets.new);
        GroupCase { live, edited, cover: Sides { old, new } }
    }

    fn is_reached(&self, case: &ClusterCase, reach: &Reach) -> bool {
        let is_named =
            |policy: &PolicyRef| reach.policies.contains(&(policy.namespace.clone(), policy.name.clone()));
        // A policy that selects a group on neither side may still have keys there.
        let has_keys = |record: &Record| record.entries().filter_map(|it| it.policy.as_ref()).any(is_named);
        let machines = self.live.machines(&case.namespace, &case.name);
        let reports = case.groups.iter().filter_map(|group| self.report_of(&group.live));
        let covers = case.groups.iter().flat_map(|group| [&group.cover.old, &group.cover.new]);
        reach.clusters.contains(&(case.namespace.clone(), case.name.clone()))
            || case.policies().any(is_named)
            || covers.flat_map(Cover::budgets).any(|budget| reach.budgets.contains(budget.id()))
            || machines.filter_map(|machine| machine.record.as_ref().ok()).any(has_keys)
            || reports.clone().filter_map(|report| report.leads().ok()).any(|leads| leads.names(is_named))
            || reports.filter_map(|report| report.record().ok()).any(|record| has_keys(&record))
    }

    pub(crate) fn report_of(&self, group: &GroupPlan) -> Option<&Report> {
        self.reports.get(&(group.namespace().clone(), group.id()?.clone()))
    }
}

impl ClusterCase {
    /// Those that select one of its groups, on either side.
    fn policies(&self) -> impl Iterator<Item = &PolicyRef> {
        let live = self.groups.iter().flat_map(|group| group.live.policies());
        live.map(|(id, _)| id).chain(self.policies_after())
    }

    /// Those that would select one of its groups.
    pub(crate) fn policies_after(&self) -> impl Iterator<Item = &PolicyRef> {
        let edited = self.groups.iter().filter_map(|group| group.edited.as_ref());
        edited.flat_map(GroupPlan::policies).map(|(id, _)| id)
    }
}
