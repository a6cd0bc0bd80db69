//! What one round of `release` goes by.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use capi_label_sync_access::Management;
use capi_label_sync_api::view::Report;
use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::{HeadStart, Installation, Inventory, Kind, ReleaseMode, is_ours};

/// Five are enough when no write loses a race.
pub(super) const MAX_ROUNDS: usize = 20;

/// One reading of the management cluster.
pub(super) struct Round<'a> {
    pub management: &'a Management,
    pub mode: ReleaseMode,
    pub head_start: HeadStart,
    pub inventory: Inventory,
    pub reports: Vec<Report>,
}

impl<'a> Round<'a> {
    pub(super) async fn read(
        management: &'a Management,
        mode: ReleaseMode,
        head_start: HeadStart,
        namespace: Option<&Namespace>,
    ) -> Result<Self> {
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

    /// The Clusters that show a trace of the controller. No other is contacted.
    pub(super) fn served_clusters(&self) -> BTreeSet<(Namespace, Name)> {
        let names = self.inventory.names(&Kind::Machine);
        let machines = names.iter().filter_map(|(namespace, name)| self.inventory.machine(namespace, name));
        let marked =
            machines.filter(|machine| is_ours(machine)).map(|machine| (&machine.meta, &machine.cluster));
        let reported = self.reports.iter().map(|report| (&report.meta, &report.spec.cluster_name));
        marked.chain(reported).map(|(meta, cluster)| (meta.namespace.clone(), cluster.clone())).collect()
    }
}
