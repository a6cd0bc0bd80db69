//! Reads the objects in scope, and plans each group as its controller would.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use capi_label_sync_api::report::{CrdState, PolicyCrd, Reporter};
use capi_label_sync_api::{GroupId, Name, Namespace};
use capi_label_sync_plan::{Installation, Inventory, Kind, Membership};

use super::controller::Leases;
use super::group::FleetGroup;
use super::scope::{Reports, Scope, forbidden};

const NO_POLICY_CRD: &str = "The CRD of NodeLabelPolicy is not installed, so only group labels are synced. Apply \
                             what `capi-label-sync manifests` prints.";

pub struct Fleet {
    pub inventory: Inventory,
    /// The Clusters in scope.
    pub clusters: Vec<(Namespace, Name)>,
    pub groups: Vec<FleetGroup>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// The installation that serves a group. One that has no report yet is taken to be served like its neighbours.
pub fn reporter<'a>(
    reports: &'a Reports,
    key: &(Namespace, GroupId),
    cluster: &Name,
) -> Option<&'a Reporter> {
    let neighbours =
        reports.values().filter(|it| it.meta.namespace == key.0 && it.spec.cluster_name == *cluster);
    let mut nearest = reports.get(key).into_iter().chain(neighbours).chain(reports.values());
    nearest.find_map(|report| Some(&report.status.as_ref()?.controller))
}

/// As the controller last saw it, for a user who may not read CRDs.
pub async fn policy_crd(scope: &Scope, reports: &Reports) -> Result<PolicyCrd> {
    let live = scope.management.policy_crd().await.context("the CRD of NodeLabelPolicy can't be read")?;
    if live.state != CrdState::Unreadable {
        return Ok(live);
    }
    let reported = reports.values().find_map(|report| Some(report.status.as_ref()?.controller.policy_crd));
    Ok(reported.unwrap_or_default())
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

        inventory.set_policy_crd(policy_crd(scope, &reports).await?);
        notes.extend(match inventory.policy_crd().state {
            CrdState::Missing | CrdState::Terminating => Some(NO_POLICY_CRD.to_owned()),
            _ => None,
        });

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
        notes.extend(unreported(&inventory, scope));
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
    for kind in [Kind::MachineDeployment, Kind::MachinePool, Kind::MachineSet] {
        for (namespace, name) in inventory.names(&kind) {
            let cause = match inventory.group(&kind, &namespace, &name).map(|group| &group.cluster) {
                None => "it can't be decoded".to_owned(),
                Some(cluster)
                    if scope.cluster.is_none()
                        && kind != Kind::MachineSet
                        && inventory.cluster(&namespace, cluster).is_none() =>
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

/// The Machines that no group's report covers.
fn unreported(inventory: &Inventory, scope: &Scope) -> Vec<String> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for (namespace, name) in inventory.names(&Kind::Machine) {
        let cause = match inventory.machine(&namespace, &name) {
            None => "can't be decoded, so nothing is written for them",
            Some(machine) if machine.meta.deleting => continue,
            Some(machine) if scope.cluster.as_ref().is_some_and(|only| *only != machine.cluster) => continue,
            Some(machine) => match inventory.membership(machine) {
                Membership::Group(_) => continue,
                Membership::Ungrouped => "are in no group",
                Membership::Unknown => {
                    "have an owner that is missing, so nothing is written and their gates stay shut"
                }
            },
        };
        by_cause.entry(cause).or_default().push(format!("{namespace}/{name}"));
    }
    let note = |(cause, machines): (&str, Vec<String>)| {
        let first = machines.first()?;
        Some(format!(
            "Not checked: {} Machine(s), such as {first}, {cause}. See explain machine/NAME.",
            machines.len()
        ))
    };
    by_cause.into_iter().filter_map(note).collect()
}
