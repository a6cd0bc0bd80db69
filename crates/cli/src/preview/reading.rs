//! Reads the management cluster, and lays the edit over it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use capi_label_sync_access::{Error, Failure};
use capi_label_sync_api::Namespace;
use capi_label_sync_api::report::{CrdState, PolicyCrd};
use capi_label_sync_judge::overlay::{Edit, Overlay, Remark, note_authors};
use capi_label_sync_judge::report::WarningCode;
use capi_label_sync_judge::{Kind as ManifestKind, Objects, Sides};
use capi_label_sync_plan::budget::Catalog;
use capi_label_sync_plan::forecast::OlderSets;
use capi_label_sync_plan::{Inventory, Kind};
use capi_label_sync_preview::report::Report;
use capi_label_sync_preview::{ClusterCase, Fleets, Reports};
use jiff::Timestamp;

use super::files::{Files, Manifests};
use super::installations::Installations;
use crate::cluster_args::ClusterArgs;
use crate::diff::live;
use crate::fleet::{Scope, forbidden, policy_crd};
use crate::manifests::SYSTEM_NAMESPACE;

const NO_BUDGETS: &str = "NodeLabelBudgets can't be read";

pub struct Reading {
    pub fleets: Fleets,
    /// The Clusters to look at.
    pub cases: Vec<ClusterCase>,
    /// With what there is to say so far.
    pub report: Report,
}

struct Reader<'a> {
    scope: &'a Scope,
    reports: Reports,
    installations: Installations,
    budgets: Catalog,
    report: Report,
}

impl Reading {
    pub async fn as_it_is(scope: &Scope, global: Option<Namespace>) -> Result<Self> {
        let mut reader = Reader::new(scope, scope.reports().await?, global).await;
        let live = reader.inventory(std::slice::from_ref(&scope.namespace)).await?;
        ensure!(
            !live.names(&Kind::Cluster).is_empty(),
            "there is no Cluster in {scope}. Check -n and --context, or use -A"
        );
        reader.finish(live, None)
    }

    pub async fn with_edit(
        files: Files,
        connection: &ClusterArgs,
        scope: &Scope,
        global: Option<Namespace>,
    ) -> Result<Self> {
        let client = connection.connect().await?;
        let manifests = files.in_namespace(client.default_namespace(), connection.namespace.is_some())?;
        let written_in = manifests.namespaces(|kind| kind != ManifestKind::Foreign);
        let mut reader = Reader::new(scope, reports_around(scope, &written_in).await?, global).await;
        let globals = reader.installations.globals(&reader.reports);
        let with_policies = manifests.namespaces(ManifestKind::is_ours);
        let edited_global = globals.intersection(&with_policies).next();
        let global = edited_global.or(globals.first()).map_or(SYSTEM_NAMESPACE, Namespace::as_str);
        let overlay = reader.overlay(&manifests, &client, global).await?;

        let reached = overlay.reach.clusters.iter().map(|(namespace, _)| namespace);
        let namespaces: BTreeSet<_> = written_in.iter().chain(reached).cloned().collect();
        let live = match edited_global {
            Some(_) => reader.inventory(&[None]).await?,
            None => reader.inventory(&namespaces.iter().cloned().map(Some).collect::<Vec<_>>()).await?,
        };
        let is_misplaced = live.names(&Kind::Cluster).is_empty()
            && edited_global.is_none()
            && !manifests.named.has(ManifestKind::Cluster)
            && !manifests.named.has(ManifestKind::ClusterClass);
        ensure!(
            !is_misplaced,
            "there is no Cluster in the namespace of these manifests, {}. Check their metadata.namespace, -n and \
             --context. A policy there is global only if the controller has it as --global-policy-namespace",
            namespaces.iter().map(Namespace::as_str).collect::<Vec<_>>().join(", ")
        );
        reader.finish(live, Some(overlay))
    }
}

/// Only the reports say which namespace is the global one, so this takes all that the user may read.
async fn reports_around(scope: &Scope, namespaces: &BTreeSet<Namespace>) -> Result<Reports> {
    let within = |namespace| Scope { management: scope.management.clone(), namespace, cluster: None };
    match within(None).reports().await {
        Err(error) if error.downcast_ref().is_some_and(|it: &Error| it.failure == Failure::Forbidden) => {}
        all => return all,
    }
    let mut reports = Reports::new();
    for namespace in namespaces {
        reports.extend(within(Some(namespace.clone())).reports().await?);
    }
    Ok(reports)
}

impl<'a> Reader<'a> {
    async fn new(scope: &'a Scope, reports: Reports, global: Option<Namespace>) -> Self {
        // A tenant may not ask. It matters only where a global policy has written, and then a report has it.
        let management_cluster = scope.management.identity().await.unwrap_or_default();
        let installations = Installations { global, management_cluster, hidden: BTreeSet::new() };
        Self { scope, reports, installations, budgets: Catalog::default(), report: Report::default() }
    }

