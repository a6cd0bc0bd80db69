//! JSON Patches that test what a write depends on. A resourceVersion stands for the whole object, so a write
//! that carries one never lands on an object whose status changes faster than a round trip.
//!
//! An API server takes a test for `null` to mean that the member is absent.

use std::collections::BTreeSet;

use capi_label_sync_api::view::{Meta, Node};
use capi_label_sync_api::{LabelKey, names};
use capi_label_sync_plan::{Edit, HintWrite, MachineChange, NodeChange, Precondition};
use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation, TestOperation};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::{Value, json};

const LABELS: [&str; 2] = ["metadata", "labels"];
const ANNOTATIONS: [&str; 2] = ["metadata", "annotations"];

#[derive(Default)]
struct Builder {
    tests: Vec<PatchOperation>,
    writes: Vec<PatchOperation>,
}

fn pointer(tokens: &[&str]) -> PointerBuf {
    PointerBuf::from_tokens(tokens.iter().copied())
}

impl Builder {
    fn test(&mut self, path: &[&str], value: impl Serialize) {
        self.tests.push(PatchOperation::Test(TestOperation { path: pointer(path), value: json!(value) }));
    }

    fn set(&mut self, path: &[&str], value: Option<Value>) {
        let path = pointer(path);
        self.writes.push(match value {
            Some(value) => PatchOperation::Add(AddOperation { path, value }),
            None => PatchOperation::Remove(RemoveOperation { path }),
        });
    }

    /// Tests each key's old value, and writes its new one. An empty map is absent, and has no keys to test.
    fn edit_map(
        &mut self,
        [parent, map]: [&str; 2],
        is_empty: bool,
        keys: &[(&str, Option<&str>, Option<&str>)],
    ) {
        if is_empty && !keys.is_empty() {
            self.test(&[parent, map], Value::Null);
            self.set(&[parent, map], Some(json!({})));
        }
        for (key, old, new) in keys {
            if !is_empty {
                self.test(&[parent, map, key], old);
            }
            if old != new {
                self.set(&[parent, map, key], new.map(Value::from));
            }
        }
    }

    fn finish(mut self) -> Patch {
        self.tests.append(&mut self.writes);
        Patch(self.tests)
    }
}

/// It fails if a key that it changes, or one that `precondition` names, is not as in `node`.
pub fn node(node: &Node, change: &NodeChange, precondition: &Precondition) -> Patch {
    let after = change.applied_to(node);
    let mut labels: BTreeSet<_> = precondition.labels.iter().collect();
    let mut annotations: BTreeSet<_> = precondition.annotations.iter().collect();
    let mut edits_taints = false;
    for edit in &change.edits {
        match edit {
            Edit::Label(key, _) | Edit::Listed(key, _) => labels.extend([key]),
            Edit::Annotation(key, _) => annotations.extend([key]),
            _ => edits_taints = true,
        }
    }
    let label = |node, key| Node::label(node, key);
    let labels: Vec<_> =
        labels.into_iter().map(|key| (key.as_str(), label(node, key), label(&after, key))).collect();
    let annotation = |node, key| Node::annotation(node, key);
    let mut annotations: Vec<_> = annotations
        .into_iter()
        .map(|key| (key.as_str(), annotation(node, key), annotation(&after, key)))
        .collect();
    let lists = [node.core_list_text(), after.core_list_text()];
    if change.depends_on_core_list(node) {
        annotations.push((names::CORE_LIST.as_str(), lists[0].as_deref(), lists[1].as_deref()));
    }

    let mut patch = Builder::default();
    patch.test(&["metadata", "uid"], &node.uid);
    patch.edit_map(LABELS, node.labels.is_empty(), &labels);
    patch.edit_map(ANNOTATIONS, node.annotations.is_empty() && lists[0].is_none(), &annotations);
    if edits_taints {
        patch.test(&["spec", "taints"], (!node.taints.is_empty()).then_some(&node.taints));
        patch.set(&["spec", "taints"], Some(json!(after.taints)));
    }
    patch.finish()
}

/// It fails if a hint, or the list of our entries, is not as it was planned from.
pub(crate) fn hints(group: &Meta, write: &HintWrite) -> Patch {
    let annotations =
        write.annotations.iter().map(|it| (it.key.as_str(), it.old.as_deref(), it.new.as_deref()));
    let mut patch = Builder::default();
    patch.test(&["metadata", "uid"], &group.uid);
    patch.edit_map(ANNOTATIONS, group.annotations.is_empty(), &annotations.collect::<Vec<_>>());
    patch.finish()
}

/// What a write to a Machine gives up, with the labels left in place.
#[derive(Clone, Copy, Debug)]
pub enum Disown<'a> {
    Labels(&'a [LabelKey]),
    Everything,
}

