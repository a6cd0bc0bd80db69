//! A Node's edits as people speak of them: by key, from what to what, and on whose word.

use capi_label_sync_api::record::{Entry, Record};
use capi_label_sync_api::report::SourceKind;
use capi_label_sync_api::view::Node;
use capi_label_sync_api::{LabelKey, TaintId};

use super::step::Plan;
use crate::{Edit, GroupPlan, KeyChange, NodeKey, Source};

/// What a plan was made from, and the plan.
#[derive(Clone, Copy)]
pub struct Attribution<'a> {
    pub group: &'a GroupPlan,
    pub node: &'a Node,
    /// The member's record as it is stored. It names the source of a key that nothing gives any more.
    pub record: &'a Record,
    pub plan: &'a Plan,
}

impl Attribution<'_> {
    /// `None` for an edit of the Machine, of core's list or of the startup gate.
    pub fn change(&self, edit: &Edit) -> Option<KeyChange> {
        let (key, new) = match edit {
            Edit::Untaint(id) if *id == TaintId::gate() => return None,
            Edit::Untaint(id) if !self.record.taints.contains_key(id) => {
                (NodeKey::RestartTaint(id.clone()), None)
            }
            _ => edit.on_node()?,
        };
        let new = new.map(str::to_owned);
        let old = key.on(self.node).map(str::to_owned);
        Some(KeyChange { source: self.source(&key), key, old, new })
    }

    /// The source that gives a key, or else the one that took it away.
    pub fn source(&self, key: &NodeKey) -> Source {
        // What neither the record nor a policy accounts for is on core's list, and so was a template's.
        self.giver(key)
            .or_else(|| self.recorded(key))
            .or_else(|| self.pruner(key))
            .unwrap_or(Source::Template)
    }

    fn giver(&self, key: &NodeKey) -> Option<Source> {
        let offers = &self.group.offers;
        match key {
            NodeKey::Label(key) => self.plan.labels.get(key)?.source.clone(),
            NodeKey::Annotation(key) => Some(offers.annotations.get(key)?.source.clone()),
            NodeKey::Taint(id) => Some(offers.taints.get(id)?.source.clone()),
            NodeKey::RestartTaint(id) => Some(offers.restart_taints.get(id)?.source.clone()),
        }
    }

    fn recorded(&self, key: &NodeKey) -> Option<Source> {
        let (key, entry) = match key {
            NodeKey::Label(key) => (key, self.record.labels.get(key)?),
            NodeKey::Annotation(key) => (key, self.record.annotations.get(key)?),
            NodeKey::Taint(id) => (&id.key, self.record.taints.get(id)?),
            NodeKey::RestartTaint(id) => (&id.key, self.record.restart_taints.get(id)?),
        };
        self.behind(key, entry)
    }

    /// A group's label that falls out of scope goes for want of the policy that included it.
    fn behind(&self, key: &LabelKey, entry: &Entry) -> Option<Source> {
        if let Some(policy) = self.group.policy_behind(key, entry) {
            return Some(Source::Policy(policy.clone()));
        }
        match entry.from {
            SourceKind::Template => Some(Source::Template),
            SourceKind::Group => Some(Source::Group),
            SourceKind::Machine => Some(Source::Machine),
            SourceKind::Policy => None,
        }
    }

    fn pruner(&self, key: &NodeKey) -> Option<Source> {
        match key {
            NodeKey::Label(key) if !self.node.core_list.contains(key) => {
                self.group.pruned_by(key).cloned().map(Source::Policy)
            }
            _ => None,
        }
    }
}
