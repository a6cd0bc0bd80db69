//! The variable `builtin`, by which a patch can read a Cluster and its groups.

use capi_label_sync_api::names;
use serde_json::{Value as Json, json};

use super::shape::{Metadata, Slot};
use crate::{apply::LAST_APPLIED, json, object::Id};

/// For what core makes up, such as the end of a name. It is the same on both sides.
const MADE_UP: &str = "xxxxx";

/// The labels that core puts on a Cluster with a topology, and on all that it makes for it.
pub fn mark_as_owned(metadata: &mut Metadata, cluster: &str) {
    metadata.labels.insert(names::CLUSTER_NAME.to_string(), cluster.to_owned());
    metadata.labels.insert(names::TOPOLOGY_OWNED.to_string(), String::new());
}

/// `builtin.cluster`.
pub fn of_cluster(cluster: &Json, id: &Id, class: &Id, version: &str) -> Json {
    let mut metadata = Metadata::of(cluster);
    mark_as_owned(&mut metadata, &id.name);
    metadata.annotations.remove(LAST_APPLIED);
    metadata.annotations.remove("cluster.x-k8s.io/conversion-data");
    metadata.annotations.insert("topology.internal.cluster.x-k8s.io/upgrade-step".to_owned(), String::new());
    let mut builtin = json!({
        "name": id.name,
        "namespace": id.namespace,
        "uid": MADE_UP,
        "metadata": metadata,
        "topology": {
            "version": version,
            "class": class.name,
            "classNamespace": class.namespace,
            "classRef": {"name": class.name, "namespace": class.namespace},
        },
    });
    let network = json::at(cluster, "spec.clusterNetwork");
    for (from, to) in [
        ("serviceDomain", "network.serviceDomain"),
        ("services.cidrBlocks", "network.services"),
        ("pods.cidrBlocks", "network.pods"),
    ] {
        json::put(&mut builtin, to, json::at(network, from).clone());
    }
    builtin
}

/// What a slot's own part of `builtin` is made from.
pub struct Own<'a> {
    pub cluster: &'a str,
    pub version: &'a str,
    pub class: &'a str,
    pub metadata: &'a Metadata,
    pub replicas: &'a Json,
}

/// `builtin`, less `cluster`.
pub fn of_slot(slot: &Slot, Own { cluster, version, class, metadata, replicas }: &Own<'_>) -> Json {
    let mut own = json!({"version": version, "metadata": metadata});
    json::put(&mut own, "replicas", Json::clone(replicas));
    let (key, name) = match slot {
        Slot::Infrastructure => return json!({}),
        Slot::ControlPlane => {
            let name = format!("{cluster}-{MADE_UP}");
            json::put(&mut own, "machineTemplate.infrastructureRef.name", name.as_str());
            json::put(&mut own, "name", name);
            return json!({"controlPlane": own});
        }
        Slot::Deployment(name) => ("machineDeployment", name),
        Slot::Pool(name) => ("machinePool", name),
    };
    for path in ["name", "bootstrap.configRef.name", "infrastructureRef.name"] {
        json::put(&mut own, path, format!("{cluster}-{name}-{MADE_UP}"));
    }
    json::put(&mut own, "class", *class);
    json::put(&mut own, "topologyName", name.as_str());
    json!({key: own})
}
