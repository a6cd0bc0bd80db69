//! Reads the objects in scope, and plans each group as its controller would.

use anyhow::{Context, Result};
use capi_label_sync_api::report::Reporter;
use capi_label_sync_api::{GroupId, Name, Namespace};
use capi_label_sync_plan::{Installation, Inventory, Kind};

use super::controller::Leases;
use super::group::FleetGroup;
use super::scope::{Reports, Scope, forbidden};

pub struct Fleet {
    pub inventory: Inventory,
    /// The Clusters in scope.
    pub clusters: Vec<(Namespace, Name)>,
    pub groups: Vec<FleetGroup>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// The installation that serves a group. One that has no report yet is taken to be served like its neighbours.
fn reporter<'a>(reports: &'a Reports, key: &(Namespace, GroupId), cluster: &Name) -> Option<&'a Reporter> {
    let neighbours =
        reports.values().filter(|it| it.meta.namespace == key.0 && it.spec.cluster_name == *cluster);
    let mut nearest = reports.get(key).into_iter().chain(neighbours).chain(reports.values());
    nearest.find_map(|report| Some(&report.status.as_ref()?.controller))
}

impl Fleet {
    pub async fn read(scope: &Scope) -> Result<Self> {
        let management = &scope.management;
        let namespace = scope.namespace.as_ref();
        let mut inventory = Inventory::default();
        let loaded = management.load(&mut inventory, Kind::FIXED, namespace).await;
        loaded.with_context(|| format!("can't look in {scope}"))?;
        let denied = forbidden(management.load_control_planes(&mut inventory, namespace).await)?;
        let mut notes = Vec::from_iter(denied.map(|error| format!("Control planes are left out: {error}.")));
        // After the objects, so that a report is never older than what it is compared with.
        let reports = scope.reports().await?;
        let hidden = scope.load_global_policies(&mut inventory, &reports).await?;

        let clusters = scope.clusters(&inventory)?;
        let mut groups = Vec::new();
        let mut leases = Leases::new(management);
        for (namespace, cluster) in &clusters {
            for id in inventory.groups(namespace, cluster) {
                let key = (namespace.clone(), id);
                let reporter = reporter(&reports, &key, cluster);
                let global = reporter.and_then(|it| it.global_policy_namespace.clone());
                let hidden_policies = global.clone().filter(|global| hidden.contains(global));
                inventory.set_installation(Installation {
                    // Without it, the plan keeps what those policies gave instead of taking it back.
                    global_policy_namespace: global.filter(|global| !hidden.contains(global)),
                    management_cluster: reporter
                        .and_then(|it| it.management_cluster.clone())
                        .unwrap_or_default(),
                });
                let Some(plan) = inventory.group_plan(namespace, &key.1) else { continue };
                let Some(name) = plan.group().map(|group| group.meta.name.clone()) else { continue };
                let report = reports.get(&key).cloned();
                let controller = leases.liveness(reporter).await;
                groups.push(FleetGroup { id: key.1, name, plan, report, hidden_policies, controller });
            }
        }
        notes.extend(unplaced(&inventory, scope));
        Ok(Self { inventory, clusters, groups, notes })
    }

    /// Reads only the reports again, which is far cheaper than the Machines.
    pub async fn refresh_reports(&mut self, scope: &Scope) -> Result<()> {
        let mut reports = scope.reports().await?;
        for group in &mut self.groups {
            group.report = reports.remove(&(group.plan.namespace().clone(), group.id.clone()));
        }
        Ok(())
    }
}

/// The groups that no plan can be made for.
fn unplaced(inventory: &Inventory, scope: &Scope) -> Vec<String> {
    let mut notes = Vec::new();
    for kind in [Kind::MachineDeployment, Kind::MachinePool] {
        for (namespace, name) in inventory.names(&kind) {
            let cause = match inventory.group(&kind, &namespace, &name).map(|group| &group.cluster) {
                None => "it can't be decoded".to_owned(),
                Some(cluster)
                    if scope.cluster.is_none() && inventory.cluster(&namespace, cluster).is_none() =>
                {
                    format!("its Cluster {cluster} is missing")
                }
                Some(_) => continue,
            };
            notes.push(format!(
                "{kind} {namespace}/{name} is left out, and nothing is written for it: {cause}."
            ));
        }
    }
    notes
}
