//! Where a command looks, and what it reads there besides core's objects.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use capi_label_sync_access::{Failure, LoadError, Management};
use capi_label_sync_api::view::Report;
use capi_label_sync_api::{GroupId, Name, Namespace};
use capi_label_sync_plan::{Inventory, Kind};

pub struct Scope {
    pub management: Management,
    /// `None` for all.
    pub namespace: Option<Namespace>,
    pub cluster: Option<Name>,
}

pub(super) type Reports = BTreeMap<(Namespace, GroupId), Report>;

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

    pub async fn reports(&self) -> Result<Reports> {
        if !self.management.has_reports() {
            return Ok(Reports::new());
        }
        let seen = self.management.list_reports(self.namespace.as_ref()).await;
        let reports =
            seen.context("NodeLabelReports can't be read")?.into_iter().filter_map(|seen| seen.view);
        Ok(reports.map(|report| ((report.meta.namespace.clone(), report.spec.group_id()), report)).collect())
    }

    pub fn clusters(&self, inventory: &Inventory) -> Result<Vec<(Namespace, Name)>> {
        let mut clusters = inventory.names(&Kind::Cluster);
        self.ensure_among(clusters.iter().cloned())?;
        clusters.retain(|(_, name)| self.cluster.as_ref().is_none_or(|wanted| name == wanted));
        Ok(clusters)
    }

    /// Fails if `--cluster` names none of these.
    pub fn ensure_among(&self, clusters: impl Iterator<Item = (Namespace, Name)>) -> Result<()> {
        let Some(wanted) = &self.cluster else { return Ok(()) };
        let known: BTreeSet<_> = clusters.map(|(_, name)| name.to_string()).collect();
        anyhow::ensure!(
            known.contains(wanted.as_str()),
            "there is no {self}. Check --cluster and -n. The Clusters there: {}",
            if known.is_empty() { "none".to_owned() } else { Vec::from_iter(known).join(", ") }
        );
        Ok(())
    }

    /// Adds the global policies that the reports point to, and returns the namespaces that are forbidden.
    pub(super) async fn load_global_policies(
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
pub fn forbidden(loaded: Result<(), LoadError>) -> Result<Option<LoadError>, LoadError> {
    match loaded {
        Err(error) if error.error.failure == Failure::Forbidden => Ok(Some(error)),
        other => other.map(|()| None),
    }
}
