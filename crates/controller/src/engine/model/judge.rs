//! Checks each write against the promises. Every value that the operator sets is a number, larger than the last.

use std::collections::BTreeMap;

use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{LabelKey, LabelValue, TaintId, Uid};

use super::bound::{Bound, number};

/// The deployments' selectors need a Machine to lack this key. They also need their templates' `pool=gpu`.
pub(super) const UNSELECTED: &str = "example.com/unselected";

/// Admission rules deny these. Whether they are asked for is the operator's choice.
pub(super) const DENIED_ON_MACHINES: &str = "example.com/denied-on-machines";
pub(super) const DENIED_ON_NODES: &str = "example.com/denied-on-nodes";
/// The deployment's template has a taint with this key and the value `CORES_VALUE`, for core to keep.
pub(super) const CORES_TAINT: &str = "cores";
pub(super) const CORES_VALUE: &str = "0";

#[derive(Default)]
pub(super) struct Judge {
    /// For each key, the last value that the operator removed. A move is no removal.
    pub withdrawn: BTreeMap<LabelKey, u32>,
    /// Keys that are wanted, and were so before anything that a cache may be missing.
    pub established: Vec<LabelKey>,
    pub bound: Option<Bound>,
    /// The least value that each Node may still be given for each key.
    least: BTreeMap<(Uid, LabelKey), u32>,
}

/// A Node's labels and taints as one map, since the same promises cover both. The template's `pool=gpu` is
/// left out: it arrives whenever the key is in scope.
pub(super) fn keys_of(node: &Node) -> BTreeMap<LabelKey, LabelValue> {
    let taints =
        node.taints.iter().filter(|taint| !taint.is(&TaintId::gate()) && taint.key.as_str() != CORES_TAINT);
    let taints = taints.map(|taint| (format!("taint-{}", taint.key).parse().unwrap(), taint.value.clone()));
    let labels = node
        .labels
        .clone()
        .into_iter()
        .filter(|(key, value)| (key.as_str(), value.as_str()) != ("pool", "gpu"));
    labels.chain(taints).collect()
}

impl Judge {
    pub(super) fn machine_written(old: &Machine, new: &Machine) {
        for key in ["pool", UNSELECTED] {
            assert_eq!(
                old.meta.labels.get(key),
                new.meta.labels.get(key),
                "no rollout: a selector's {key} changed"
            );
        }
        assert_eq!(old.core_labels, new.core_labels, "no fight: a key was taken from core");
    }

    pub(super) fn node_written(&mut self, old: &Node, new: &Node, writer: &str) {
        let before = keys_of(old);
        let after = keys_of(new);
        let name = &new.name;
        let cores = |node: &Node| node.taints.iter().find(|taint| taint.key.as_str() == CORES_TAINT).cloned();
        assert!(
            cores(old).is_none() || cores(old) == cores(new),
            "no fight: {writer} changed core's taint on {name}"
        );
        for (key, value) in before.iter().filter(|(key, value)| after.get(*key) != Some(value)) {
            assert!(!key.as_str().ends_with("theirs"), "only its own: {writer} changed {key} on {name}");
            if !after.contains_key(key)
                && let Some(value) = number(value)
            {
                let withdrawn = self.withdrawn.get(key).copied().unwrap_or(0);
                assert!(
                    value <= withdrawn,
                    "{writer} took {key}={value} off {name}, though it is still wanted"
                );
                self.least.insert((new.uid.clone(), key.clone()), value + 1);
            }
        }
        for (key, value) in after.iter().filter(|(key, value)| before.get(*key) != Some(value)) {
            let least = self.least.entry((new.uid.clone(), key.clone())).or_default();
            let value =
                number(value).unwrap_or_else(|| panic!("{writer} wrote the refused {key}={value} on {name}"));
            assert!(value >= *least, "no flap: {writer} took {key} on {name} back to {value}");
            *least = value;
        }
        if let Some(bound) = &mut self.bound {
            bound.node_written(old, writer == "core", &before, &after);
        }
        if old.is_gated() && !new.is_gated() {
            let missing: Vec<_> = self.established.iter().filter(|key| !after.contains_key(*key)).collect();
            assert!(missing.is_empty(), "the gate of {name} opened without {missing:?}");
        }
    }
}
