//! `release --policy`: takes back the keys that are kept for one missing policy, with or without a controller.

mod cluster;
mod dry_run;
mod holdings;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use capi_label_sync_access::Failure;
use capi_label_sync_api::Name;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_plan::budget::Catalog;
use capi_label_sync_plan::{HeadStart, Kind};
use futures::{StreamExt, stream};
use jiff::Timestamp;

use self::cluster::PolicyRelease;
use super::budgets;
use super::outcome::ClusterOutcome;
use super::round::{CLUSTERS_AT_ONCE, MAX_ROUNDS};
use super::target::{Clusters, narrowed};
use crate::cluster_args::ClusterArgs;
use crate::fleet::{Fleet, Scope};

pub(super) fn parse(text: &str) -> Result<PolicyRef, &'static str> {
    let is_name = |part: &str| {
        !part.is_empty()
            && part.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-.".contains(&b))
    };
    match text.split_once('/') {
        Some((namespace, name)) if is_name(namespace) && is_name(name) => {
            Ok(PolicyRef { namespace: namespace.into(), name: name.into(), global: None })
        }
        _ => Err("give the policy as NAMESPACE/NAME, as status prints it"),
    }
}

pub(super) async fn ensure_missing(scope: &Scope, policy: &PolicyRef) -> Result<()> {
    let policies = scope.management.list(&Kind::NodeLabelPolicy, Some(&policy.namespace)).await?;
    ensure!(
        policies.iter().all(|seen| seen.name != policy.name),
        "policy {policy} exists, so it is not missing. To take its keys back, edit it, or delete it without \
         keepOnDelete"
    );
    Ok(())
}

/// The Clusters to release, and what the search for them has to say.
fn concerned(fleet: &Fleet, scope: &Scope, policy: &PolicyRef) -> Result<(Clusters, Vec<String>)> {
    let (mut holders, unreadable) = holders(fleet, scope);
    let mut notes: Vec<_> = fleet.notes.iter().cloned().chain(unreadable).collect();
    let clusters = holders.remove(&policy.to_string()).unwrap_or_default();
    if clusters.is_empty() {
        let others = holders.into_keys().collect::<Vec<_>>().join(", ");
        let others = if others.is_empty() { "none" } else { &others };
        let place = scope.cluster.as_ref().map(|name| format!(" in Cluster {name}")).unwrap_or_default();
        notes.push(format!(
            "No record{place} names policy {policy}. The policies that records name: {others}."
        ));
    }
    Ok((narrowed(clusters, scope.cluster.as_ref())?, notes))
}

async fn budgets_of(fleet: &Fleet, scope: &Scope) -> Result<Catalog> {
    budgets::read(scope, fleet.groups.iter().filter_map(|group| group.report.as_ref())).await
}

pub(super) async fn forecast(
    scope: &Scope,
    policy: &PolicyRef,
    notes: &mut Vec<String>,
) -> Result<Vec<ClusterOutcome>> {
    let fleet = Fleet::read(scope).await?;
    let (clusters, remarks) = concerned(&fleet, scope, policy)?;
    notes.extend(remarks);
    let catalog = budgets_of(&fleet, scope).await?;
    let forecasts =
        stream::iter(clusters).map(|it| dry_run::forecast(&scope.management, (&fleet, &catalog), it, policy));
    Ok(forecasts.buffered(CLUSTERS_AT_ONCE).collect().await)
}

pub(super) async fn release(
    scope: &Scope,
    policy: &PolicyRef,
    head_start: HeadStart,
    notes: &mut Vec<String>,
) -> Result<Vec<ClusterOutcome>> {
    let mut clusters = BTreeMap::new();
    for remaining in (0..MAX_ROUNDS).rev() {
        let fleet = Fleet::read(scope).await?;
        let (concerned, remarks) = concerned(&fleet, scope, policy)?;
        if remaining + 1 == MAX_ROUNDS {
            notes.extend(remarks);
        }
        for (namespace, name) in concerned {
            let release = PolicyRelease::new(policy, &namespace, &name, head_start);
            clusters.entry((namespace, name)).or_insert(release);
        }
        let catalog = budgets_of(&fleet, scope).await?;
        let mut again = None;
        for cluster in clusters.values_mut() {
            again = again.max(cluster.advance(&scope.management, (&fleet, &catalog), remaining == 0).await);
        }
        let Some(at) = again else { break };
        tokio::time::sleep(at.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
    }
    Ok(clusters.into_values().map(PolicyRelease::finish).collect())
}

/// A global policy has keys in any namespace, so all are searched unless the user names one or may read only one.
pub(super) async fn widen(
    scope: &mut Scope,
    policy: &PolicyRef,
    args: &ClusterArgs,
    notes: &mut Vec<String>,
) {
    if args.namespace.is_some() || args.all_namespaces {
        return;
    }
    scope.namespace = None;
    if scope
        .management
        .list(&Kind::Cluster, None)
        .await
        .is_err_and(|error| error.failure == Failure::Forbidden)
    {
        scope.namespace = Some(policy.namespace.clone());
        notes.push(format!(
            "Only namespace {} was searched: you may not list Clusters in all.",
            policy.namespace
        ));
    }
}

/// For each policy that a record names, the Clusters of those records. Then a note for each Cluster that has a
/// record which can't be read.
fn holders(fleet: &Fleet, scope: &Scope) -> (BTreeMap<String, Clusters>, BTreeSet<String>) {
    let mut unreadable = BTreeSet::new();
    let names = fleet.inventory.names(&Kind::Machine);
    let machines = names.iter().filter_map(|(namespace, name)| fleet.inventory.machine(namespace, name));
    let of_machines =
        machines.map(|machine| (machine.record.clone(), &machine.meta.namespace, &machine.cluster));
    let reports = fleet.groups.iter().filter_map(|group| group.report.as_ref());
    let of_pools =
        reports.clone().map(|report| (report.record(), &report.meta.namespace, &report.spec.cluster_name));
    let mut holders = BTreeMap::<_, BTreeSet<_>>::new();
    let is_in_scope = |cluster: &Name| scope.cluster.as_ref().is_none_or(|only| only == cluster);
    for report in reports.filter(|report| is_in_scope(&report.spec.cluster_name)) {
        for policy in report.leads().unwrap_or_default().entries.into_values().filter_map(|it| it.policy) {
            let cluster = (report.meta.namespace.clone(), report.spec.cluster_name.clone());
            holders.entry(policy.to_string()).or_default().insert(cluster);
        }
    }
    for (record, namespace, cluster) in of_machines.chain(of_pools) {
        if !is_in_scope(cluster) {
            continue;
        }
        if let Err(cause) = &record {
            unreadable.insert(format!(
                "Not checked: a record in Cluster {namespace}/{cluster} {cause}. status names it."
            ));
        }
        for policy in record.unwrap_or_default().entries().filter_map(|entry| entry.policy.as_ref()) {
            holders.entry(policy.to_string()).or_default().insert((namespace.clone(), cluster.clone()));
        }
    }
    (holders, unreadable)
}
