//! What one round of `release` goes by.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail};
use capi_label_sync_access::Management;
use capi_label_sync_api::view::Report;
use capi_label_sync_api::{GroupId, Name, Namespace};
use capi_label_sync_plan::{
    GroupPlan, HeadStart, Installation, Inventory, Kind, Membership, ReleaseMode, is_ours,
};

use super::hints;
use super::outcome::Note;
use super::target::{Clusters, narrowed};
use crate::fleet::Scope;

/// Five are enough when no write loses a race.
pub(super) const MAX_ROUNDS: usize = 20;
pub(super) const CLUSTERS_AT_ONCE: usize = 8;

/// One reading of the management cluster.
pub(super) struct Round<'a> {
    pub management: &'a Management,
    pub mode: ReleaseMode,
    pub head_start: HeadStart,
    pub inventory: Inventory,
    pub reports: Vec<Report>,
}

/// What there is to release in one Cluster.
pub(super) struct Holdings<'a> {
    /// Its groups, and then its Machines that are in none.
    pub groups: Vec<(GroupPlan, Option<&'a Report>)>,
    /// The reports that have no group and no record.
    pub spare_reports: Vec<&'a Report>,
    /// What has a record, and no group to plan it with.
    pub lost: BTreeSet<Note>,
}

impl<'a> Round<'a> {
    pub(super) async fn read(scope: &'a Scope, mode: ReleaseMode, head_start: HeadStart) -> Result<Self> {
        let management = &scope.management;
        let namespace = scope.namespace.as_ref();
        // No policy is read: the record alone says what is ours.
        let mut inventory = Inventory::new(Installation::default());
        let kinds: Vec<_> =
            Kind::FIXED.iter().filter(|kind| **kind != Kind::NodeLabelPolicy).cloned().collect();
        management.load(&mut inventory, &kinds, namespace).await?;
        management.load_control_planes(&mut inventory, namespace).await?;
        let mut unreadable = inventory.names(&Kind::Machine);
        unreadable.retain(|(namespace, name)| inventory.is_unreadable(&Kind::Machine, namespace, name));
        if let Some((namespace, name)) = unreadable.first() {
            bail!("Machine {namespace}/{name} can't be decoded: correct or delete it");
        }

        let mut reports = Vec::new();
        if management.has_reports() {
            for seen in management.list_reports(namespace).await.context("NodeLabelReports can't be read")? {
                let namespace = seen.namespace;
                let name = seen.name;
                let unreadable =
                    || format!("NodeLabelReport {namespace}/{name} can't be decoded: correct or delete it");
                reports.push(seen.view.with_context(unreadable)?);
            }
        }
        Ok(Self { management, mode, head_start, inventory, reports })
    }

    /// The Clusters to release.
    pub(super) fn clusters(&self, scope: &Scope) -> Result<Clusters> {
        narrowed(self.served_clusters(), scope.cluster.as_ref())
    }

    /// Fails if `--cluster` names none. One that is gone counts while its Machines or reports are left.
    pub(super) fn ensure_known(&self, scope: &Scope) -> Result<()> {
        scope.ensure_among(self.inventory.names(&Kind::Cluster).into_iter().chain(self.served_clusters()))
    }

    /// The reports that say which installation serves the Clusters to release.
    pub(super) fn telling_reports(&self, scope: &Scope) -> Vec<&Report> {
        let is_wanted = |report: &&Report| scope.cluster.as_ref() == Some(&report.spec.cluster_name);
        let own: Vec<_> = self.reports.iter().filter(is_wanted).collect();
        if own.is_empty() { self.reports.iter().collect() } else { own }
    }

    pub(super) fn holdings(&self, namespace: &Namespace, cluster: &Name) -> Holdings<'_> {
        let inventory = &self.inventory;
        let mut reports: HashMap<GroupId, &Report> = (self.reports.iter())
            .filter(|report| report.meta.namespace == *namespace && report.spec.cluster_name == *cluster)
            .map(|report| (report.spec.group_id(), report))
            .collect();
        let mut groups = Vec::new();
        for id in inventory.groups(namespace, cluster) {
            groups.extend(inventory.group_plan(namespace, &id).map(|plan| (plan, reports.remove(&id))));
        }
        groups.extend(inventory.ungrouped_plan(namespace, cluster).map(|plan| (plan, None)));

        let (spare_reports, with_record): (Vec<_>, Vec<_>) = reports.into_values().partition(|report| {
            report.record().is_ok_and(|it| it.is_empty())
                && report.leads().is_ok_and(|it| it.entries.is_empty())
        });
        let ownerless = inventory.machines(namespace, cluster).filter(|machine| {
            !machine.meta.deleting && is_ours(machine) && inventory.membership(machine) == Membership::Unknown
        });
        let machines = ownerless.map(|machine| format!("Machine {}", machine.meta.name));
        let reports = with_record.iter().map(|report| format!("NodeLabelReport {}", report.meta.name));
        let lost = machines.chain(reports).map(|object| Note::group_unknown(&object)).collect();
        Holdings { groups, spare_reports, lost }
    }

    /// The Clusters that show a trace of the controller. No other is contacted.
    fn served_clusters(&self) -> Clusters {
        let names = self.inventory.names(&Kind::Machine);
        let machines = names.iter().filter_map(|(namespace, name)| self.inventory.machine(namespace, name));
        let marked =
            machines.filter(|machine| is_ours(machine)).map(|machine| (&machine.meta, &machine.cluster));
        let reported = self.reports.iter().map(|report| (&report.meta, &report.spec.cluster_name));
        let kinds = [Kind::MachineDeployment, Kind::MachineSet, Kind::MachinePool];
        let groups = kinds.iter().flat_map(|kind| {
            let names = self.inventory.names(kind).into_iter();
            names.filter_map(move |(namespace, name)| self.inventory.group(kind, &namespace, &name))
        });
        let hinted = groups.filter(|group| hints::has_ours(group)).map(|group| (&group.meta, &group.cluster));
        marked
            .chain(reported)
            .chain(hinted)
            .map(|(meta, cluster)| (meta.namespace.clone(), cluster.clone()))
            .collect()
    }
}
