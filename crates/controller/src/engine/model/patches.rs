//! What an API server makes of the controller's patches. It goes by their JSON alone, and shares no code with
//! the product's own idea of what they do.

use std::collections::BTreeSet;

use capi_label_sync_access::Failure;
use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{LabelKey, Labels, ResourceVersion, Uid, names};
use kube::api::Patch;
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

pub fn node(old: &Node, patch: &Value) -> Result<Node, Failure> {
    check(patch, &old.uid, &old.resource_version)?;
    let mut annotations = json!(old.annotations);
    let listed: Vec<_> = old.core_list.iter().map(LabelKey::as_str).collect();
    annotations[names::CORE_LIST.as_str()] = listed.join(",").into();
    let mut stored = json!({
        "metadata": {"name": old.name, "uid": old.uid, "labels": old.labels, "annotations": annotations},
        "spec": {"providerID": old.provider_id, "taints": old.taints},
    });
    json_patch::merge(&mut stored, patch);
    Ok(parse(stored))
}
