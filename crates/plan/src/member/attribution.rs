//! A Node's edits as people speak of them: by key, from what to what, and on whose word.

use capi_label_sync_api::record::{Entry, Record};
use capi_label_sync_api::report::SourceKind;
use capi_label_sync_api::view::Node;
use capi_label_sync_api::{LabelKey, TaintId, names};

use super::step::Plan;
use crate::group::Offers;
use crate::{Edit, Field, GroupPlan, KeyChange, NodeKey, Source};

/// What a plan was made from, and the plan.
#[derive(Clone, Copy)]
pub struct Attribution<'a> {
    pub group: &'a GroupPlan,
    pub node: &'a Node,
    /// The member's record as it is stored. It names the source of a key that nothing gives any more.
    pub record: &'a Record,
    pub plan: &'a Plan,
}

impl<'a> Attribution<'a> {
    pub(crate) fn offers(&self) -> &'a Offers {
        self.plan.offers(self.group)
    }

    /// With the keys that the Node has ahead of its Machine.
    pub(crate) fn whole_record(&self) -> &'a Record {
        self.plan.whole_record.as_deref().unwrap_or(self.record)
    }

    /// `None` for an edit of the Machine, of core's list, of the receipt or of the startup gate.
    pub fn change(&self, edit: &Edit) -> Option<KeyChange> {
        let (key, new) = match edit {
            Edit::Untaint(id) if *id == TaintId::gate() => return None,
            Edit::Annotation(key, _) if *key == names::RECEIPT => return None,
            Edit::Taint(taint, None) if self.offers().initial_taints.contains_key(&taint.id()) => {
                (NodeKey::InitialTaint(taint.id()), Some(taint.value.as_str()))
            }
            Edit::Untaint(id)
                if !self.whole_record().taints.contains_key(id)
                    && !self.offers().absent_taints.contains_key(id) =>
            {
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
        let offers = self.offers();
        match key {
            NodeKey::Label(key) | NodeKey::InitialLabel(key) => match self.plan.labels.get(key) {
                Some(verdict) => verdict.source.clone(),
                None => Some(offers.initial_labels.get(key)?.source.clone()),
            },
            NodeKey::Annotation(key) => Some(offers.annotations.get(key)?.source.clone()),
            NodeKey::Taint(id) | NodeKey::AbsentTaint(id) => {
                offers.taints.get(id).map(|offer| &offer.source).or(offers.absent_taints.get(id)).cloned()
            }
            NodeKey::InitialTaint(id) => Some(offers.initial_taints.get(id)?.source.clone()),
            NodeKey::RestartTaint(id) => Some(offers.restart_taints.get(id)?.source.clone()),
        }
    }

    fn recorded(&self, key: &NodeKey) -> Option<Source> {
        let record = self.whole_record();
        match key {
            NodeKey::Label(key) => self.behind((Field::Label, key), record.labels.get(key)?),
            NodeKey::Annotation(key) => self.behind((Field::Annotation, key), record.annotations.get(key)?),
            NodeKey::Taint(id) => self.behind((Field::Taint, &id.key), record.taints.get(id)?),
            NodeKey::RestartTaint(id) => self.behind((Field::Taint, &id.key), record.restart_taints.get(id)?),
            NodeKey::InitialLabel(_) | NodeKey::InitialTaint(_) | NodeKey::AbsentTaint(_) => None,
        }
    }

    /// A group's label that falls out of scope goes for want of the policy that included it.
    fn behind(&self, place: (Field, &LabelKey), entry: &Entry) -> Option<Source> {
        if let Some(policy) = self.group.policy_behind(place, entry) {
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
