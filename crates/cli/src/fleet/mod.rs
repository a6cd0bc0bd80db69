//! One live reading of the management cluster, for `status` and `explain`: each group's plan beside its report.

mod controller;
mod name;
mod standing;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use capi_label_sync_access::{Failure, LoadError, Management};
use capi_label_sync_api::report::{ReportStatus, Reporter};
use capi_label_sync_api::view::Report;
use capi_label_sync_api::{GroupId, Name, Namespace};
use capi_label_sync_plan::{GroupPlan, Installation, Inventory, Kind};

pub use self::controller::{Liveness, all_leases};
pub use self::name::{Candidate, Query, Sort};
pub use self::standing::Doubt;

/// Where a command looks.
pub struct Scope {
    pub management: Management,
    /// `None` for all.
    pub namespace: Option<Namespace>,
    pub cluster: Option<Name>,
}

pub struct Fleet {
    pub inventory: Inventory,
    /// The Clusters in scope.
    pub clusters: Vec<(Namespace, Name)>,
    pub groups: Vec<FleetGroup>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

pub struct FleetGroup {
    pub id: GroupId,
    /// The name of its object.
    pub name: Name,
    pub plan: GroupPlan,
    pub report: Option<Report>,
    /// The namespace of the global policies, if the user may not read them. The plan then lacks them.
    pub hidden_policies: Option<Namespace>,
    pub controller: Liveness,
}

type Reports = BTreeMap<(Namespace, GroupId), Report>;

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(cluster) = &self.cluster {
            write!(f, "Cluster {cluster} of ")?;
        }
        match &self.namespace {
            Some(namespace) => write!(f, "namespace {namespace}"),
            None => f.write_str("any namespace"),
        }
    }
}

impl Scope {
    pub async fn new(args: &crate::cluster_args::ClusterArgs, cluster: Option<&str>) -> Result<Self> {
        let management = args.management().await?;
        let namespace = args.scope(&management.client()).map(Namespace::from);
        Ok(Self { management, namespace, cluster: cluster.map(Name::from) })
    }

    async fn reports(&self) -> Result<Reports> {
        if !self.management.is_installed() {
            return Ok(Reports::new());
        }
        let seen = self.management.list_reports(self.namespace.as_ref()).await;
        let reports =
            seen.context("NodeLabelReports can't be read")?.into_iter().filter_map(|seen| seen.view);
        Ok(reports.map(|report| ((report.meta.namespace.clone(), report.spec.group_id()), report)).collect())
    }

    fn clusters(&self, inventory: &Inventory) -> Result<Vec<(Namespace, Name)>> {
        let mut clusters = inventory.names(&Kind::Cluster);
        let Some(wanted) = &self.cluster else { return Ok(clusters) };
        let known: BTreeSet<_> = clusters.iter().map(|(_, name)| name.as_str()).collect();
        anyhow::ensure!(
            known.contains(wanted.as_str()),
            "there is no {self}. Check --cluster and -n. The Clusters there: {}",
            if known.is_empty() { "none".to_owned() } else { Vec::from_iter(known).join(", ") }
        );
        clusters.retain(|(_, name)| name == wanted);
        Ok(clusters)
    }

    /// Adds the global policies that the reports point to, and returns the namespaces that are forbidden.
    async fn load_global_policies(
        &self,
        inventory: &mut Inventory,
        reports: &Reports,
    ) -> Result<Vec<Namespace>> {
        let statuses = reports.values().filter_map(|report| report.status.as_ref());
        let named: BTreeSet<_> =
            statuses.filter_map(|it| it.controller.global_policy_namespace.as_ref()).collect();
        let mut hidden = Vec::new();
        for global in
            named.into_iter().filter(|global| self.namespace.as_ref().is_some_and(|own| own != *global))
        {
            let loaded = self.management.load(inventory, &[Kind::NodeLabelPolicy], Some(global)).await;
            hidden.extend(forbidden(loaded)?.map(|_| global.clone()));
        }
        Ok(hidden)
    }
}

/// Separates the one failure that a tenant has to expect.
fn forbidden(loaded: Result<(), LoadError>) -> Result<Option<LoadError>, LoadError> {
    match loaded {
        Err(error) if error.error.failure == Failure::Forbidden => Ok(Some(error)),
        other => other.map(|()| None),
    }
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
        let (management, namespace) = (&scope.management, scope.namespace.as_ref());
        let mut inventory = Inventory::default();
        let loaded = management.load(&mut inventory, Kind::FIXED, namespace).await;
        loaded.with_context(|| format!("can't look in {scope}"))?;
        let denied = forbidden(management.load_control_planes(&mut inventory, namespace).await)?;
        let mut notes = Vec::from_iter(denied.map(|error| format!("Control planes are left out: {error}.")));
        // After the objects, so that a report is never older than what it is compared with.
        let reports = scope.reports().await?;
        let hidden = scope.load_global_policies(&mut inventory, &reports).await?;

        let clusters = scope.clusters(&inventory)?;
        let (mut groups, mut leases) = (Vec::new(), controller::Leases::new(management));
        for (namespace, cluster) in &clusters {
            for id in inventory.groups(namespace, cluster) {
                let key = (namespace.clone(), id);
                let reporter = reporter(&reports, &key, cluster);
                let global = reporter.and_then(|it| it.global_policy_namespace.clone());
                let hidden_policies = global.clone().filter(|global| hidden.contains(global));
                inventory.set_installation(Installation {
                    // Without it, the plan keeps what those policies gave instead of taking it back.
                    global_policy_namespace: global.filter(|_| hidden_policies.is_none()),
                    management_cluster: reporter
                        .and_then(|it| it.management_cluster.clone())
                        .unwrap_or_default(),
                });
                let Some(plan) = inventory.group_plan(namespace, &key.1) else { continue };
                let Some(name) = plan.group().map(|group| group.meta.name.clone()) else { continue };
                let (report, controller) = (reports.get(&key).cloned(), leases.liveness(reporter).await);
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

impl FleetGroup {
    pub fn status(&self) -> Option<&ReportStatus> {
        self.report.as_ref()?.status.as_ref()
    }

    /// What couldn't be checked.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let policies = self.hidden_policies.as_ref().map(|namespace| {
            format!(
                "You may not read the global policies in {namespace}, so their labels are taken from the report, \
                 and an edit of one may not show yet."
            )
        });
        policies.into_iter().chain(self.controller.note())
    }
}