    async fn overlay(
        &mut self,
        manifests: &Manifests,
        client: &kube::Client,
        global: &str,
    ) -> Result<Overlay> {
        let request = live::Request {
            file: &manifests.named,
            shared: &Objects::default(),
            all_namespaces: false,
            global_policy_namespace: global,
            prepare: note_authors,
        };
        let live::Reading { cluster, old, warnings } = request.read(client).await?;
        manifests.ensure_something_to_delete(&cluster)?;
        manifests.doubt(&cluster, &mut self.report);
        // A class has users in any namespace. Whatever else is missed here gets a gap where it is needed.
        if manifests.named.has(ManifestKind::ClusterClass) || manifests.named.has(ManifestKind::Template) {
            for warning in warnings.iter().filter(|warning| warning.code != WarningCode::Budget) {
                self.report.add_gap(format!("{}.", warning.message));
            }
        }
        let edit = Edit {
            files: Sides { old: &manifests.sides.old, new: &manifests.sides.new },
            cluster: &cluster,
            as_stored: &old,
            global_policy_namespace: global,
            now: Timestamp::now(),
        };
        Ok(edit.overlay()?)
    }

    /// `None` is every namespace.
    async fn inventory(&mut self, namespaces: &[Option<Namespace>]) -> Result<Inventory> {
        let management = &self.scope.management;
        let mut inventory = Inventory::default();
        for namespace in namespaces.iter().map(Option::as_ref) {
            let place = namespace.map_or("every namespace".to_owned(), |it| format!("namespace {it}"));
            let loaded = management.load(&mut inventory, Kind::FIXED, namespace).await;
            loaded.with_context(|| format!("can't look in {place}"))?;
            management.load_budgets(&mut self.budgets, namespace).await.context(NO_BUDGETS)?;
            if let Some(error) = forbidden(management.load_control_planes(&mut inventory, namespace).await)? {
                self.report.add_gap(format!("The control planes in {place}: {error}."));
            }
        }
        let is_read =
            |global: &Namespace| namespaces.iter().any(|it| it.as_ref().is_none_or(|it| it == global));
        for global in self.installations.globals(&self.reports).into_iter().filter(|it| !is_read(it)) {
            management.load_budgets(&mut self.budgets, Some(&global)).await.context(NO_BUDGETS)?;
            let loaded = management.load(&mut inventory, &[Kind::NodeLabelPolicy], Some(&global)).await;
            if forbidden(loaded)?.is_some() {
                self.report.add_gap(format!(
                    "The global policies: you may not list NodeLabelPolicies in {global}, and they can change what \
                     an edit does. Ask for that right."
                ));
                self.installations.hidden.insert(global);
            }
        }
        let crd = policy_crd(self.scope, &self.reports).await?;
        // Installing the controller brings the CRD.
        let installed = PolicyCrd::new(CrdState::Installed, Some(Timestamp::now()));
        inventory.set_policy_crd(if crd.state == CrdState::Missing { installed } else { crd });
        Ok(inventory)
    }

    fn finish(self, live: Inventory, overlay: Option<Overlay>) -> Result<Reading> {
        let Self { scope, reports, installations, budgets, mut report } = self;
        let mut budgets = Sides { old: budgets.clone(), new: budgets };
        let clusters = scope.clusters(&live)?;
        let mut edited = live.clone();
        let mut reach = None;
        if let Some(overlay) = overlay {
            overlay.apply(&mut edited);
            overlay.apply_to_budgets(&mut budgets.new);
            for Remark { subject, message } in overlay.gaps {
                report.add_gap(format!("{subject}: {message}"));
            }
            for Remark { subject, message } in overlay.remarks {
                report.add_remark(subject, message);
            }
            report.drains.extend(overlay.drains.iter().map(|it| format!("{}: {}", it.subject, it.message)));
            reach = Some(overlay.reach);
        }
        // The API version is all that shows of core's.
        let is_old_core = scope.management.core_version() == "v1beta1";
        let older_sets = if is_old_core { OlderSets::LeftAlone } else { OlderSets::Updated };
        let mut fleets = Fleets::new(
            Sides { old: live, new: edited },
            budgets,
            reports,
            reach,
            older_sets,
            Timestamp::now(),
        );
        let mut cases = Vec::new();
        for (namespace, name) in clusters {
            let installation = installations.of(fleets.reports(), &namespace, &name);
            cases.extend(fleets.case(&namespace, &name, installation));
        }
        fleets.remark(&cases, scope.cluster.as_ref(), &mut report);
        Ok(Reading { fleets, cases, report })
    }
}
