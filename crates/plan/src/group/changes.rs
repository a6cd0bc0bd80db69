//! How a group's Nodes change between two plans, with no Machine or Node at hand.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::policy::PolicySpec;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::{KeyPattern, LabelKey, LabelValue};

use super::GroupPlan;
use crate::head_start::core_copies_annotation;
use crate::refusal::{forbidden, is_control_plane_role};
use crate::{Field, NodeKey, Refusal, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyChange {
    pub key: NodeKey,
    pub old: Option<String>,
    pub new: Option<String>,
    /// Of the new value, or of the old one if the key goes.
    pub source: Source,
}

impl KeyChange {
    pub fn is_disruptive(&self) -> bool {
        self.key.is_disruptive(self.old.as_deref(), self.new.as_deref())
    }

    /// Whether core brings it to the Nodes of Machines, as far as a group alone shows.
    pub fn comes_from_core(&self) -> bool {
        match &self.key {
            _ if self.source != Source::Template => false,
            NodeKey::Label(key) => key.in_default_domain(),
            NodeKey::Annotation(key) => core_copies_annotation(None, key),
            _ => true,
        }
    }
}

/// Stands for a value that differs between Machines. No label can have it.
pub const ITS_FAILURE_DOMAIN: &str = "<FailureDomain>";

struct Given {
    value: String,
    source: Source,
}

impl GroupPlan {
    /// What Nodes that are in sync with `old` gain, lose or change. With no `old`, all that a new Node gets.
    /// `leaves_keys` tells a policy that no longer gives its keys and doesn't take them back.
    #[doc(hidden)]
    pub fn changes_from(
        &self,
        old: Option<&Self>,
        leaves_keys: impl Fn(&PolicyRef) -> bool,
    ) -> Vec<KeyChange> {
        let mut before = old.map(Self::given).unwrap_or_default();
        let mut changes = Vec::new();
        for (key, Given { value, source }) in self.given() {
            let old = before.remove(&key).map(|given| given.value);
            // A key that only moves between sources doesn't change on the Node.
            if old.as_ref() != Some(&value) {
                changes.push(KeyChange { key, old, new: Some(value), source });
            }
        }
        for (key, Given { value, source }) in before {
            let scoped_by = match &key {
                NodeKey::Label(label) if !self.carries(label) => old.and_then(|old| old.scoped_by(label)),
                NodeKey::Annotation(key) if self.annotation_included_by(key).is_none() => {
                    old.and_then(|old| old.annotation_included_by(key))
                }
                _ => None,
            };
            let is_left = source.policy().or(scoped_by).is_some_and(&leaves_keys);
            if !is_left && !self.holds_back(&key, &source) && !self.hands_over(&key, &value) {
                changes.push(KeyChange { key, old: Some(value), new: None, source });
            }
        }
        changes.sort_by(|a, b| a.key.cmp(&b.key));
        changes
    }

    /// The `prune` patterns that may remove labels which `old` left alone. Only the Nodes can tell which.
    #[doc(hidden)]
    pub fn prunes_beyond(&self, old: &Self) -> BTreeSet<String> {
        let pruned = self.patterns(|policy| &policy.prune);
        let scope_grew =
            !self.patterns(|policy| &policy.include).is_subset(&old.patterns(|policy| &policy.include));
        if scope_grew { pruned } else { &pruned - &old.patterns(|policy| &policy.prune) }
    }

    /// The `includeAnnotations` patterns that `other` lacks, each with its policy. Only the Machines can tell
    /// what they match.
    #[doc(hidden)]
    pub fn includes_annotations_beyond(&self, other: &Self) -> Vec<(String, &PolicyRef)> {
        let known = other.patterns(|policy| &policy.include_annotations);
        let live = self.selected.iter().filter(|selected| selected.live);
        let patterns =
            live.flat_map(|it| it.policy.spec.include_annotations.iter().map(|p| (p.to_string(), &it.id)));
        patterns.filter(|(pattern, _)| !known.contains(pattern)).collect()
    }

    /// Why the controller would not write this label, whichever source gave it.
    #[doc(hidden)]
    pub fn label_refusal(&self, key: &LabelKey) -> Option<Refusal> {
        self.forbids_label(key).or_else(|| self.selecting(key).cloned())
    }

    #[doc(hidden)]
    pub fn taint_refusal(&self, key: &LabelKey) -> Option<Refusal> {
        forbidden(Field::Taint, key, self.is_control_plane())
    }

    fn patterns(&self, list: fn(&PolicySpec) -> &Vec<KeyPattern>) -> BTreeSet<String> {
        let live = self.selected.iter().filter(|selected| selected.live);
        live.flat_map(|selected| list(&selected.policy.spec)).map(ToString::to_string).collect()
    }

    fn given(&self) -> BTreeMap<NodeKey, Given> {
        let mut given = BTreeMap::new();
        let mut give = |key, value: &str, source: &Source| {
            given.insert(key, Given { value: value.to_owned(), source: source.clone() });
        };
        for (key, wanted) in self.node_labels().wanted {
            give(NodeKey::Label(key), wanted.value.as_str(), &wanted.source);
        }
        for (key, offer) in &self.offers.annotations {
            give(NodeKey::Annotation(key.clone()), &offer.value, &offer.source);
        }
        for (id, offer) in &self.offers.taints {
            give(NodeKey::Taint(id.clone()), offer.value.as_str(), &offer.source);
        }
        for (id, offer) in &self.offers.restart_taints {
            give(NodeKey::RestartTaint(id.clone()), offer.value.value.as_str(), &offer.source);
        }
        for (key, value, source) in self.offers.other_keys() {
            let unknown = if matches!(key, NodeKey::Label(_)) { ITS_FAILURE_DOMAIN } else { "" };
            give(key, value.map_or(unknown, LabelValue::as_str), source);
        }
        // Last, since what core keeps on a Node wins.
        if let Some(extras) = self.group().map(|group| &group.template_extras) {
            for (key, value) in extras.annotations.iter().filter(|(key, _)| core_copies_annotation(None, key))
            {
                give(NodeKey::Annotation(key.clone()), value, &Source::Template);
            }
            for (id, value) in &extras.taints {
                give(NodeKey::Taint(id.clone()), value.as_str(), &Source::Template);
            }
        }
        given
    }

    /// Whether the controller leaves a key of its own in place, though no source gives it any more.
    fn holds_back(&self, key: &NodeKey, source: &Source) -> bool {
        match key {
            _ if *source == Source::Template => false,
            NodeKey::Label(label) => {
                let awaits_role = source.policy().is_some() && self.is_unsettled_role(label);
                self.selecting(label).is_some() || awaits_role || is_control_plane_role(label)
            }
            NodeKey::Taint(taint) => {
                is_control_plane_role(&taint.key) && !self.offers.absent_taints.contains_key(taint)
            }
            _ => false,
        }
    }

    /// A label that becomes an initial one stays on the Nodes, unless core takes it off.
    fn hands_over(&self, key: &NodeKey, value: &str) -> bool {
        let NodeKey::Label(key) = key else { return false };
        let initial = self.offers.initial_labels.get(key);
        !key.in_default_domain() && initial.is_some_and(|offer| offer.value.as_str() == value)
    }
}
