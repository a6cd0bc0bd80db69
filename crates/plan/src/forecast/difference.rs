//! The keys in which a Node would differ, each with its source.

use capi_label_sync_api::TaintId;
use capi_label_sync_api::view::{Machine, Node};

use crate::member::Extra;
use crate::{Attribution, KeyChange, NodeKey, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Foreseen {
    pub change: KeyChange,
    pub is_disruptive: bool,
}

pub(super) struct Difference<'a> {
    /// It has the Node as it is now.
    pub attribution: Attribution<'a>,
    pub machine_before: Option<&'a Machine>,
    pub machine_after: Option<&'a Machine>,
    pub after: &'a Node,
}

impl Difference<'_> {
    pub(super) fn changes(&self) -> Vec<Foreseen> {
        let before = self.attribution.node;
        let keys = &NodeKey::all_on(before) | &NodeKey::all_on(self.after);
        let differing = keys.into_iter().filter(|key| key.on(before) != key.on(self.after));
        let foreseen = |key: NodeKey| {
            let change = KeyChange {
                old: key.on(before).map(str::to_owned),
                new: key.on(self.after).map(str::to_owned),
                source: self.source(&key),
                key,
            };
            let is_disruptive = change.is_disruptive() && !before.is_gated() && !self.is_drift(&change);
            Foreseen { change, is_disruptive }
        };
        differing.filter_map(|key| self.as_ours(key)).map(foreseen).collect()
    }

    /// `None` for the startup gate.
    fn as_ours(&self, key: NodeKey) -> Option<NodeKey> {
        let NodeKey::Taint(id) = key else { return Some(key) };
        if id == TaintId::gate() {
            return None;
        }
        let is_gained = id.on(self.attribution.node).is_none();
        if is_gained && self.attribution.offers().initial_taints.contains_key(&id) {
            return Some(NodeKey::InitialTaint(id));
        }
        let is_a_hold =
            self.attribution.record.restart_taints.contains_key(&id) && id.on(self.after).is_none();
        Some(if is_a_hold { NodeKey::RestartTaint(id) } else { NodeKey::Taint(id) })
    }

    fn source(&self, key: &NodeKey) -> Source {
        let node = Some(self.after);
        let is_cores = match key {
            NodeKey::Annotation(key) => key.cores_value(self.machine_after, node).is_some(),
            NodeKey::Taint(id) => id.cores_value(self.machine_after, node).is_some(),
            _ => false,
        };
        if is_cores { Source::Template } else { self.attribution.source(key) }
    }

    /// A label's value was given before if the Machine has it. The record has no value of anything else, so
    /// there drift looks like an edit that has yet to land, and counts as one.
    fn is_drift(&self, change: &KeyChange) -> bool {
        let (NodeKey::Label(key), Some(new), Some(machine)) = (&change.key, &change.new, self.machine_before)
        else {
            return false;
        };
        let is_looked_after = self.attribution.whole_record().labels.contains_key(key)
            || self.attribution.node.core_list.contains(key);
        is_looked_after && machine.meta.labels.get(key).is_some_and(|value| value.as_str() == new)
    }
}
