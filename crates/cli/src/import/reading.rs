//! Reads the fleet and its Nodes, and hands each group to the rules.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use capi_label_sync_access::Failure;
use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::Kind;
use capi_label_sync_plan::adoption::{Adoption, Importer, Options};
use futures::{StreamExt, stream};

use crate::fleet::{Fleet, Query, Scope};

const CLUSTERS_AT_ONCE: usize = 8;

pub(super) struct Reading {
    pub adoptions: Vec<Adoption>,
    /// What couldn't be read in the management cluster, and may hide a group or a Node.
    pub unread: Vec<String>,
    pub notes: Vec<String>,
}

impl Reading {
    pub(super) async fn new(scope: &Scope, query: Option<&Query>, options: &Options) -> Result<Self> {
        let mut fleet = Fleet::read(scope).await?;
        load_global_policies(&mut fleet, scope, &options.global_policy_namespace).await?;
        let mut by_cluster = BTreeMap::<_, Vec<_>>::new();
        for group in fleet.chosen(query, scope)? {
            by_cluster
                .entry((group.plan.namespace(), &group.plan.cluster().meta.name))
                .or_default()
                .push(group);
        }

        let reports: Vec<_> = fleet.groups.iter().filter_map(|group| group.report.as_ref()).collect();
        let mut importer = Importer::new(&fleet.inventory, &reports, options);
        let list = async |((namespace, cluster), groups): ((&Namespace, &Name), _)| {
            let nodes =
                async { scope.management.workload(namespace, cluster).await?.list_traced_nodes().await };
            (groups, nodes.await)
        };
        // Each Cluster's Nodes are dropped before more are kept.
        let mut clusters = stream::iter(by_cluster).map(list).buffer_unordered(CLUSTERS_AT_ONCE);
        let mut adoptions = Vec::new();
        while let Some((groups, nodes)) = clusters.next().await {
            for group in groups {
                adoptions.extend(importer.group(&group.plan, group.report.as_ref(), nodes.as_ref()));
            }
        }
        adoptions.sort_by_cached_key(|it| (it.namespace.clone(), it.cluster.clone(), it.group.clone()));
        importer.confirm(&mut adoptions);

        let mut unread = undecodable(&fleet, scope, query.is_some());
        if query.is_none() {
            unread.extend(unread_control_planes(&fleet));
            unread.extend(missing_clusters(&fleet, scope));
        }
        Ok(Self { adoptions, unread, notes: fleet.notes.clone() })
    }
}

/// The fleet has them only once a report has said where they are.
async fn load_global_policies(fleet: &mut Fleet, scope: &Scope, default: &Namespace) -> Result<()> {
    let mut hidden = fleet.groups.iter().find_map(|group| group.hidden_policies.clone());
    let is_reported = fleet.groups.iter().all(|it| it.plan.installation().global_policy_namespace.is_some());
    if !is_reported && hidden.is_none() && scope.namespace.as_ref().is_some_and(|own| own != default) {
        match scope.management.load(&mut fleet.inventory, &[Kind::NodeLabelPolicy], Some(default)).await {
            Err(error) if error.error.failure == Failure::Forbidden => hidden = Some(default.clone()),
            loaded => loaded.with_context(|| format!("can't look in namespace {default}"))?,
        }
    }
    fleet.notes.extend(hidden.map(|namespace| {
        format!("Not checked: the global policies in {namespace}, which you may not read.")
    }));
    Ok(())
}

/// Which Cluster or group such an object belongs to isn't known either.
fn undecodable(fleet: &Fleet, scope: &Scope, is_one_group: bool) -> Vec<String> {
    let matters = |kind: &Kind, name: &Name| match kind {
        Kind::Cluster => !is_one_group && scope.cluster.as_ref().is_none_or(|only| only == name),
        Kind::MachineDeployment | Kind::MachinePool | Kind::MachineSet => !is_one_group,
        Kind::Machine => true,
        // The rules name these for each group that they concern.
        _ => false,
    };
    let mut lines = Vec::new();
    for kind in Kind::FIXED {
        for (namespace, name) in fleet.inventory.names(kind) {
            if matters(kind, &name) && fleet.inventory.is_unreadable(kind, &namespace, &name) {
                lines.push(format!("{kind} {namespace}/{name} can't be decoded. Correct or delete it."));
            }
        }
    }
    lines
}

/// The Clusters that groups name, and that don't exist.
fn missing_clusters(fleet: &Fleet, scope: &Scope) -> BTreeSet<String> {
    let inventory = &fleet.inventory;
    let known = BTreeSet::from_iter(inventory.names(&Kind::Cluster));
    let mut lines = BTreeSet::new();
    for kind in [Kind::MachineDeployment, Kind::MachinePool, Kind::MachineSet] {
        for (namespace, name) in inventory.names(&kind) {
            let Some(group) = inventory.group(&kind, &namespace, &name) else { continue };
            let cluster = &group.cluster;
            let is_wanted = scope.cluster.is_none() && !group.meta.deleting;
            if is_wanted && !known.contains(&(namespace.clone(), cluster.clone())) {
                lines.insert(format!(
                    "Cluster {namespace}/{cluster} is missing. Restore it, or delete its groups."
                ));
            }
        }
    }
    lines
}

fn unread_control_planes(fleet: &Fleet) -> impl Iterator<Item = String> {
    fleet.clusters.iter().filter_map(|(namespace, name)| {
        let cluster = fleet.inventory.cluster(namespace, name).filter(|cluster| !cluster.meta.deleting)?;
        let reference = cluster.control_plane.as_ref()?;
        let kind = Kind::control_plane(&reference.api_group, &reference.kind);
        fleet.inventory.group(&kind, namespace, &reference.name).is_none().then(|| {
            format!(
                "Cluster {namespace}/{name}: its {kind} {} is missing, or you may not read it. Name a group to \
                 import that alone.",
                reference.name
            )
        })
    })
}
