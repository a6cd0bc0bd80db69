//! What is known when the old side is a cluster, and the new one is what `kubectl apply` would make of it.

use std::collections::BTreeSet;

use crate::{
    apply::apply,
    error::Result,
    json,
    object::{Id, Kind, Object, Objects},
    report::Warning,
};

pub struct Live {
    /// The objects of the input, as written.
    pub(crate) file: Objects,
    /// What could not be read.
    pub(crate) warnings: Vec<Warning>,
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
        Self { file, warnings, clusters }
    }

    /// `cluster` after `kubectl apply`, which deletes nothing.
    pub fn applied_to(&self, cluster: &Objects) -> Result<Objects> {
        let mut after = self.file.clone();
        for written in self.file.iter() {
            let Some(live) = cluster.get(&written.id) else { continue };
            let mut file = written.written()?;
            // kubectl always sends annotations, since its own note is one.
            json::put_default(&mut file, "metadata.annotations", serde_json::Map::new());
            let mut merged = apply(live.written()?, &file);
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
