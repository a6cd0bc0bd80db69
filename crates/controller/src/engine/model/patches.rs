//! What an API server makes of the controller's patches. It goes by their JSON alone, and shares no code with
//! the product's own idea of what they do.

use std::collections::BTreeSet;

use capi_label_sync_access::Failure;
use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{LabelKey, Labels, ResourceVersion, Uid, names};
use json_patch::{Patch as JsonPatch, PatchOperation};
use kube::api::{ObjectMeta, Patch};
use serde_json::{Value, json};

use crate::engine::fixtures::parse;

/// A server checks only the preconditions that it is sent.
fn check(patch: &Value, uid: &Uid, version: &ResourceVersion) -> Result<(), Failure> {
    let holds = |field, stored: &str| patch["metadata"].get(field).is_none_or(|sent| sent == stored);
    if holds("uid", uid.as_str()) && holds("resourceVersion", version.as_str()) {
        Ok(())
    } else {
        Err(Failure::Conflict)
    }
}

/// Core's forced apply of a template's labels, or the controller's. `ours` and `theirs` are the keys that the
/// applier and the other manager hold.
pub fn apply_labels(
    labels: &mut Labels,
    applied: &Labels,
    ours: &mut BTreeSet<LabelKey>,
    theirs: &mut BTreeSet<LabelKey>,
) {
    for dropped in ours.iter().filter(|key| !applied.contains_key(*key) && !theirs.contains(*key)) {
        labels.remove(dropped);
    }
    for (key, value) in applied {
        if labels.insert(key.clone(), value.clone()).as_ref() != Some(value) {
            theirs.remove(key);
        }
    }
    *ours = applied.keys().cloned().collect();
}

pub fn machine(old: &Machine, patch: &Patch<Value>) -> Result<Machine, Failure> {
    let (Patch::Apply(body) | Patch::Merge(body)) = patch else { panic!("the model doesn't know {patch:?}") };
    check(body, &old.meta.uid, &old.meta.resource_version)?;
    let mut new = old.clone();
    let labels = body["metadata"].get("labels").cloned().unwrap_or(json!({}));
    if matches!(patch, Patch::Apply(_)) {
        apply_labels(&mut new.meta.labels, &parse(labels), &mut new.claimed_labels, &mut new.core_labels);
    } else {
        let mut merged = json!(old.meta.labels);
        json_patch::merge(&mut merged, &labels);
        new.meta.labels = parse(merged);
        // A merge patch takes what it changes from every manager that had applied it.
        let is_unchanged = |key: &LabelKey| new.meta.labels.get(key) == old.meta.labels.get(key);
        new.claimed_labels.retain(is_unchanged);
        new.core_labels.retain(is_unchanged);
    }
    if let Some(record) = body["metadata"]["annotations"].get(names::RECORD.as_str()) {
        new.record = Record::parse(record.as_str());
    }
    Ok(new)
}

/// The first request of a checked write. It takes what it changes from every manager that had applied it.
pub fn machine_tested(
    old: &Machine,
    patch: impl FnOnce(&ObjectMeta) -> JsonPatch,
) -> Result<Machine, Failure> {
    let record = old.record.as_ref().unwrap().to_annotation();
    let annotations = record.map(|record| json!({names::RECORD.as_str(): record}));
    let metadata = json!({"uid": old.meta.uid, "labels": old.meta.labels, "annotations": annotations});
    let mut stored = json!({"metadata": metadata});
    json_patch(&mut stored, &patch(&parse(metadata)))?;
    let mut new = old.clone();
    new.meta.labels = parse(stored["metadata"]["labels"].take());
    new.record = Record::parse(stored["metadata"]["annotations"][names::RECORD.as_str()].as_str());
    let is_unchanged = |key: &LabelKey| new.meta.labels.get(key) == old.meta.labels.get(key);
    new.claimed_labels.retain(is_unchanged);
    new.core_labels.retain(is_unchanged);
    Ok(new)
}

/// Unlike the RFC, an API server lets a test for `null` pass on a member that is absent.
fn json_patch(stored: &mut Value, patch: &JsonPatch) -> Result<(), Failure> {
    for operation in patch.iter() {
        if let PatchOperation::Test(test) = operation {
            let parent = test.path.parent().and_then(|parent| stored.pointer(parent.as_str()));
            let found = stored.pointer(test.path.as_str()).unwrap_or(&Value::Null);
            if parent.is_none_or(Value::is_null) || *found != test.value {
                return Err(Failure::Conflict);
            }
        } else {
            json_patch::patch(stored, std::slice::from_ref(operation)).unwrap();
        }
    }
    Ok(())
}

/// What is empty is left out, as an API server leaves it out.
fn stored_node(node: &Node) -> Value {
    let mut annotations = node.annotations.clone();
    annotations.extend(node.core_list_text().map(|list| (names::CORE_LIST.as_str().into(), list)));
    let mut stored =
        json!({"metadata": {"name": node.name, "uid": node.uid}, "spec": {"providerID": node.provider_id}});
    stored["status"] =
        json!({"conditions": [{"type": "Ready", "status": if node.ready { "True" } else { "False" }}]});
    for (parent, name, value) in [
        ("metadata", "labels", json!(node.labels)),
        ("metadata", "annotations", json!(annotations)),
        ("spec", "taints", json!(node.taints)),
    ] {
        if value != json!({}) && value != json!([]) {
            stored[parent][name] = value;
        }
    }
    stored
}

pub fn node(old: &Node, patch: &Value) -> Result<Node, Failure> {
    check(patch, &old.uid, &old.resource_version)?;
    let mut stored = stored_node(old);
    json_patch::merge(&mut stored, patch);
    Ok(parse(stored))
}

pub fn node_tested(old: &Node, patch: &JsonPatch) -> Result<Node, Failure> {
    let mut stored = stored_node(old);
    json_patch(&mut stored, patch)?;
    Ok(parse(stored))
}