/// It fails if the metadata that a plan reads is not as in `live`. It sets labels without claiming them, which
/// only an apply can.
pub fn machine(live: &ObjectMeta, change: &MachineChange, disown: Disown<'_>) -> Patch {
    let mut patch = Builder::default();
    patch.test(&["metadata", "uid"], &live.uid);
    patch.test(&["metadata", "ownerReferences"], &live.owner_references);
    patch.test(&["metadata", "deletionTimestamp"], &live.deletion_timestamp);
    patch.test(&LABELS, &live.labels);
    patch.test(&ANNOTATIONS, &live.annotations);

    let mut labels = live.labels.clone().unwrap_or_default();
    let record = match change {
        MachineChange::Apply { claims, record } => {
            labels.extend(claims.iter().map(|(key, value)| (key.to_string(), value.to_string())));
            record
        }
        MachineChange::Patch { remove, record } => {
            labels.retain(|key, _| remove.iter().all(|removed| removed.as_str() != key));
            record
        }
    };
    let mut annotations = live.annotations.clone().unwrap_or_default();
    match record.to_annotation() {
        Some(text) => annotations.insert(names::RECORD.to_string(), text),
        None => annotations.remove(names::RECORD.as_str()),
    };
    patch.set(&LABELS, Some(json!(labels)));
    patch.set(&ANNOTATIONS, Some(json!(annotations)));
    give_up(&mut patch, live.managed_fields.as_deref().unwrap_or_default(), disown);
    patch.finish()
}

/// Edits our entries by their place in the list, since the others' times change with the status.
fn give_up(patch: &mut Builder, entries: &[ManagedFieldsEntry], disown: Disown<'_>) {
    let is_ours = |entry: &ManagedFieldsEntry| entry.manager.as_deref() == Some(names::FIELD_MANAGER);
    for (at, entry) in entries.iter().enumerate().filter(|(_, entry)| is_ours(entry)) {
        let held = entry.fields_v1.as_ref().map_or(Value::Null, |fields| fields.0.clone());
        let left = match disown {
            Disown::Labels(keys) => without_labels(held.clone(), keys),
            Disown::Everything => json!({}),
        };
        if left != held {
            let at = at.to_string();
            patch.test(&["metadata", "managedFields", &at], entry);
            patch.set(&["metadata", "managedFields", &at, "fieldsV1"], Some(left));
        }
    }
}

/// An empty set of fields would claim its parent whole.
fn without_labels(mut fields: Value, keys: &[LabelKey]) -> Value {
    for key in keys {
        let field = format!("f:{key}");
        for (parent, name) in
            [("/f:metadata/f:labels", field.as_str()), ("/f:metadata", "f:labels"), ("", "f:metadata")]
        {
            let Some(parent) = fields.pointer_mut(parent).and_then(Value::as_object_mut) else { continue };
            if parent.get(name).is_some_and(|set| *set == json!({})) {
                parent.remove(name);
            }
        }
    }
    fields
}

#[cfg(test)]
mod tests {
    use capi_label_sync_api::TaintId;

    use super::*;

    fn tested(node: &Value, edit: Edit) -> Vec<String> {
        let node = serde_json::from_value(node.clone()).unwrap();
        let patch = super::node(&node, &NodeChange { edits: vec![edit] }, &Precondition::default());
        let tests = patch.iter().filter(|operation| matches!(operation, PatchOperation::Test(_)));
        tests.map(|test| test.path().to_string()).collect()
    }

    #[test]
    fn a_node_write_tests_what_it_changes_and_no_more() {
        let node = json!({"metadata": {"uid": "u", "labels": {"a": "1"}, "annotations": {"b": "2"}}});
        let label = |key: &str| Edit::Label(key.parse().unwrap(), None);
        let list = "/metadata/annotations/cluster.x-k8s.io~1labels-from-machine";
        assert_eq!(
            tested(&node, label("example.com/a")),
            ["/metadata/uid", "/metadata/labels/example.com~1a"]
        );
        assert_eq!(tested(&node, label("node.cluster.x-k8s.io/a"))[2], list);
        assert_eq!(tested(&node, Edit::Untaint(TaintId::gate())), ["/metadata/uid", "/spec/taints"]);
        assert_eq!(tested(&json!({"metadata": {}}), label("a")), ["/metadata/uid", "/metadata/labels"]);
    }

    #[test]
    fn giving_up_the_last_label_leaves_no_empty_set() {
        let keys = ["a".parse().unwrap()];
        let held = |labels: Value| json!({"f:metadata": {"f:labels": labels}});
        assert_eq!(without_labels(held(json!({"f:a": {}, "f:b": {}})), &keys), held(json!({"f:b": {}})));
        assert_eq!(without_labels(held(json!({"f:a": {}})), &keys), json!({}));
    }
}
