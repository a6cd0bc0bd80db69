//! The wire form of the planned changes. Each carries the UID, so that it can't hit or create a namesake.

use capi_label_sync_api::names;
use capi_label_sync_api::view::{Meta, Node};
use capi_label_sync_plan::{Edit, MachineChange, NodeChange};
use kube::api::{ApiResource, Patch, PatchParams};
use serde_json::{Map, Value, json};

pub(crate) fn params() -> PatchParams {
    PatchParams { field_manager: Some(names::FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}

pub fn machine(resource: &ApiResource, meta: &Meta, change: &MachineChange) -> (PatchParams, Patch<Value>) {
    let mut metadata = json!({"uid": meta.uid, "resourceVersion": meta.resource_version});
    match change {
        MachineChange::Apply { claims, record } => {
            metadata["name"] = json!(meta.name);
            if !claims.is_empty() {
                metadata["labels"] = json!(claims);
            }
            if let Some(record) = record.to_annotation() {
                metadata["annotations"] = json!({names::RECORD.as_str(): record});
            }
            let body =
                json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata});
            (params().force(), Patch::Apply(body))
        }
        MachineChange::Patch { remove, record } => {
            if !remove.is_empty() {
                metadata["labels"] = remove.iter().map(|key| (key.as_str(), Value::Null)).collect();
            }
            metadata["annotations"] = json!({names::RECORD.as_str(): record.to_annotation()});
            (params(), Patch::Merge(json!({"metadata": metadata})))
        }
    }
}

/// The apply that claims labels which the Machine has already. It is not forced, so it fails if someone has
/// changed one of them since, and needs no resourceVersion.
pub fn machine_claim(resource: &ApiResource, meta: &Meta, change: &MachineChange) -> Option<Patch<Value>> {
    let (_, Patch::Apply(mut body)) = machine(resource, meta, change) else { return None };
    body["metadata"].as_object_mut()?.remove("resourceVersion");
    Some(Patch::Apply(body))
}

/// A merge patch, since server-side apply fails on a Node with two addresses of one type.
pub fn node(node: &Node, change: &NodeChange, conditional: bool) -> Value {
    let after = change.applied_to(node);
    let mut labels = Map::new();
    let mut annotations = Map::new();
    for edit in &change.edits {
        match edit {
            Edit::Label(key, value) => labels.insert(key.to_string(), json!(value)),
            Edit::Annotation(key, value) => annotations.insert(key.to_string(), json!(value)),
            _ => None,
        };
    }
    if after.core_list != node.core_list {
        let keys: Vec<_> = after.core_list.iter().map(capi_label_sync_api::LabelKey::as_str).collect();
        annotations.insert(names::CORE_LIST.to_string(), json!(keys.join(",")));
    }
    let mut patch = json!({"metadata": {"uid": node.uid}});
    if conditional || change.needs_resource_version(node) {
        patch["metadata"]["resourceVersion"] = json!(node.resource_version);
    }
    for (field, entries) in [("labels", labels), ("annotations", annotations)] {
        if !entries.is_empty() {
            patch["metadata"][field] = entries.into();
        }
    }
    if after.taints != node.taints {
        patch["spec"] = json!({"taints": after.taints});
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taint_edit_keeps_other_taints_whole_and_always_carries_the_resource_version() {
        let foreign =
            json!({"key": "a", "value": "b", "effect": "NoExecute", "timeAdded": "2026-01-02T03:04:05Z"});
        let gate = json!({"key": names::GATE, "effect": "NoSchedule"});
        let object =
            json!({"metadata": {"uid": "u", "resourceVersion": "7"}, "spec": {"taints": [gate, foreign]}});
        let change = NodeChange { edits: vec![Edit::Untaint(capi_label_sync_api::TaintId::gate())] };
        assert_eq!(
            node(&serde_json::from_value(object).unwrap(), &change, false),
            json!({"metadata": {"uid": "u", "resourceVersion": "7"}, "spec": {"taints": [foreign]}})
        );
    }
}
