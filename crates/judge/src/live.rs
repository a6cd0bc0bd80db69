//! What is known when the old side is a cluster, and the new one is what `kubectl apply` would make of it.

use std::collections::BTreeSet;

use capi_label_sync_api::names;
use serde_json::{Value as Json, json};

use crate::{
    apply::{apply, last_applied},
    error::Result,
    fields, json,
    object::{Id, Kind, Object, Objects},
    report::{Warning, WarningCode},
    sides::Sides,
};

/// What core's webhooks and controllers, or our CRD, set in an object that lacks it.
const FILLED_IN: [&str; 12] = [
    "spec.controlPlaneEndpoint",
    "spec.controlPlaneRef",
    "spec.infrastructureRef",
    "spec.machineTemplate.infrastructureRef.namespace",
    "spec.providerID",
    "spec.providerIDList",
    "spec.replicas",
    "spec.rollout.strategy",
    "spec.rolloutStrategy",
    "spec.template.spec.bootstrap",
    "spec.template.spec.infrastructureRef",
    "spec.groupKinds",
];

pub struct Live {
    /// The objects of the input, as written.
    pub(crate) file: Objects,
    /// What could not be read.
    pub(crate) warnings: Vec<Warning>,
    /// What another tool than kubectl may do besides.
    pub(crate) kept: Vec<Warning>,
    /// The Clusters that the input has groups of. `None` stands for all.
    clusters: Option<BTreeSet<Id>>,
}

impl Live {
    pub fn new(file: Objects, cluster: &Objects, all_namespaces: bool, warnings: Vec<Warning>) -> Self {
        let cluster_of = |written: &Object| {
            let name = cluster.get(&written.id).unwrap_or(written).cluster.as_ref()?;
            Some(Id::core("Cluster", &written.id.namespace, name))
        };
        let workers = file.iter().filter(|it| matches!(it.kind, Kind::MachineDeployment | Kind::MachinePool));
        let clusters = (!all_namespaces).then(|| workers.filter_map(cluster_of).collect());
        Self { file, warnings, kept: Vec::new(), clusters }
    }

    /// `cluster` after `kubectl apply`, which deletes nothing.
    pub fn applied_to(&mut self, cluster: &Objects) -> Result<Objects> {
        let mut after = self.file.clone();
        for written in self.file.iter() {
            let Some(live) = cluster.get(&written.id) else { continue };
            let mut file = written.written()?;
            // kubectl always sends annotations, since its own note is one.
            json::put_default(&mut file, "metadata.annotations", serde_json::Map::new());
            let live = live.written()?;
            let is_noted = last_applied(&live).is_some();
            let mut merged = apply(live, &file);
            // A MachineDeployment's entry says more exactly which of them matter.
            if !is_noted && written.kind != Kind::MachineDeployment {
                self.kept.extend(kept_fields(&written.id, Sides { old: &merged, new: &file }));
            }
            json::drop_default(&mut merged, "metadata.annotations", "{}");
            if let Some(object) = Object::new(merged, written.origin.clone()) {
                after.insert(object);
            }
        }
        after.fill_from(cluster);
        Ok(after)
    }

    /// Whether one would expect the input to have this worker group, which it doesn't.
    pub(crate) fn expects(&self, cluster: &Id, is_topology_owned: bool) -> bool {
        self.clusters.as_ref().is_none_or(|clusters| clusters.contains(cluster) && !is_topology_owned)
    }
}

/// Without kubectl's note of the last apply, we can't know whether the tool in use would drop what the file lacks.
fn kept_fields(id: &Id, merged_and_written: Sides<&Json>) -> Option<Warning> {
    let specs = merged_and_written.map(|object| {
        let mut tree = json!({"spec": object["spec"]});
        json::split_off(&mut tree, &FILLED_IN);
        json::drop_fields(&mut tree, &|key, value| {
            json::is_empty(value) || value == false || value == 0 || key == names::CLUSTER_NAME.as_str()
        });
        tree
    });
    let kept: Vec<_> = fields::contents(specs.as_ref()).into_iter().map(|change| change.field).collect();
    let more = if kept.len() > 1 { format!(" and {} more fields", kept.len() - 1) } else { String::new() };
    let message = format!(
        "{id} has {}{more} in the cluster and not in the file. kubectl apply keeps that, but Helm or server-side \
         apply may remove it: compare with the last manifests applied",
        kept.first()?
    );
    Some(Warning::new(WarningCode::FieldKept, message))
}
