//! Objects for the engine's tests. All are in the namespace `prod`, and an object's UID is its name.

use capi_label_sync_access::{Seen, Watched};
use capi_label_sync_api::view::{Group, Machine, Meta, Node, Report};
use capi_label_sync_api::{GroupId, GroupKind, Namespace};
use capi_label_sync_plan::{GroupPlan, Inventory, Object};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::ids::{ClusterKey, GroupKey, MemberId};

/// The time, in milliseconds.
pub fn at(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap()
}

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn namespace() -> Namespace {
    "prod".into()
}

pub fn cluster_key(name: &str) -> ClusterKey {
    ClusterKey::new(&namespace(), &name.into())
}

pub fn member(name: &str) -> MemberId {
    MemberId::Machine(name.into())
}

pub fn group_key(name: &str) -> GroupKey {
    GroupKey::Group(GroupId::new(GroupKind::MachineSet, &name.into()))
}

pub fn seen<T>(meta: &Meta, view: Option<T>) -> Seen<T> {
    let Meta { namespace, name, uid, resource_version, .. } = meta.clone();
    Seen { namespace, name, uid, resource_version, view }
}

pub fn put(object: Object) -> Watched<Object> {
    Watched::Put(seen(&object.meta().clone(), Some(object)))
}

pub fn meta(name: &str, owner: Option<(&str, &str)>) -> Value {
    let owner = owner.map(|(kind, name)| {
        json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "name": name, "uid": name, "controller": true})
    });
    json!({"namespace": "prod", "name": name, "uid": name, "ownerReferences": Vec::from_iter(owner)})
}

pub fn cluster(name: &str) -> Object {
    Object::Cluster(parse(json!({"metadata": meta(name, None)})))
}

/// Its selector and its template have `pool=gpu`.
pub fn group(kind: &str, cluster: &str, metadata: &Value) -> Group {
    let labels = json!({"pool": "gpu"});
    let template = json!({"metadata": {"labels": labels}});
    let spec = json!({"clusterName": cluster, "selector": {"matchLabels": labels}, "template": template});
    parse(json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}))
}

/// In the MachineSet `<cluster>-ms`. Its providerID is its name.
pub fn machine(cluster: &str, name: &str, version: u32) -> Machine {
    let mut metadata = meta(name, Some(("MachineSet", &format!("{cluster}-ms"))));
    metadata["labels"] = json!({"pool": "gpu"});
    metadata["resourceVersion"] = version.to_string().into();
    parse(json!({"metadata": metadata, "spec": {"clusterName": cluster, "providerID": name}}))
}

/// Its providerID is its name.
pub fn node(name: &str, version: u32) -> Node {
    let metadata = json!({"name": name, "uid": name, "resourceVersion": version.to_string()});
    parse(json!({"metadata": metadata, "spec": {"providerID": name}}))
}

pub fn policy(name: &str, spec: &Value) -> Object {
    Object::NodeLabelPolicy(parse(json!({"metadata": meta(name, None), "spec": spec})))
}

/// Of the MachinePool `pool` in the Cluster `c`.
pub fn report(version: u32) -> Report {
    let mut metadata = meta("mp-pool", None);
    metadata["resourceVersion"] = version.to_string().into();
    let spec = json!({"clusterName": "c", "groupKind": "MachinePool", "groupName": "pool"});
    parse(json!({"metadata": metadata, "spec": spec}))
}

pub fn inventory(objects: impl IntoIterator<Item = Object>) -> Inventory {
    let mut inventory = Inventory::default();
    for object in objects {
        inventory.put(object);
    }
    inventory
}

/// Of the MachinePool `pool` in the Cluster `c`, with this much more metadata. Its one instance is `i`.
pub fn pool_plan(metadata: &Value, policies: impl IntoIterator<Item = Object>) -> GroupPlan {
    let mut whole = meta("pool", None);
    whole.as_object_mut().unwrap().extend(metadata.as_object().unwrap().clone());
    let mut pool = group("MachinePool", "c", &whole);
    pool.provider_ids = ["i".into()].into();
    let inventory = inventory([cluster("c"), Object::MachinePool(pool)].into_iter().chain(policies));
    inventory.group_plan(&namespace(), &report(0).spec.group_id()).unwrap()
}
